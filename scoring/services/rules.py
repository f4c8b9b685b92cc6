"""An experiment's rules and pass marks: in the store, and as a file that a repository can hold."""

import codecs
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from scoring.analysis.rates import summarise
from scoring.core.actors import Actor
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError, within
from scoring.core.rules import EVERY_SCORER, Rules, at_marks
from scoring.core.runs import Run
from scoring.core.spec import ScorerSpec
from scoring.core.summary import Summary
from scoring.core.text import checked_name, printable, quoted, shorten
from scoring.services.acts import acting
from scoring.store import contents, datasets, runs, score_tables
from scoring.store import rules as stored
from scoring.store.rules import rules_of

__all__ = [
    "RulesChanged",
    "checked",
    "checks_of",
    "editable_cases",
    "follow_move",
    "must_pass_cases",
    "read_rules",
    "rules_file",
    "rules_of",
    "runs_reached",
    "save_pass_marks",
    "save_rules",
    "unsaved",
]

_LARGEST_FILE = 2**20
# By run id: its edition, and its summary at the new pass marks.
_Summaries = dict[str, tuple[str, Summary | None]]


class RulesChanged(InputError):
    """The rules are no longer those that the person was shown."""


def checked(rules: Rules) -> Rules:
    """Refuse rules with a value that is out of range, or is no number."""
    for field, value in structs.asdict(rules).items():
        if isinstance(value, dict):
            for name, share in value.items():
                if not 0 <= share <= 1:
                    whose = f" of {quoted(name)}" if name else ""
                    raise InputError(f"The {field}{whose} must be from 0 to 1, not {share:g}.")
                if name != EVERY_SCORER or field == "pass_marks":
                    checked_name(name, f"scorer name in {field}")
        elif value is not None and not 0 <= value < math.inf:
            raise InputError(f"The {field} must be a number from 0 up, not {value:g}.")
    return rules


def read_rules(path: Path) -> Rules:
    """Read a rules file."""
    with within(str(path)):
        try:
            with path.open("rb") as file:
                content = file.read(_LARGEST_FILE + 1)
        except OSError as error:
            raise InputError(f"The rules file cannot be read: {error.strerror}.") from None
        if len(content) > _LARGEST_FILE:
            raise InputError("This is too large to be a rules file.")
        try:
            rules = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=Rules)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"This is not a rules file. {printable(shorten(str(error), 200))}. "
                f"It must be a JSON object with any of: {', '.join(Rules.__struct_fields__)}."
            ) from None
        return checked(rules)


def rules_file(rules: Rules) -> bytes:
    """Write rules as the file that `read_rules` reads."""
    return msgspec.json.format(msgspec.json.encode(rules, order="deterministic"), indent=2) + b"\n"


def checks_of(newest_first: Sequence[Run]) -> list[ScorerSpec]:
    """List the checks that these runs have, each as the newest run with it has it."""
    found: dict[str, ScorerSpec] = {}
    for run in newest_first:
        for scorer in run.spec.scorers:
            found.setdefault(scorer.name, scorer)
    return list(found.values())


def must_pass_cases(run: Run) -> int:
    """Count a run's cases that are tagged as ones that must pass."""
    return int(contents.case_index(run.dataset).must_pass().sum())


def editable_cases(run: Run) -> Dataset:
    """Fetch the latest version of a run's dataset, which is where its cases are tagged."""
    return datasets.latest(run.dataset.name)


def runs_reached(shown: Sequence[Run], marks: Mapping[str, float]) -> list[Run]:
    """List the runs that would have these pass marks, were they saved for those shown."""
    found = (run for experiment in _experiments(shown) for run in runs.listed(experiment))
    return [run for run in found if any(scorer.name in marks for scorer in run.spec.scorers)]


def unsaved(shown: Sequence[Run], marks: Mapping[str, float]) -> dict[str, float]:
    """Pick the pass marks that are for these runs' checks, and are not in force already.

    A mark that is one run's own may still be new to its baseline, or to its experiment.
    """
    known = {check.name: marks[check.name] for check in checks_of(shown) if check.name in marks}
    if not known:
        return {}
    saved = {(scorer.name, scorer.threshold) for run in runs_reached(shown, known) for scorer in run.spec.scorers}
    saved.update(mark for experiment in _experiments(shown) for mark in rules_of(experiment).pass_marks.items())
    return {name: known[name] for name in known if any(name == of and mark != known[name] for of, mark in saved)}


def save_rules(actor: Actor, experiment: str, rules: Rules, shown: Rules | None = None) -> None:
    """Replace an experiment's rules, and give all its runs their pass marks.

    With `shown`, the rules that the person started from, raises `RulesChanged` if they have been changed since.
    """
    ready = _summaries([experiment], checked(rules).pass_marks)
    with acting(actor, "experiment.rules", experiment):
        if shown is not None and rules_of(experiment) not in (shown, rules):
            raise RulesChanged("Someone else changed these rules while you were editing them.")
        _give_marks(_runs_of(experiment), rules.pass_marks, ready)
        stored.save(experiment, rules)


def save_pass_marks(actor: Actor, shown: Sequence[Run], marks: Mapping[str, float]) -> None:
    """Make these the pass marks of the runs' experiments, and of every run in them. Other rules stay."""
    checked(Rules(dict(marks)))
    if unknown := marks.keys() - (names := [scorer.name for scorer in checks_of(shown)]):
        raise InputError(f"This run has no scorer named {min(unknown)}. It has: {', '.join(names)}.")
    experiments = _experiments(shown)
    ready, words = _summaries(experiments, marks), ", ".join(f"{name}={value:g}" for name, value in marks.items())
    with acting(actor, "experiment.pass_marks", f"{' and '.join(experiments)} to {words}"):
        if any(runs.get(run.id).spec.experiment != run.spec.experiment for run in shown):
            raise InputError("This run has just been moved to another experiment. Look again before saving.")
        for experiment in experiments:
            found = _runs_of(experiment)
            own = {scorer.name: marks[scorer.name] for scorer in checks_of(found) if scorer.name in marks}
            _give_marks(found, own, ready)
            stored.save(experiment, rules_of(experiment).overridden_by(Rules(own)))


def follow_move(run: Run) -> None:
    """Give a run that was just moved its new experiment's pass marks, and drop the rules of one that it left empty.

    Call it within the act of moving.
    """
    moved = runs.get(run.id)
    _give_marks([moved], rules_of(moved.spec.experiment).pass_marks, {})
    stored.drop_unused()


def _experiments(shown: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.spec.experiment for run in shown))


def _runs_of(experiment: str) -> list[Run]:
    if not (found := runs.listed(experiment)):
        raise InputError(f"No run belongs to an experiment named “{experiment}”.")
    return found


def _summaries(experiments: Sequence[str], marks: Mapping[str, float]) -> _Summaries:
    """Worked out before the store is locked, which would hold up every run that is going."""
    found = (run for experiment in experiments for run in _differing(runs.listed(experiment), marks))
    return {run.id: (run.edition, _summary(run, marks)) for run in found}


def _give_marks(found: Sequence[Run], marks: Mapping[str, float], ready: _Summaries) -> None:
    for listed in _differing(found, marks):
        run = score_tables.locked(listed)
        edition, summary = ready.get(run.id, ("", None))
        if edition != run.edition or summary is None:
            summary = _summary(run, marks)
        score_tables.save_thresholds(run, marks, run.summary and summary)


def _differing(found: Sequence[Run], marks: Mapping[str, float]) -> Iterator[Run]:
    for run in found:
        scorers = run.spec.scorers + (run.rescoring.scorers if run.rescoring else [])
        if at_marks(scorers, marks) != scorers:
            yield run


def _summary(run: Run, marks: Mapping[str, float]) -> Summary | None:
    """A run that has none yet gets its own when it stops."""
    if run.summary is None:
        return None
    return summarise(structs.replace(score_tables.load(run), scorers=at_marks(run.spec.scorers, marks)))
