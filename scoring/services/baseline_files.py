"""A finished run as a file that a repository can hold, and such a file as a run to check against."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import structs

from scoring.agents.private_text import PrivateText
from scoring.agents.repositories import project_of
from scoring.analysis.rates import summarise
from scoring.core import identity
from scoring.core.actors import Actor
from scoring.core.cases import Case
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.outcomes import Outcome
from scoring.core.rules import at_marks
from scoring.core.runs import Run
from scoring.core.scores import Score
from scoring.core.spec import BASELINE_FILE, RunSpec, ScorerSpec
from scoring.core.tables import CaseIndex
from scoring.core.text import checked_name, counted, quoted, shorten
from scoring.formats.baseline_lines import (
    MAKE_ANOTHER,
    BaselineCase,
    BaselineFile,
    BaselineHeading,
    read_lines,
    write_lines,
)
from scoring.services.acts import acting
from scoring.services.sources import Cases
from scoring.store import contents, leases, results, rules, runs, score_tables
from scoring.store.arrivals import Arrivals
from scoring.store.database import one_moment

__all__ = ["BaselineFile", "read", "refuse_unless_it_fits", "store", "write"]

_NAMED = 3
_IN_A_FILE = ".py::"


def write(run: Run, path: Path) -> int:
    """Write a finished run with all its tries. Returns the fewest tries that any case has."""
    tries: list[int] = []

    def cases() -> Iterator[BaselineCase]:
        for case in _cases_of(run):
            tries.append(len(case.tries))
            yield case

    with one_moment():
        run = runs.get(run.id)
        if run.status != "finished":
            raise InputError(f"{run.label} has not finished, so it cannot be a baseline. {_finish(run)}")
        heading = BaselineHeading(run.spec.version, run.spec.commit, run.spec.timeout, run.usage)
        write_lines(path, heading, [_portable(scorer, path.resolve().parent) for scorer in run.spec.scorers], cases())
    return min(tries)


def read(path: Path) -> BaselineFile:
    """Read a baseline file. Raises `InputError` with the reason unless it is whole."""
    file = read_lines(path)
    file.scorers = [
        structs.replace(s, kind=os.path.normpath(path.resolve().parent / s.kind)) if _IN_A_FILE in s.kind else s
        for s in file.scorers
    ]
    return file


def refuse_unless_it_fits(file: BaselineFile, cases: Cases, scorer_specs: Sequence[ScorerSpec]) -> None:
    """Raise `InputError` unless the file was made for these cases, in any order, and for at least these checks."""
    reasons = []
    if differences := _case_differences(file, cases, extras=any(scorer.reads_extras for scorer in scorer_specs)):
        reasons.append(f"{file.name} was made for other cases: {'; '.join(differences)}.")
    if differences := [found for scorer in scorer_specs if (found := _check_difference(file, scorer))]:
        reasons.append(f"{file.name} was made for other checks: {'; '.join(differences)}.")
    if reasons:
        raise InputError(" ".join([*reasons, MAKE_ANOTHER]))


def store(actor: Actor, file: BaselineFile, dataset: Dataset, experiment: str) -> Run:
    """Store a file's tries as a finished run that is not published, unless the experiment has that run already."""
    refuse_unless_it_fits(file, dataset, [])
    heading, experiment = file.heading, checked_name(experiment, "experiment name")
    spec = RunSpec(
        experiment,
        checked_name(heading.version, "version name"),
        dataset.id,
        at_marks(file.scorers, rules.rules_of(experiment).pass_marks),
        BASELINE_FILE,
        repeats=max(len(case.tries) for case in file.cases),
        timeout=heading.timeout,
        publish=False,
        commit=heading.commit,
    )
    if found := _stored_already(file, spec):
        return found
    # One transaction, so that no half of a file is ever a run.
    with acting(actor, "run.import") as act:
        run = _stored_already(file, spec) or _store(file, spec, _positions(contents.case_index(dataset)))
        act.subject = f"{run.label} from {file.name}"
    return run


def _stored_already(file: BaselineFile, spec: RunSpec) -> Run | None:
    def measures(scorers: list[ScorerSpec]) -> list[Any]:
        return [(scorer.name, scorer.measure) for scorer in scorers]

    for run in runs.listed(spec.experiment):
        same = run.agent_fingerprint == file.checksum and run.dataset.id == spec.dataset_id
        # It may have been scored again since.
        if same and run.status == "finished" and measures(run.spec.scorers) == measures(spec.scorers):
            return run
    return None


def _store(file: BaselineFile, spec: RunSpec, positions: dict[int, int]) -> Run:
    lease = leases.claim(runs.create(spec))
    arrivals = Arrivals(lease)
    arrivals.usage = file.heading.judges
    for case in file.cases:
        position = positions[identity.digest(case.id)]
        for repeat, (outcome, scores) in enumerate(case.tries):
            arrivals.add_outcome(position, repeat, outcome)
            for name, score in scores.items():
                arrivals.add_score(position, repeat, name, score)
    arrivals.write()
    lease.note(agent_fingerprint=file.checksum)
    tables = score_tables.load(run := runs.get(lease.run.id))
    score_tables.save_snapshot(run, tables, summarise(tables))
    lease.release("finished")
    return runs.get(run.id)


def _cases_of(run: Run) -> Iterator[BaselineCase]:
    """In the order of their ids' digests, so that moving or adding a case moves no other in the file."""
    index, private = contents.case_index(run.dataset), PrivateText(run.spec.agent or "")
    for position, attempts in groupby(results.attempts(run, index.keys.argsort().tolist()), lambda a: a.position):
        every = list(attempts)
        case = every[0].case
        # Recorded answers may have had more tries for some cases than for others.
        tries = [attempt for attempt in every if attempt.answered] if run.spec.agent == BASELINE_FILE else every
        for attempt in tries:
            if fault := _fault_in(attempt.outcome, attempt.scores, run.spec.scorers):
                advice = _finish(run) if run.spec.agent or "outage" not in fault else "Record that answer again."
                raise InputError(
                    f"{run.label} cannot be a baseline: case {quoted(_short_name(case))} {fault}. {advice}"
                )
        yield BaselineCase(
            case.id,
            private.left_out(_short_name(case), str),
            int(index.expectations[position]),
            int(index.extras[position]),
            [private.left_out((a.outcome, a.scores), tuple[Outcome, dict[str, Score]]) for a in tries],
        )


def _fault_in(outcome: Outcome, scores: dict[str, Score], scorers: list[ScorerSpec]) -> str:
    if outcome.failure and outcome.failure.kind == "outage":
        return "ended in an outage"
    if broken := [name for name, score in scores.items() if score.state == "error"]:
        return f"has a scorer error, from {broken[0]}"
    return "lacks results" if any(scorer.name not in scores for scorer in scorers) else ""


def _finish(run: Run) -> str:
    return f"First run: scoredeck resume {run.id}"


def _portable(scorer: ScorerSpec, folder: Path) -> ScorerSpec:
    """A scorer's file is named from the baseline's folder, or by its name alone if it is no part of that project."""
    if _IN_A_FILE not in scorer.kind:
        return scorer
    file = Path(scorer.kind)
    kind = os.path.relpath(file, folder) if file.is_relative_to(project_of(folder, folder)) else file.name
    return structs.replace(scorer, kind=Path(kind).as_posix())


def _positions(index: CaseIndex) -> dict[int, int]:
    return {key: position for position, key in enumerate(index.keys.tolist())}


def _case_differences(file: BaselineFile, cases: Cases, *, extras: bool) -> list[str]:
    index = contents.case_index(cases) if isinstance(cases, Dataset) else cases.manifest.index
    unmatched, gone, changed = _positions(index), [], []
    for case in file.cases:
        if (position := unmatched.pop(identity.digest(case.id), None)) is None:
            gone.append(case.label)
        elif case.expectations != int(index.expectations[position]) or (
            extras and case.extras != int(index.extras[position])
        ):
            changed.append(case.label)
    first = list(unmatched.values())[:_NAMED]
    new = [
        _short_name(case)
        for case, _ in (contents.read(cases, first) if isinstance(cases, Dataset) else cases.read(first))
    ]
    kinds = (len(unmatched), new, "new"), (len(gone), gone, "gone"), (len(changed), changed, "changed")
    return [
        f"{counted(count, 'case is', 'cases are')} {how} "
        f"({', '.join(map(quoted, labels[:_NAMED]))}{f' and {count - _NAMED:,} more' * (count > _NAMED)})"
        for count, labels, how in kinds
        if count
    ]


def _check_difference(file: BaselineFile, wanted: ScorerSpec) -> str:
    held = next((scorer for scorer in file.scorers if scorer.name == wanted.name), None)
    if held is None:
        return f"{wanted.name} is missing (it has {', '.join(scorer.name for scorer in file.scorers)})"
    if held.measures_like(wanted):
        return ""
    if held.measure[0] != wanted.measure[0]:
        return f"its {held.name} is {held.measure[0]}, not {wanted.measure[0]}"
    if "fingerprint" in wanted.options:
        return f"the code or the settings of {held.name} have changed"
    pairs = ((name, held.options.get(name), wanted.options.get(name)) for name in held.options | wanted.options)
    told = (f"{name} {quoted(old)} in the file and {quoted(new)} now" for name, old, new in pairs if old != new)
    return f"{held.name} has {', and '.join(told) or 'other options'}"


def _short_name(case: Case) -> str:
    return shorten(identity.case_name(case), 60)
