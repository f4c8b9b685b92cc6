"""Checking a new version against an old one in one go: finding the old one, and setting up the contest."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs, to_builtins

from scoring.agents.in_process import InProcess
from scoring.agents.locations import ENTRY_FILES, agent_labels, at_commit, is_url, locate
from scoring.analysis.comparison import pair_cases
from scoring.analysis.stopping import LARGEST_PLAYED_WHOLE
from scoring.core.actors import Actor
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.rules import Rules, at_marks
from scoring.core.runs import Run
from scoring.core.spec import PYTHON_FUNCTION, RunSpec
from scoring.core.text import LONGEST_NAME
from scoring.runner.contest import Contest
from scoring.scorers.base import Scorer
from scoring.services import baseline_files, decisions, planning, running, settling
from scoring.services.baseline_files import BaselineFile
from scoring.services.sources import Cases
from scoring.store import contents, leases, runs
from scoring.store.database import writing
from scoring.wording import sentences
from scoring.wording import settling as words
from scoring.wording.figures import short_name

_GIT = "git:"


class LiveAgent(Struct):
    """A version that is played. `answering` is the object, if it is one of this process."""

    location: str
    name: str = ""
    answering: InProcess | None = None


Old = LiveAgent | Run | BaselineFile


class Choices(Struct):
    """What a person chose for a check. `settings` are RunSpec's."""

    scorers: Sequence[Scorer]
    experiment: str
    version: str | None
    agent: str | None
    old: Old | None
    limits: Rules
    max_tries: int
    stop_early: bool
    settings: dict[str, Any]
    # The new version, if it is an object of this process.
    answering: InProcess | None = None


class Planned(Struct):
    """A check that is ready to start. Planning it stores nothing."""

    choices: Choices
    new: RunSpec
    # A run to be played, or tries that exist.
    old: RunSpec | Run | BaselineFile | None
    # What would give the old version's fresh tries.
    old_agent: str | None
    stops_early: bool
    told: list[str]


def old_version(against: str, new_agent: str | None) -> Old:
    """Find what OLD names: `git:REF`, a URL, an agent's folder, a baseline file or a run."""
    path = Path(against).expanduser()
    if against.startswith(_GIT):
        ref = against.removeprefix(_GIT)
        return LiveAgent(at_commit(new_agent or PYTHON_FUNCTION, ref), short_name(ref, 24))
    if is_url(against) or path.is_dir() or path.name in ENTRY_FILES:
        return LiveAgent(locate(against))
    if path.exists():
        return baseline_files.read(path)
    try:
        return runs.named(against)
    except InputError:
        raise InputError(
            f"There is no old version at “{against}”. Name an agent's folder or URL, git:BRANCH, a baseline file, "
            "or a run by its id or as EXPERIMENT/VERSION."
        ) from None


def plan(cases: Cases, choices: Choices) -> Planned:
    """Check what a person chose, refusing an old version that could not be compared."""
    old, agent, most = choices.old, choices.agent, settling.checked_tries(choices.max_tries)

    def spec(version: str | None, location: str | None) -> RunSpec:
        planned = planning.plan(cases, choices.scorers, choices.experiment, version, agent=location, **choices.settings)
        return structs.replace(planned, scorers=at_marks(planned.scorers, choices.limits.pass_marks))

    old_name, new_name = _names(old, agent) if isinstance(old, LiveAgent) else ("", None)
    new = spec(choices.version or new_name, agent)
    decisions.refuse_unknown_scorers(choices.limits, new.scorers)
    old_agent, obstacle = None, words.FROM_FILE
    if isinstance(old, LiveAgent):
        old_agent = old.location
    elif isinstance(old, BaselineFile):
        baseline_files.refuse_unless_it_fits(old, cases, new.scorers)
    elif old:
        _refuse_unless_comparable(old, cases, new)
        old_agent, obstacle = settling.playable_against(old, agent) if agent and most else (None, "")
    count, is_live = cases.facts.cases, bool(old and agent)
    early = choices.stop_early and is_live and count > LARGEST_PLAYED_WHOLE
    told = [words.cannot_run("The old version", obstacle, uses_stored=True)] * bool(is_live and most and not old_agent)
    if playing := bool(agent) + isinstance(old, LiveAgent):
        told.append(
            words.check_forecast(count, new.repeats, playing, most, is_live * (1 + bool(old_agent)), early=early)
        )
    return Planned(
        choices, new, spec(old_name, old_agent) if isinstance(old, LiveAgent) else old, old_agent, early, told
    )


def start(actor: Actor, planned: Planned, cases: Cases) -> Contest:
    """Store a check's runs. Hand the contest to `settling.carry_out`."""
    dataset, token, old, choices = running.stored(actor, cases), leases.new_token(), planned.old, planned.choices
    if isinstance(old, BaselineFile):
        old = baseline_files.store(actor, old, dataset, planned.new.experiment)
    # One transaction, so that a failure leaves no half of it waiting.
    with writing(alone=True):
        held = []
        if isinstance(old, RunSpec):
            held.append(running.start(actor, old, dataset, token))
            old = held[0].run
        limits = to_builtins(structs.replace(choices.limits, pass_marks={}))
        spec = structs.replace(planned.new, against=old.id if old else "", limits=limits)
        held.append(running.start(actor, spec, dataset, token))
        new = held[-1].run
        if old:
            held += settling.fresh_leases(old, new, (planned.old_agent, new.spec.agent), choices.max_tries, token)
    contest = settling.contest_of(old, new, held, new.spec.budget, choices.limits)
    contest.may_stop_early = planned.stops_early
    contest.new.scorers, contest.new.predict_fn = choices.scorers, choices.answering
    if contest.old:
        contest.old.scorers = choices.scorers
        contest.old.predict_fn = choices.old.answering if isinstance(choices.old, LiveAgent) else None
    return contest


def _names(old: LiveAgent, agent: str | None) -> tuple[str, str | None]:
    """Two folders of one repository have one commit, so they go by their own names."""
    if old.name:
        return old.name, None
    if PYTHON_FUNCTION in (old.location, agent) or agent in (None, old.location):
        return "old", "new"
    labels = agent_labels([old.location, agent or ""])
    return short_name(labels[old.location], LONGEST_NAME), short_name(labels[agent or ""], LONGEST_NAME)


def _refuse_unless_comparable(old: Run, cases: Cases, new: RunSpec) -> None:
    index = contents.case_index(cases) if isinstance(cases, Dataset) else cases.manifest.index
    if not len(pair_cases(contents.case_index(old.dataset), index).baseline):
        raise InputError(f"{old.label} was run on other cases: it shares none with {cases.name}.")
    theirs = {scorer.name: scorer for scorer in old.spec.scorers}
    for scorer in new.scorers:
        if not (own := theirs.get(scorer.name)) or not own.measures_like(scorer):
            how = (
                f"has other settings for {own.name} ({sentences.option_changes(own, scorer)})"
                if own
                else f"was not scored with {scorer.name}"
            )
            raise InputError(f"{old.label} {how}. `scoredeck rescore {old.id} --scorer …` scores its stored answers.")
