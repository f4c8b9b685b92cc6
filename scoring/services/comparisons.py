"""Two stored runs side by side: the one object that the page, the terminal and the report render."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import structs

from scoring.agents.locations import agent_label
from scoring.analysis import changes
from scoring.analysis.changes import SliceChange
from scoring.analysis.comparison import Comparison, ScorerComparison, compare
from scoring.analysis.settling import ChangedCases, FreshTries, Proof, changed_cases
from scoring.core.prices import price_changed
from scoring.core.runs import Run
from scoring.core.spending import AgentUsage
from scoring.core.tables import Array, RunScores
from scoring.core.text import counted
from scoring.services.blame import Blame, BreakGroup, blame_between
from scoring.services.results import agent_usage_of, scores_of
from scoring.store import runs
from scoring.store.rules import rules_of
from scoring.wording import sentences, spending
from scoring.wording.blame import commits
from scoring.wording.figures import duration, judge_cost

__all__ = ["BreakGroup", "Comparison", "RunComparison", "ScorerComparison", "settings_of"]

# What is compared, in the baseline and in the candidate.
Difference = tuple[str, str, str]


class RunComparison:
    def __init__(self, baseline: Run, candidate: Run, thresholds: Mapping[str, float] | None = None) -> None:
        self.baseline, self.candidate = baseline, candidate
        self.baseline_name, self.candidate_name = _names(baseline, candidate)
        self.pass_marks = rules_of(candidate.spec.experiment).pass_marks | dict(thresholds or {})
        self.before, self.after = (scores_of(run).at_marks(self.pass_marks) for run in (baseline, candidate))
        self.result = compare(self.before, self.after)

    @property
    def cautions(self) -> list[str]:
        """What the verdict does not cover."""
        names = self.baseline_name, self.candidate_name
        return [
            *sentences.left_out(self.result, *names),
            *sentences.pass_marks(self.result, self.after.scorers, *names),
        ]

    @cached_property
    def fresh_runs(self) -> tuple[Run | None, Run | None]:
        """The runs that hold each version's fresh tries at the changed cases."""
        return runs.fresh_tries(self.baseline, self.candidate)

    @cached_property
    def fresh_tries(self) -> FreshTries | None:
        old, new = self.fresh_runs
        if not new:
            return None
        return FreshTries(scores_of(old) if old else None, scores_of(new), new.spec.repeats, new.status == "finished")

    @cached_property
    def changed_cases(self) -> list[ChangedCases]:
        """For each check, with what is known of them from all their tries."""
        return changed_cases(self.result, self.before, self.after, self.fresh_tries)

    @property
    def blame(self) -> Blame:
        """What changed in the agent, and where the versions part."""
        return blame_between(self.baseline, self.candidate, self._answered)

    @property
    def commits(self) -> str:
        """A sentence on the agent's git commits, if both are known."""
        return commits(self.baseline.spec.commit, self.candidate.spec.commit)

    def causes(self, compared: ScorerComparison) -> list[BreakGroup]:
        """Group one scorer's broken cases by cause, largest first. Those that proved flaky have no cause."""
        groups = self.blame.groups(compared, self.after) if compared.broken else []
        if not (groups and self.fresh_tries):
            return groups
        flaky = next(changed for changed in self.changed_cases if changed.compared is compared).found(Proof.FLAKY)
        kept = (structs.replace(group, positions=group.positions[~np.isin(group.positions, flaky)]) for group in groups)
        return sorted((group for group in kept if len(group.positions)), key=lambda group: -len(group.positions))

    @cached_property
    def break_groups(self) -> list[BreakGroup]:
        """Those of the worse scorers first. Cases that one cause broke for several scorers are listed once."""
        worse = {compared.scorer.name for compared in self.result.scorers if compared.verdict == "worse"}
        groups = [group for compared in self.result.scorers for group in self.causes(compared)]
        listed: dict[str, set[int]] = defaultdict(set)
        kept = []
        for group in sorted(groups, key=lambda group: (group.scorer.name not in worse, -len(group.positions))):
            if not listed[group.cause].issuperset(positions := group.positions.tolist()):
                listed[group.cause].update(positions)
                kept.append(group)
        return kept

    @cached_property
    def agent_usages(self) -> tuple[AgentUsage, AgentUsage]:
        """The baseline's and the candidate's, on the cases that both have answered."""
        if self._answered_all:
            return agent_usage_of(self.baseline), agent_usage_of(self.candidate)
        old, new = self._answered
        return self.before.spending.of_cases(old).usage(), self.after.spending.of_cases(new).usage()

    @cached_property
    def _answered(self) -> tuple[Array, Array]:
        """The positions, in each run, of the shared cases that both have answered."""
        old, new = self.result.pairs.baseline, self.result.pairs.candidate
        both = np.isin(old, self.before.spending.answered) & np.isin(new, self.after.spending.answered)
        return old[both], new[both]

    @property
    def _answered_all(self) -> bool:
        return len(self._answered[0]) == len(self.before.cases) == len(self.after.cases)

    @property
    def spending(self) -> list[tuple[str, str, str, str]]:
        """Cost and time: each measure, its value in the baseline and in the candidate, and the change."""
        rows = spending.side_by_side(*self.agent_usages)
        usages = self.baseline.usage, self.candidate.usage
        if any(usage.requests for usage in usages):
            rows.append(("Judges' cost", judge_cost(usages[0]), judge_cost(usages[1]), ""))
        return rows

    @property
    def spending_notes(self) -> list[str]:
        """What the figures of cost and time leave out."""
        shared, both = counted(len(self._answered[0]), "case"), (self.baseline, self.candidate)
        partly = not self._answered_all and any(usage.measured for usage in self.agent_usages)
        notes = [f"The agent's figures are for the {shared} that both runs answered."] * partly
        old, new = (spending.gaps(usage, run.spec) for usage, run in zip(self.agent_usages, both, strict=True))
        notes += [note for note in old if note in new]
        for name, own, other in ((self.baseline_name, old, new), (self.candidate_name, new, old)):
            notes += [f"{name}: {note}" for note in own if note not in other]
        if all(run.spec.agent for run in both):
            models = (model for model in self.after.spending.models if model in self.before.spending.models)
            repriced = (m for m in models if price_changed(m, self.baseline.created_at, self.candidate.created_at))
            notes += [f"The list price of {model} changed between these runs." for model in repriced]
        return notes if self.spending else []

    @property
    def spending_change(self) -> str | None:
        """A sentence for the verdict, if cost or time moved much."""
        return spending.notable_change(*self.agent_usages, self.candidate_name)

    @property
    def setting_changes(self) -> list[Difference]:
        old, new = settings_of(self.baseline, self.before), settings_of(self.candidate, self.after)
        return [(n, old.get(n, "–"), new.get(n, "–")) for n in {**old, **new} if old.get(n) != new.get(n)]

    def slice_changes(self, compared: ScorerComparison) -> list[SliceChange]:
        """Work out how a scorer's pass rate moved for each tag, the surest change first."""
        return changes.slice_changes(self.after, compared)


def settings_of(run: Run, scores: RunScores) -> dict[str, str]:
    """Put into words whatever about a run could explain its scores."""
    agent = run.spec.agent
    found = {
        "Experiment": run.spec.experiment,
        "Dataset": run.dataset.label,
        "Answers from": agent_label(agent) if agent else "the dataset",
        "Git commit": run.spec.commit,
        "Agent's model": ", ".join(scores.spending.models),
        "Repeats": str(run.spec.repeats) if agent else "",
        "Time limit": duration(run.spec.timeout) if agent else "",
        "Judge model version": ", ".join(sorted(run.usage.model_versions)),
    }
    found |= {scorer.name: sentences.scorer_settings(scorer) for scorer in run.spec.scorers}
    return {name: value for name, value in found.items() if value}


def _names(baseline: Run, candidate: Run) -> tuple[str, str]:
    """The shortest names that tell two runs apart."""
    if baseline.spec.version != candidate.spec.version:
        return baseline.spec.version, candidate.spec.version
    if baseline.spec.experiment != candidate.spec.experiment:
        first, second = baseline.spec.experiment, candidate.spec.experiment
    else:
        first, second = f"run {baseline.id}", f"run {candidate.id}"
    return f"{baseline.spec.version} ({first})", f"{candidate.spec.version} ({second})"
