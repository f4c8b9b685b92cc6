"""Deciding from Python: check, compare, and the assertion for a test."""

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from scoredeck.api import Data, PredictFn, RunResult, source_and_scorers, stored_run, waited_for
from scoredeck.json_forms import decision_json
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.rules import EVERY_SCORER, Rules
from scoring.core.settling import DEFAULT_MAX_TRIES
from scoring.core.spec import DEFAULT_EXPERIMENT, PYTHON_FUNCTION
from scoring.core.text import counted, printable, quoted
from scoring.services import checking, decisions, python_agents, settling
from scoring.services.decisions import Decision
from scoring.services.rules import checked, read_rules
from scoring.wording.settling import passes

File = str | os.PathLike[str]
_CAUSES_TOLD = 5


def check(
    data: Data,
    scorers: Iterable[Any] | None = None,
    experiment: str = DEFAULT_EXPERIMENT,
    version: str | None = None,
    predict_fn: PredictFn | None = None,
    *,
    agent: Any = None,
    against: Any = None,
    dataset: str | None = None,
    rules: File | None = None,
    max_tries: int = DEFAULT_MAX_TRIES,
    stop_early: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Run a new version against an old one, and settle what changed. Returns what `scoredeck check --json` prints.

    It takes what `evaluate` takes, and `compare`'s limits. `against` is a folder, a URL, "git:REF", a run, a baseline
    file, a function or an ADK agent.
    """
    limits = _limits(rules, {name: settings.pop(name) for name in Rules.__struct_fields__ if name in settings})
    location, answering = python_agents.chosen(predict_fn, agent, None)
    source, built = source_and_scorers(data, scorers, experiment, dataset)
    label, old = None if version is None else str(version), _old_version(against, location)
    choices = checking.Choices(
        built, experiment, label, location, old, limits, max_tries, stop_early, settings, answering
    )
    with source.checked() as cases:
        contest = checking.start(COMMAND_LINE, checking.plan(cases, choices), cases)
    settled = waited_for(partial(settling.carry_out, contest), *(lease.run for lease in contest.leases))
    for problem in filter(None, [settled.problem, *settled.publishing_problems]):
        warnings.warn(problem, stacklevel=2)
    return decision_json(Decision(settled.candidate, settled.baseline, limits), settled.tries)


def compare(
    baseline: RunResult | str | None, candidate: RunResult | str, *, rules: File | None = None, **limits: Any
) -> dict[str, Any]:
    """Decide between two stored runs, or on one alone. Returns what `scoredeck compare --json` prints.

    `limits` are min_pass_rate and max_drop, each a number or a dict by scorer, and max_cost, max_seconds,
    max_cost_rise and max_time_rise.
    """
    run, given = stored_run(candidate), _limits(rules, limits)
    decisions.refuse_unknown_scorers(given, run.spec.scorers)
    return decision_json(Decision(run, None if baseline is None else stored_run(baseline), given))


def assert_ships(result: Mapping[str, Any]) -> None:
    """Fail a test, naming the cases and the cause, unless the result of `check` or `compare` is Ship."""
    __tracebackhide__ = True
    if result["decision"] == "ship":
        return
    fallen = (
        f"{quoted(case['name'])}: {case['finding']}. It passed {passes(*case['candidate'].values())}, "
        f"against {passes(*case['baseline'].values())} before."
        for case in result["changed_cases"]
        if case["finding"] in ("broken", "unproven")
    )
    found = sorted((c for s in result["scorers"].values() for c in s.get("causes", ())), key=lambda c: -c["broken"])
    causes = dict.fromkeys(f"{counted(c['broken'], 'case')} {c['cause']}. {c['how'] or ''}".strip() for c in found)
    reasons = (check["message"] for check in result["checks"] if check["result"] != "passed")
    lines = [*reasons, *list(causes)[:_CAUSES_TOLD], *fallen, *result["outlook"]]
    raise AssertionError(printable("\n  ".join([result["headline"], *lines])))


def _limits(file: File | None, given: Mapping[str, Any]) -> Rules:
    by_scorer = {name: {EVERY_SCORER: value} for name, value in given.items() if name in ("min_pass_rate", "max_drop")}
    plain = {
        name: value if isinstance(value, Mapping) else by_scorer.get(name, value)
        for name, value in given.items()
        if value is not None
    }
    try:
        limits = msgspec.convert(plain, Rules)
    except ValueError as error:
        raise InputError(f"A limit is wrong. {error}.") from None
    return (read_rules(Path(file)) if file else Rules()).overridden_by(checked(limits))


def _old_version(against: Any, new_agent: str | None) -> checking.Old | None:
    if against is None:
        return None
    if isinstance(against, RunResult):
        return stored_run(against)
    if isinstance(against, str | os.PathLike):
        return checking.old_version(os.fspath(against), new_agent)
    function, agent = (against, None) if callable(against) else (None, against)
    _, answering = python_agents.chosen(function, agent, None)
    return checking.LiveAgent(PYTHON_FUNCTION, answering=answering)
