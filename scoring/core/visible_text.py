"""The text of a case and of an outcome that a person can read on its page, which is what a search looks in."""

from collections.abc import Iterator
from typing import Any

from scoring.core.cases import Case
from scoring.core.identity import given_id
from scoring.core.outcomes import Outcome
from scoring.core.steps import MODEL
from scoring.core.text import readable


def of_case(case: Case) -> Iterator[str]:
    """Yield a case's texts, those that are searched for most often first."""
    for turn in case.turns:
        yield f"{turn.question}\n{turn.expected_response or ''}\n{turn.context or ''}"
        for call in turn.expected_tool_calls or ():
            yield call.name
            yield from _within(call.args)
        yield from _within(turn.extra)
    yield from _within(case.tags)
    yield from _within(case.state)
    if case.setup:
        yield case.setup.user_id
        for event in case.setup.events:
            if isinstance(content := event.get("content"), dict):
                yield readable({"role": "user"} | content)
    yield given_id(case)


def of_outcome(outcome: Outcome) -> Iterator[str]:
    """Yield the texts of what an agent did, its answers first."""
    for turn in outcome.root.steps:
        yield readable(turn.output)
    if outcome.failure:
        yield outcome.failure.message
    for turn in outcome.root.steps:
        for outer in turn.steps:
            for step in outer.walk():
                yield (step.model or step.name) if step.kind is MODEL else step.name
                for value in (step.input, step.output, step.state_change, step.error and step.error.message):
                    if value is not None:
                        yield from _within(value)


def _within(value: Any) -> Iterator[str]:
    """The names of a tool's arguments, of tags and the like are shown beside their values."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield name
            yield from _within(item)
    elif isinstance(value, list):
        for item in value:
            yield from _within(item)
    else:
        yield "null" if value is None else str(value)
