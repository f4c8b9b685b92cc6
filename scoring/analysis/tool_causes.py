"""What a tool diff says went wrong, in phrases that complete "41 cases …"."""

from collections.abc import Iterator, Sequence

from scoring.analysis.tool_diff import Step
from scoring.cases import ToolCall
from scoring.text import backticked


def tool_causes(steps: Sequence[Step]) -> list[str]:
    """Each cause once: first the expected calls that went wrong, then the calls that were not expected."""
    called = {step.actual.name for step in steps if step.actual}
    wanted = {step.expected.name for step in steps if step.expected}
    if not called:
        return ["made no tool calls"] if any(step.fails for step in steps) else []
    strangers = {step.actual.name: step.actual for step in steps if step.kind == "extra" and step.actual}
    strangers = {name: call for name, call in strangers.items() if name not in wanted}
    causes: list[str] = []
    replacements = set()
    for step in steps:
        if not step.fails or step.expected is None:
            continue
        tool = backticked(step.expected.name)
        if step.kind == "out_of_order":
            causes.append(f"called {tool} out of order")
        elif step.actual:
            causes += _argument_causes(step.expected, step.actual, step.arguments)
        elif step.expected.name in called:
            causes.append(f"called {tool} too few times")
        elif other := _replacement(step.expected, list(strangers.values())):
            replacements.add(other)
            causes.append(f"called {backticked(other)} instead of {tool}")
        else:
            causes.append(f"never called {tool}")
    for step in steps:
        if step.fails and step.expected is None and step.actual and step.actual.name not in replacements:
            how = "too many times" if step.actual.name in wanted else "when it was not expected"
            causes.append(f"called {backticked(step.actual.name)} {how}")
    return list(dict.fromkeys(causes))


def _argument_causes(expected: ToolCall, actual: ToolCall, names: Sequence[str]) -> Iterator[str]:
    for name in names:
        how = "without" if name not in actual.args else "with a different" if name in expected.args else "with an extra"
        yield f"called {backticked(expected.name)} {how} {backticked(name)}"


def _replacement(missing: ToolCall, strangers: Sequence[ToolCall]) -> str | None:
    """Another tool that was given the missing call's arguments. A look-up on the way to it is no replacement."""
    for call in strangers:
        if all(name in call.args and call.args[name] == value for name, value in missing.args.items()) and (
            missing.args or not call.args
        ):
            return call.name
    return None
