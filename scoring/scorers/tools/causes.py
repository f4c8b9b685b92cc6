"""What a tool diff says went wrong, in phrases that complete "41 cases …"."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from scoring.core.cases import ToolCall
from scoring.core.steps import reports_error
from scoring.core.text import backticked, shorten
from scoring.scorers.tools.alignment import AlignedCall

_CAUSES_EXPLAINED = 3
_CALLS_IN_A_LOOP = 3


def tool_causes(steps: Sequence[AlignedCall]) -> list[str]:
    """List each cause once: expected calls that went wrong, how the agent gave up, then calls not expected."""
    calls = [step.actual for step in steps if step.actual]
    if not calls:
        return ["made no tool calls"] if any(step.fails for step in steps) else []
    called, wanted = {call.name for call in calls}, {step.expected.name for step in steps if step.expected}
    extras = [step for step in steps if step.kind == "extra"]
    unexpected_tools = {step.actual.name: step for step in extras if step.actual and step.actual.name not in wanted}
    causes: list[str] = []
    replacements = set()
    for step in steps:
        if not step.fails or step.expected is None:
            continue
        tool = backticked(step.expected.name)
        if step.kind == "out_of_order":
            causes.append(f"called {tool} out of order")
        elif step.kind == "waiting":
            causes.append(f"left {tool} waiting for approval")
        elif step.actual:
            causes += (f"called {tool} {_fault(step.expected, step.actual, name)}" for name in step.arguments)
        elif step.expected.name in called:
            causes.append(f"called {tool} too few times")
        elif other := next((name for name, extra in unexpected_tools.items() if _replaces(extra, step.expected)), None):
            replacements.add(other)
            causes.append(f"called {backticked(other)} instead of {tool}")
        else:
            causes.append(f"never called {tool}")
    if steps[-1].kind == "missing":
        causes += _endings(calls)
    for step in extras:
        if step.fails and step.actual and step.actual.name not in replacements:
            how = "too many times" if step.actual.name in wanted else "when it was not expected"
            causes.append(f"called {backticked(step.actual.name)} {how}")
    return list(dict.fromkeys(causes))


def tool_explanation(steps: Sequence[AlignedCall], causes: Sequence[str]) -> str:
    """Tell the first causes, and the first wrong value or else the call at which the agent stopped."""
    told = "; ".join(causes[:_CAUSES_EXPLAINED])
    more = f"; and {len(causes) - _CAUSES_EXPLAINED} more" if len(causes) > _CAUSES_EXPLAINED else ""
    return f"{told[0].upper()}{told[1:]}{more}.{_example(steps)}"


def _example(steps: Sequence[AlignedCall]) -> str:
    for step in steps:
        for name in step.arguments:
            if step.expected and step.actual and name in step.expected.args and name in step.actual.args:
                path, wanted, given = _first_difference(name, step.expected.args[name], step.actual.args[name])
                return f" {backticked(path)} was {_shown(given)}, not {_shown(wanted)}."
    if any(step.kind == "waiting" for step in steps):
        return " A call that waits has not run. Say in the case whether to approve it."
    last = next((step.actual for step in reversed(steps) if step.actual), None)
    return f" Its last call was to {backticked(last.name)}." if last and steps[-1].kind == "missing" else ""


def _shown(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False, default=str), 50)


def _fault(expected: ToolCall, actual: ToolCall, name: str) -> str:
    if name not in actual.args:
        return f"without {backticked(name)}"
    if name not in expected.args:
        return f"with an extra {backticked(name)}"
    path, wanted, given = _first_difference(name, expected.args[name], actual.args[name])
    if isinstance(wanted, str) and isinstance(given, str):
        if wanted.casefold().split() == given.casefold().split():
            return f"with other capitals or spacing in {backticked(path)}"
    elif str(wanted).lower() == str(given).lower():
        return f"with the right {backticked(path)} in the wrong type"
    return f"with a different {backticked(path)}"


def _first_difference(path: str, wanted: Any, given: Any) -> tuple[str, Any, Any]:
    """Goes into values of one shape. A list's positions stay out of the path, so that like faults group together."""
    inner: list[tuple[str, Any, Any]] = []
    if isinstance(wanted, dict) and isinstance(given, dict) and wanted.keys() == given.keys():
        inner = [(f"{path}.{key}", wanted[key], given[key]) for key in wanted]
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        inner = [(path, *pair) for pair in zip(wanted, given, strict=True)]
    return next((_first_difference(*item) for item in inner if item[1] != item[2]), (path, wanted, given))


def _replaces(extra: AlignedCall, missing: ToolCall) -> bool:
    """Whether it got the missing call's arguments. Where extra calls are allowed, one shared id marks a look-up."""
    given = extra.actual.args if extra.actual else {}
    if not missing.args:
        return extra.fails and not given
    shares_all = all(name in given and given[name] == value for name, value in missing.args.items())
    return shares_all and (extra.fails or len(missing.args) > 1)


def _endings(calls: Sequence[ToolCall]) -> Iterator[str]:
    """Why the agent may have stopped with calls still to make."""
    last = calls[-1]
    tool = backticked(last.name)
    if sum(call.name == last.name and call.args == last.args for call in calls) >= _CALLS_IN_A_LOOP:
        yield f"got stuck repeating one call to {tool}"
    if reports_error(last.result):
        yield f"stopped after an error from {tool}"
    elif last.result in ([], "[]", {"result": []}):
        yield f"stopped after {tool} found nothing"
