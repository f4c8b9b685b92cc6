"""Runs and decisions in the JSON that scripts read. docs/command-line.md describes the fields."""

from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

lazy from scoring.core.actors import Act
lazy from scoring.core.runs import Run
lazy from scoring.core.spec import ScorerSpec
lazy from scoring.core.spending import AgentUsage
lazy from scoring.core.summary import Summary
lazy from scoring.services.comparisons import BreakGroup, RunComparison
lazy from scoring.services.decisions import Decision
lazy from scoring.services.results import agent_usage_of, summary_of


def run_json(run: Run, summary: Summary, scorers: list[ScorerSpec] | None = None) -> dict[str, Any]:
    """Write a run with its summary, at the thresholds of `scorers` if they are not its own."""
    usage = run.agent_usage or agent_usage_of(run)
    thresholds = {scorer.name: scorer.threshold for scorer in scorers or run.spec.scorers}
    return {
        "run": run.id,
        "experiment": run.spec.experiment,
        "version": run.spec.version,
        "status": run.status,
        "message": run.progress.message,
        "created": _iso(run.created_at),
        "dataset": run.dataset.label,
        "cases": run.dataset.facts.cases,
        "rescoring": run.rescoring
        and {"status": run.rescoring.status, "scorers": [s.name for s in run.rescoring.scorers]},
        "mlflow_run_id": run.mlflow_run_id,
        "publishing_pending": run.publishing_pending,
        "scorers": {name: to_builtins(found) | {"threshold": thresholds[name]} for name, found in summary.items()},
        "judge_usage": to_builtins(run.usage, order="deterministic"),
        "agent_usage": usage.headline(),
        "agent_cost": _cost_json(usage),
    }


def decision_json(decision: Decision, tries: int | None = None) -> dict[str, Any]:
    """Write a decision with its comparison, or with its run if it has no baseline."""
    run, comparison = decision.run, decision.comparison
    changed = [
        {
            "case": case.case,
            "name": case.name,
            "scorer": case.scorer.name.strip(),
            "finding": case.finding,
            **{side: dict(zip(("passed", "tries"), counts, strict=True)) for side, counts in sides},
        }
        for case in decision.changed_cases
        for sides in [(("baseline", case.before), ("candidate", case.after))]
    ]
    return {
        "decision": decision.choice,
        "headline": decision.headline,
        "outlook": decision.outlook,
        "baseline": comparison and comparison.baseline.id,
        "candidate": run.id,
        **(_comparison_json(comparison) if comparison else run_json(run, summary_of(run))),
        **({} if tries is None else {"tries": tries}),
        "stopped_early": run.status == "stopped_early",
        "confirmed_broken": decision.confirmed(broken=True),
        "confirmed_fixed": decision.confirmed(broken=False),
        "changed_cases": changed,
        "left_out": decision.cautions,
        "gate": decision.gate,
        "checks": to_builtins(decision.checks),
    }


def act_json(act: Act) -> dict[str, Any]:
    """Write one entry of the record of acts."""
    return {"at": _iso(act.at), "actor": act.actor, "action": act.action, "subject": act.subject}


def _comparison_json(comparison: RunComparison) -> dict[str, Any]:
    usages = dict(zip(("baseline", "candidate"), comparison.agent_usages, strict=True))
    scorers = {
        compared.scorer.name: {
            "verdict": compared.verdict,
            "paired": compared.paired,
            "fixed": compared.fixed,
            "broken": compared.broken,
            "difference": compared.difference,
            "interval": list(compared.interval),
            "p_value": compared.p_value,
            "adjusted_p_value": compared.adjusted_p_value,
            "baseline_pass_rate": float(compared.before.mean()),
            "candidate_pass_rate": float(compared.after.mean()),
            "detectable_change": compared.detectable,
            "threshold": compared.scorer.threshold,
            "causes": list(map(_cause_json, comparison.causes(compared))),
        }
        for compared in comparison.result.scorers
    }
    return {
        "verdict": comparison.result.verdict,
        "scorers": scorers,
        "agent_usage": {side: usage.headline() for side, usage in usages.items()},
        "agent_cost": {side: _cost_json(usage) for side, usage in usages.items()},
        "agent_changes": to_builtins(comparison.blame.changes),
    }


def _cause_json(group: BreakGroup) -> dict[str, Any]:
    blamed = {"agent": group.agent or None, "step": group.step or None, "how": group.manner or None}
    return {"cause": group.cause, "broken": len(group.positions), **blamed, "changes": to_builtins(group.changes)}


def _cost_json(usage: AgentUsage) -> dict[str, Any]:
    return {
        "per_case": usage.cost_per_case,
        "priced": usage.priced_cost,
        "unpriced_tokens": usage.unpriced_tokens,
        "unpriced_models": usage.unpriced_models,
        "tries_without_tokens": usage.unmeasured,
    }


def _iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
