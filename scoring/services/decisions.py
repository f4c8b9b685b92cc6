"""Ship, hold or don't ship: the one object that pages, the terminal, reports and continuous integration render."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from scoring.analysis import decision, stopping
from scoring.analysis.crashes import NO_CRASH
from scoring.analysis.decision import Choice, Ground
from scoring.analysis.rates import summarise
from scoring.analysis.settling import ChangedCases, Proof
from scoring.core.cases import Case
from scoring.core.errors import InputError
from scoring.core.identity import case_name
from scoring.core.rules import EVERY_SCORER, Rules
from scoring.core.runs import Run
from scoring.core.settling import DEFAULT_MAX_TRIES
from scoring.core.spec import BASELINE_FILE, PYTHON_FUNCTION, ScorerSpec
from scoring.core.tables import Array
from scoring.core.text import backticked
from scoring.services.comparisons import BreakGroup, RunComparison
from scoring.services.results import agent_usage_of, scores_of
from scoring.store import contents
from scoring.store.rules import rules_of
from scoring.wording import decisions as words
from scoring.wording import grounds, settling
from scoring.wording import rules as rules_words

CheckResult = Literal["passed", "failed", "undecided"]
_RESULTS: dict[Choice, CheckResult] = {"ship": "passed", "hold": "undecided", "stop": "failed"}
_NO_LIMITS = Rules()
_CHANGED_CASES_LISTED = 50
_NOT_FLAKY = Proof.CONFIRMED, Proof.UNPROVEN, Proof.SPOILT, Proof.OPEN
# Each finding, and whether the case fell.
_GRAVITY = [*product(_NOT_FLAKY, [True]), *product(_NOT_FLAKY, [False]), *product([Proof.FLAKY], [True, False])]


class Check(Struct):
    name: str
    result: CheckResult
    message: str


class ChangedCase(Struct):
    """A case that passes more or less often than before, told by the check for which that is gravest."""

    case: str
    name: str
    # Where the new version's latest tries at it are.
    run: str
    position: int
    scorer: ScorerSpec
    finding: str
    words: str
    # Passes and tries, fresh ones included.
    before: tuple[int, int]
    after: tuple[int, int]


class Decision:
    """On a run, against a baseline or alone. `limits` go over its experiment's rules. Its words are made on demand."""

    def __init__(self, run: Run, baseline: Run | None, limits: Rules = _NO_LIMITS, *, with_cases: bool = True) -> None:
        # A check's own limits stay with it, so that its page says what the command said.
        self._own_limits = run.spec.limits if run.spec.against == (baseline.id if baseline else "") else {}
        own = msgspec.convert(self._own_limits, Rules)
        self.run, self.rules = run, rules_of(run.spec.experiment).overridden_by(own).overridden_by(limits)
        self.comparison = comparison = RunComparison(baseline, run, self.rules.pass_marks) if baseline else None
        self._with_cases = with_cases
        # From the experiment's other runs, which `leads.decision_on` looks at.
        self.looks_further_back, self.warning = False, ""
        # The candidate is held to the baseline's pass marks here too, so lowering its own passes no gate.
        held = {one.scorer.name: one.scorer.threshold for one in comparison.result.scorers} if comparison else {}
        self._marks = self.rules.pass_marks | held
        self._scores = scores_of(run).at_marks(self._marks)
        as_stored = run.summary and self._scores.scorers == run.spec.scorers
        self._setting = grounds.Setting(
            comparison.baseline_name if comparison else "",
            comparison.candidate_name if comparison else run.spec.version,
            run.summary if run.summary and as_stored else summarise(self._scores),
            comparison.changed_cases if comparison else [],
            self._names if with_cases else None,
        )
        self._grounds = words.in_order(list(self._find_grounds()))
        self.choice = decision.choose(self._grounds)

    @property
    def word(self) -> str:
        return words.WORDS[self.choice]

    @property
    def gate(self) -> CheckResult:
        return _RESULTS[self.choice]

    @property
    def subject(self) -> str:
        """The version that it is about, and the one that it is measured against."""
        return " against ".join(filter(None, (self._setting.candidate, self._setting.baseline)))

    @property
    def baseline_kind(self) -> str:
        """Why its baseline is the one that a run is usually measured against."""
        baseline = self.comparison and self.comparison.baseline
        if baseline and self.run.spec.against == baseline.id:
            return "as the check was asked to"
        if baseline and baseline.pinned:
            return "the pinned baseline"
        return "from before a version that fell" if self.looks_further_back else "the previous run"

    @cached_property
    def fact(self) -> str:
        """The main one behind it, as the rest of a sentence."""
        return words.main_fact(self.choice, self._grounds, self._setting, self._where)

    @property
    def headline(self) -> str:
        return f"{self.word}: {self.fact}"

    @cached_property
    def checks(self) -> list[Check]:
        """Everything that was looked at, the gravest first."""
        return [Check(grounds.name(g), _RESULTS[g.choice], grounds.message(g, self._setting)) for g in self._grounds]

    @property
    def reasons(self) -> list[Check]:
        """The checks that did not pass, unless the headline has told all there is."""
        told = self.fact.lower()
        return [check for check in self.checks if check.result != "passed" and check.message.lower() != told]

    @property
    def findings(self) -> list[str]:
        """How each check did that is no reason to hold back."""
        pairs = zip(self._grounds, self.checks, strict=True)
        return [c.message for g, c in pairs if g.kind == "no worse" and (g.scorer is not NO_CRASH or len(g.positions))]

    @property
    def outlook(self) -> list[str]:
        """For Hold, what would settle it. For Ship, what these cases could not have shown."""
        if self.choice != "hold":
            return words.blind_spots(self._setting, repeats=self._fewest_tries) if self.choice == "ship" else []
        fresh = self.comparison and self.comparison.fresh_tries
        return words.remedies(
            self._grounds,
            self._setting,
            recorded=not self.run.spec.agent,
            most=fresh.most if fresh else DEFAULT_MAX_TRIES,
            stored_only=bool(fresh and not fresh.before),
        )

    @property
    def outlook_heading(self) -> str:
        return "What would settle it" if self.choice == "hold" else "What these cases cannot show"

    @property
    def causes(self) -> list[BreakGroup]:
        """Why cases broke, the largest cause first."""
        return self.comparison.break_groups if self.comparison else []

    @property
    def cautions(self) -> list[str]:
        """What it does not cover, and what its figures leave out."""
        limits = rules_words.listed(msgspec.convert(self._own_limits, Rules), self.run.spec.scorers)
        own = [f"It was checked with limits of its own. {' '.join(limits)}"] * bool(limits)
        if not self.comparison:
            return own
        early = [self.run.message] * (self.run.status == "stopped_early")
        same = [words.SAME_CODE] * self.run.same_code_as(self.comparison.baseline)
        return [*early, *own, *same, *self.comparison.cautions]

    @property
    def effort(self) -> str:
        """What the fresh tries took, if there were any."""
        fresh = [run for run in (self.comparison.fresh_runs if self.comparison else ()) if run and run.done]
        tries = sum(agent_usage_of(run).tries for run in fresh)
        return settling.spent(tries, sum(run.spent for run in fresh)) if fresh else ""

    @property
    def can_go_on(self) -> bool:
        """Whether settling may tell more: a run lacks results, or a case fell that could be tried again."""
        lacking = any(ground.kind in ("unfinished", "errors") for ground in self._grounds)
        fresh = self.comparison.fresh_tries if self.comparison else None
        # A higher cap helps only if both versions can be tried.
        open_ones = (Proof.OPEN, Proof.UNPROVEN) if fresh and fresh.before else (Proof.OPEN,)
        fallen = any(len(changed.found(*open_ones)) for changed in self._setting.checks)
        return bool(self.comparison) and (lacking or (fallen and self._is_live))

    @property
    def _is_live(self) -> bool:
        return self.run.spec.agent not in (None, BASELINE_FILE, PYTHON_FUNCTION)

    @property
    def on_quality(self) -> Choice:
        """What it would be if only falls and crashes counted."""
        return decision.choose([ground for ground in self._grounds if ground.kind in (*words.FALLS, "all crashed")])

    @property
    def was_tried_again(self) -> bool:
        """Whether any changed case has more than one try on a version."""
        return any((changed.after.tried > 1).any() for changed in self._setting.checks)

    def confirmed(self, *, broken: bool) -> list[str]:
        """List the ids of the cases that are confirmed broken, or confirmed fixed and not broken for another check."""
        fell, rose = (self._confirmed(fell=fell) for fell in (True, False))
        positions = fell if broken else np.setdiff1d(rose, fell)
        return [case.id for case in self._cases(positions.tolist())]

    @cached_property
    def changed_cases(self) -> list[ChangedCase]:
        """The first few, the gravest first."""
        gravest: dict[int, tuple[ChangedCases, int]] = {}
        for (found, fell), changed in product(_GRAVITY, self._setting.checks if self._with_cases else ()):
            for row in np.flatnonzero((changed.findings == found) & (changed.fell == fell))[:_CHANGED_CASES_LISTED]:
                gravest.setdefault(int(changed.positions[row]), (changed, int(row)))
        kept = list(gravest)[:_CHANGED_CASES_LISTED]
        return [self._changed_case(case, *gravest[at]) for at, case in zip(kept, self._cases(kept), strict=True)]

    @property
    def about_changed_cases(self) -> str:
        more = f"The first {_CHANGED_CASES_LISTED} are shown." * (len(self.changed_cases) == _CHANGED_CASES_LISTED)
        return " ".join(filter(None, ("A flaky case passes on some tries and fails on others.", self.effort, more)))

    def _find_grounds(self) -> Iterator[Ground]:
        comparison, rules, scores, summary = self.comparison, self.rules, self._scores, self._setting.summary
        fresh = comparison and comparison.fresh_tries
        if comparison:
            yield from decision.against_baseline(comparison.result, comparison.changed_cases, rules)
        else:
            yield from decision.without_baseline(scores, rules)
        yield from decision.unmatched_crashes(comparison.before if comparison else None, scores, self._setting.checks)
        yield from decision.must_pass_cases(scores, fresh.after.at_marks(self._marks) if fresh else None)
        yield from decision.pass_rates(scores.scorers, summary, rules)
        yield from decision.errors(summary, scores.scorers, comparison.result if comparison else None)
        usages = (
            comparison.agent_usages
            if comparison and (rules.max_cost_rise, rules.max_time_rise) != (None, None)
            else None
        )
        yield from decision.cost_and_time(agent_usage_of(self.run), usages, rules)
        yield from self._unfinished()

    def _unfinished(self) -> Iterator[Ground]:
        comparison, named = self.comparison, [(self.run, self._setting.candidate)]
        if comparison:
            named.append((comparison.baseline, self._setting.baseline))
        for run, name in named:
            if run.status != "finished" and not (run.status == "stopped_early" and self._sample_is_enough):
                told = f"{name} has not finished: it has {run.done:,} of {run.total:,} results"
                yield Ground("unfinished", "hold", about=told)

    @property
    def _sample_is_enough(self) -> bool:
        """Other pass marks, limits or another baseline may ask more of it than those that it stopped under."""
        both = self.comparison
        return bool(both and stopping.may_stop(both.result, both.before, both.after, self.rules))

    @property
    def _fewest_tries(self) -> int:
        tries = (changed.compared.tries_after.min() for changed in self._setting.checks)
        return int(min(tries, default=1))

    def _confirmed(self, *, fell: bool) -> Array:
        found = [changed.found(Proof.CONFIRMED, fell=fell) for changed in self._setting.checks]
        positions: Array = np.unique(np.concatenate([np.zeros(0, int), *found]))
        return positions

    def _cases(self, positions: list[int]) -> list[Case]:
        return contents.cases_at(self.run.dataset, positions) if positions else []

    def _names(self, positions: list[int]) -> list[str]:
        return list(map(case_name, self._cases(positions)))

    def _changed_case(self, case: Case, changed: ChangedCases, row: int) -> ChangedCase:
        before, after = ((int(side.passed[row]), int(side.tried[row])) for side in (changed.before, changed.after))
        fresh = self.comparison.fresh_runs[1] if self.comparison else None
        tried_in = fresh if fresh and after[1] > changed.compared.tries_after[changed.indexes[row]] else self.run
        told = settling.finding(changed.findings[row], fell=changed.fell[row])
        place = tried_in.id, int(changed.positions[row])
        return ChangedCase(case.id, case_name(case), *place, changed.compared.scorer, *told, before, after)

    def _where(self, positions: Array) -> str:
        """The step at which all these cases broke, if there is one."""
        for group in self.causes:
            if (group.step or group.agent) and np.isin(positions, group.positions).all():
                return f", at {backticked(group.step)}" if group.step else f", in {backticked(group.agent)}"
        return ""


def refuse_unknown_scorers(limits: Rules, scorers: Sequence[ScorerSpec]) -> None:
    """Refuse limits that a person has just typed for a scorer that is not there."""
    names = [scorer.name for scorer in scorers]
    if unknown := {*limits.min_pass_rate, *limits.max_drop} - {EVERY_SCORER, *names}:
        raise InputError(f"There is no scorer named {min(unknown)} to set a limit on. There is: {', '.join(names)}.")
