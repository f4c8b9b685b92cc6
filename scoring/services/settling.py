"""Settling a comparison: making what its runs lack, and trying the changed cases again until they are understood."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import msgspec
import numpy as np
from msgspec import Struct, structs

from scoring.agents.locations import at_commit, is_url, locate
from scoring.analysis.settling import Proof, changed_cases, next_tries, stored_tries_needed
from scoring.analysis.stopping import needs_no_settling
from scoring.core.actors import Actor
from scoring.core.errors import InputError
from scoring.core.rules import Rules
from scoring.core.runs import Run
from scoring.core.settling import DEFAULT_MAX_TRIES
from scoring.core.spec import BASELINE_FILE, PYTHON_FUNCTION, ScorerSpec
from scoring.core.tables import RunScores
from scoring.runner.contest import Contender, Contest, hold
from scoring.runner.remaining import agent_changed, work_left
from scoring.services import mlflow, planning, running
from scoring.services.acts import acting
from scoring.services.comparisons import RunComparison
from scoring.services.results import agent_usage_of, summary_of
from scoring.store import leases, results, runs
from scoring.store.leases import Lease
from scoring.store.rules import rules_of
from scoring.wording import settling as words

__all__ = [
    "Contest",
    "Plan",
    "Settled",
    "begin",
    "cancel",
    "carry_out",
    "checked_tries",
    "contest_of",
    "detach",
    "fresh_leases",
    "going",
    "plan",
    "playable_against",
]

_NEVER_PLAYABLE = {None: words.RECORDED, BASELINE_FILE: words.FROM_FILE, PYTHON_FUNCTION: words.IN_PYTHON}


class Plan(Struct):
    """What settling a comparison would do. Making it changes nothing."""

    baseline: Run
    candidate: Run
    # What would give each version's fresh tries.
    agents: tuple[str | None, str | None]
    # The runs that lack results, and can get them.
    lacking: list[Run]
    max_tries: int
    has_work: bool
    told: list[str]


class Settled(Struct):
    """How a contest ended."""

    baseline: Run | None
    candidate: Run
    # What the agents were given, on both sides together.
    tries: int
    # Why it stopped short, if it did.
    problem: str
    publishing_problems: list[str]


def plan(comparison: RunComparison, max_tries: int | None = None) -> Plan:
    """Work out what can be done for a comparison, and what that may take. It may ask a deployed agent what it is."""
    both = baseline, candidate = comparison.baseline, comparison.candidate
    if baseline.id == candidate.id:
        raise InputError("A run compared with itself has nothing to settle.")
    most = _usual_cap(comparison) if max_tries is None else checked_tries(max_tries)
    if most and comparison.fresh_tries:
        # Tries that were made stay in evidence.
        most = max(most, comparison.fresh_tries.rounds_made)
    new, new_obstacle = playable(candidate)
    old, old_obstacle = (
        playable_against(baseline, new, was_played=bool(comparison.fresh_runs[0])) if new else (None, "")
    )
    lacking, told = [], []
    for run in (run for run in both if _lacks(run)):
        try:
            work_left(run)
            lacking.append(run)
        except InputError as error:
            told.append(f"{run.spec.version} cannot be finished. {error}")
    if not new:
        told.append(words.cannot_run(comparison.candidate_name, new_obstacle, uses_stored=False))
        told += [words.RUN_BOTH] * bool(candidate.spec.agent)
    elif not old:
        told.append(words.cannot_run(comparison.baseline_name, old_obstacle, uses_stored=True))
    due, tries = _work_ahead(comparison, most, (old, new)) if new and most and comparison.result.scorers else ([], 0)
    cases, playing = len(due), [side for side, agent in enumerate((old, new)) if agent]
    if cases and not old:
        needed = stored_tries_needed(comparison.changed_cases, most)
        told += [words.too_few_stored(needed)] * bool(
            max(c.tries_before.max() for c in comparison.result.scorers) < needed
        )
    prices = [_dearest((comparison.before, comparison.after)[side], [case[side] for case in due]) for side in playing]
    cost = tries * sum(prices) if np.isfinite(prices).all() else None
    if lacking:
        told.append(words.catching_up(sum(map(_lacks, lacking)), sum(map(_cost_to_finish, lacking))))
    told += words.forecast(cases, tries * len(playing), cost, both=bool(old))
    told += [words.those_that_change(most)] * bool(lacking and new and most)
    if cases or any(run.spec.agent for run in lacking):
        told.append(words.REAL_TOOLS)
    elif not lacking:
        told.append(words.NOTHING_TO_TRY)
    return Plan(baseline, candidate, (old, new), lacking, most, bool(cases or lacking), told)


def checked_tries(max_tries: int) -> int:
    """Refuse a number of fresh tries that is out of range."""
    if not isinstance(max_tries, int) or not 0 <= max_tries <= planning.MOST_REPEATS:
        raise InputError(f"The number of fresh tries must be from 0 to {planning.MOST_REPEATS}, not {max_tries}.")
    return max_tries


def playable(run: Run) -> tuple[str | None, str]:
    """Find the agent that gave a run's answers, where it was or in git. Otherwise say why there is none."""
    if run.spec.agent is None or run.spec.agent in _NEVER_PLAYABLE:
        return None, _NEVER_PLAYABLE[run.spec.agent]
    try:
        if not (results.count_answered(run) and agent_changed(run, locate(run.spec.agent))):
            return run.spec.agent, ""
    except InputError:
        pass  # Its folder has gone, but git may have it.
    try:
        if run.spec.commit and not run.spec.commit.endswith("-modified") and not is_url(run.spec.agent):
            return at_commit(run.spec.agent, run.spec.commit), ""
    except InputError:
        pass
    return None, words.CHANGED


def playable_against(baseline: Run, new_agent: str, *, was_played: bool = False) -> tuple[str | None, str]:
    """Do as `playable` does, but never take the new version for the old one.

    Two runs of one folder or URL may differ by a data file, a variable or a deployment, none of which can be seen.
    """
    agent, obstacle = playable(baseline)
    return (None, words.SAME_PLACE) if agent == new_agent and not was_played else (agent, obstacle)


def begin(actor: Actor, planned: Plan, budget: float | None = None, limits: Rules | None = None) -> Contest:
    """Take up a plan. Hand the contest to `carry_out` or `detach`."""
    baseline, candidate, token = planned.baseline, planned.candidate, leases.new_token()
    planning.check_settings(structs.replace(candidate.spec, budget=budget))
    if not planned.has_work:
        raise InputError(" ".join(planned.told))
    with acting(actor, "comparison.settle", f"{candidate.label} against {baseline.label}"):
        if going(baseline, candidate):
            raise leases.AlreadyRunning("These runs are being worked on already.")
        held = [leases.claim(run, token=token) for run in planned.lacking]
        held += fresh_leases(baseline, candidate, planned.agents, planned.max_tries, token)
    return contest_of(baseline, candidate, held, budget, limits)


def fresh_leases(
    baseline: Run, candidate: Run, agents: tuple[str | None, str | None], most: int, token: str
) -> list[Lease]:
    """Claim the runs that hold a comparison's fresh tries. Earlier ones go on, if they were made in the same way."""
    if not (agents[1] and most and _shared(candidate, baseline)):
        return []
    earlier, held = runs.fresh_tries(baseline, candidate), []
    go_on = _can_go_on(earlier, baseline, candidate, agents)
    for run, other, agent, fresh in (
        (candidate, baseline, agents[1], earlier[1]),
        (baseline, candidate, agents[0], earlier[0]),
    ):
        if agent:
            if not (go_on and fresh):
                # With the cache, one unlucky verdict on an answer would come back on every try.
                own = {"agent": agent, "tries_of": run.id, "against": "", "use_cache": False, "publish": False}
                spec = structs.replace(run.spec, scorers=_shared(run, other), budget=None, **own)
                fresh = runs.create(spec, settles=(baseline, candidate))
            held.append(leases.claim(fresh, token=token, agent=agent, repeats=most))
    return held


def contest_of(
    baseline: Run | None, candidate: Run, held: Sequence[Lease], budget: float | None, limits: Rules | None = None
) -> Contest:
    """Sort leases out between the two versions."""

    def side(run: Run) -> Contender:
        missing = next((lease for lease in held if lease.run.id == run.id), None)
        return Contender(run, missing, next((lease for lease in held if lease.run.spec.tries_of == run.id), None))

    rules = rules_of(candidate.spec.experiment).overridden_by(limits or Rules())
    return Contest(side(baseline) if baseline else None, side(candidate), rules, budget)


def carry_out(
    contest: Contest,
    tell: Callable[[str], object] = lambda _: None,
    watching: AbstractContextManager[object] | None = None,
) -> Settled:
    """Hold a contest in this process, and then publish the runs that it finished."""
    missing = [side.missing for side in contest.sides if side.missing]
    if any(lease.run.spec.publish for lease in missing):
        mlflow.start_early()
    before = _tries_in(contest)
    with watching or nullcontext():
        ending = hold(contest, tell)
    problem = {"finished": "", "cancelled": "It was cancelled.", "paused": words.budget_reached(contest.budget)}[ending]
    reports = [running.report_on(lease, lambda: tell("Publishing to MLflow…")) for lease in missing]
    both = runs.get(contest.old.run.id) if contest.old else None, runs.get(contest.new.run.id)
    unpublished = [report.publishing_problem for report in reports if report.publishing_problem]
    return Settled(*both, _tries_in(contest) - before, problem, list(dict.fromkeys(unpublished)))


def detach(contest: Contest) -> None:
    """Have `carry_out` done by a process of its own."""
    terms = msgspec.json.encode((contest.budget, contest.rules)).decode()
    running.hand_over(contest.leases, "settle", *(side.run.id for side in contest.sides), terms)


def going(baseline: Run, candidate: Run) -> list[Run]:
    """List the runs of a comparison, its fresh tries included, that a process is working on."""
    every = runs.get(baseline.id), runs.get(candidate.id), *runs.fresh_tries(baseline, candidate)
    return [run for run in every if run and run.busy]


def cancel(actor: Actor, baseline: Run, candidate: Run) -> None:
    """Stop the work on a comparison, when the tries in flight have ended."""
    for run in going(baseline, candidate):
        running.cancel(actor, run)


def _usual_cap(comparison: RunComparison) -> int:
    """The one that it had, or a higher one if that left a fall unproven."""
    if not (fresh := comparison.fresh_tries):
        return DEFAULT_MAX_TRIES
    used_up = fresh.before and any(len(c.found(Proof.UNPROVEN, Proof.SPOILT)) for c in comparison.changed_cases)
    return min(fresh.most + DEFAULT_MAX_TRIES * bool(used_up), planning.MOST_REPEATS)


def _dearest(scores: RunScores, positions: list[int]) -> float:
    """The most that the agent cost in one of these cases; NaN if that is not known."""
    known = not scores.spending.unpriced_models
    return (
        float(scores.spending.per_case("priced_cost", len(scores.cases))[positions].max(initial=0)) if known else np.nan
    )


def _cost_to_finish(run: Run) -> float:
    """What the agent's missing tries may cost; nothing if that is not known."""
    price = agent_usage_of(run).cost_per_case if run.spec.agent else None
    return (price or 0) * (run.attempts - results.count_answered(run))


def _lacks(run: Run) -> int:
    """Count the results that are missing or in error."""
    if run.spec.agent == BASELINE_FILE or run.rescoring:
        return 0
    return (run.status != "finished") * max(1, run.total - run.done) + sum(s.errors for s in summary_of(run).values())


def _work_ahead(
    comparison: RunComparison, most: int, agents: tuple[str | None, str | None]
) -> tuple[list[tuple[int, int, int]], int]:
    """List the tries to make next, and count the most tries that this takes of one version."""
    go_on = _can_go_on(comparison.fresh_runs, comparison.baseline, comparison.candidate, agents)
    fresh = comparison.fresh_tries if go_on else None
    fresh = fresh and structs.replace(fresh, most=most).without_errors()
    checks = changed_cases(comparison.result, comparison.before, comparison.after, fresh)
    if needs_no_settling(comparison.result) or not (due := next_tries(checks)):
        return [], 0
    # A flaky case is tried on if the changed cases look worse when taken together.
    unconfirmed = np.unique(np.concatenate([c.positions[c.findings != Proof.CONFIRMED] for c in checks]))
    made = np.isin(fresh.after.spending.answered, unconfirmed).sum() if fresh else 0
    return due, max(len(due), len(unconfirmed) * most - int(made))


def _can_go_on(
    earlier: tuple[Run | None, Run | None], baseline: Run, candidate: Run, agents: tuple[str | None, str | None]
) -> bool:
    def measures(scorers: list[ScorerSpec]) -> list[object]:
        return [(scorer.name, scorer.measure) for scorer in scorers]

    old, new = earlier
    same_sides = bool(new) and bool(old) == bool(agents[0])
    return bool(new and same_sides and measures(new.spec.scorers) == measures(_shared(candidate, baseline)))


def _shared(run: Run, other: Run) -> list[ScorerSpec]:
    theirs = {scorer.name: scorer for scorer in other.spec.scorers}
    return [
        scorer for scorer in run.spec.scorers if scorer.name in theirs and scorer.measures_like(theirs[scorer.name])
    ]


def _tries_in(contest: Contest) -> int:
    return sum(results.count_played(lease.run) for lease in contest.leases)
