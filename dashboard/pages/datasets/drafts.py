"""A case as the fields of a form, and back. Whatever was not touched comes back exactly as it was."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid4

from msgspec import structs

from scoring.core.cases import MUST_PASS, Case, Setup, ToolCall, Turn, must_pass
from scoring.core.errors import InputError, within
from scoring.core.text import quoted
from scoring.services.editing import check_case

KINDS = {"text": "Text", "number": "Number", "flag": "Yes or no", "list": "List", "group": "Group", "null": "Nothing"}
CHECKS = {"unchecked": "Not checked", "none": "No calls expected", "listed": "These calls"}
APPROVALS = {"wait": "Leave it waiting", "approve": "Approve", "deny": "Deny"}
_APPROVES = {"wait": None, "approve": True, "deny": False}
_KIND_OF_TYPE = {str: "text", int: "number", float: "number", bool: "flag", list: "list", dict: "group"}


class Part:
    def __init__(self) -> None:
        # Names the part's widgets, so that they stay with it when a neighbour is removed.
        self.key = uuid4().hex
        self.unfolded = False


class Value(Part):
    """Any JSON value. Without a name it is new, or an item of a list."""

    def __init__(self, value: Any = "", name: str | None = None) -> None:
        super().__init__()
        self._stored_name = name
        self.name = name or ""
        self.kind = _KIND_OF_TYPE.get(type(value), "null")
        self.text = str(value) if self.kind in ("text", "number") else ""
        self.flag = value is not False
        self.items: list[Value] = []
        if isinstance(value, dict):
            self.items = [Value(item, key) for key, item in value.items()]
        elif isinstance(value, list):
            self.items = [Value(item) for item in value]

    def add(self) -> None:
        """Add an empty item, of the last one's kind in a list."""
        item = Value()
        if self.kind == "list" and self.items:
            item.kind = self.items[-1].kind
        self.items.append(item)

    def walk(self) -> Iterator[Value]:
        """Yield this value and all within it."""
        yield self
        for item in self.items:
            yield from item.walk()

    def read(self) -> Any:
        """Return the JSON value that the fields now hold."""
        match self.kind:
            case "number":
                return _number(self.text)
            case "list":
                return [item.read() for item in self.items]
            case "group":
                return self._entries()
        return {"text": self.text, "flag": self.flag}.get(self.kind)

    def _entries(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for item in self.items:
            name = item.name if item.name == item._stored_name else item.name.strip()
            if not name and item._stored_name != "":
                if item.kind == "text" and not item.text:
                    continue
                raise InputError("A value has no name. Give it one, or remove it.")
            if name in entries:
                raise InputError(f"The name {quoted(name)} is there twice. Remove one of them.")
            with within(quoted(name)):
                entries[name] = item.read()
        return entries


class CallDraft(Part):
    def __init__(self, call: ToolCall | None = None) -> None:
        super().__init__()
        self._stored = call or ToolCall("")
        self.name = self._stored.name
        self.arguments = Value(self._stored.args)

    def read(self) -> ToolCall:
        """Return the call that the fields now hold."""
        name = self.name if self.name == self._stored.name else self.name.strip()
        if not name:
            raise InputError("Fill in the tool's name, or remove the call.")
        args = self.arguments.read()
        captured = self._stored.args_captured or args != self._stored.args
        return structs.replace(self._stored, name=name, args=args, args_captured=captured)


class TurnDraft(Part):
    def __init__(self, turn: Turn | None = None) -> None:
        super().__init__()
        self._stored = stored = turn or Turn("")
        self.is_new = turn is None
        self.input = Value(stored.input)
        # A question inside a message is edited in place. Any other input is edited value by value.
        asked = stored.question
        holders = [value for value in self.input.walk() if value.kind == "text" and value.text == asked]
        self.question = holders[0] if len(holders) == 1 else None
        self.answer = stored.expected_response or ""
        self.context = stored.context or ""
        self.extra = Value(stored.extra)
        calls = stored.expected_tool_calls
        self.check = "unchecked" if calls is None else "listed" if calls else "none"
        self.calls = [CallDraft(call) for call in calls or ()] or [CallDraft()]

    def read(self) -> Turn:
        """Return the turn that the fields now hold."""
        stored = self._stored
        if self.question and not self.question.text.strip() and (self.is_new or self.question.text != stored.question):
            raise InputError("Fill in the question.")
        calls = []
        for number, call in enumerate(self.calls if self.check == "listed" else (), 1):
            with within(f"call {number}"):
                calls.append(call.read())
        return structs.replace(
            stored,
            input=self.input.read(),
            expected_response=_optional(self.answer, stored.expected_response),
            expected_tool_calls=None if self.check == "unchecked" else calls,
            context=_optional(self.context, stored.context),
            extra=self.extra.read(),
        )


class SetupDraft(Part):
    def __init__(self, setup: Setup | None) -> None:
        super().__init__()
        self.stored = setup or Setup()
        self.user_id = self.stored.user_id
        self.approval = next(choice for choice, approve in _APPROVES.items() if approve is self.stored.approve)
        self.keeps_events = True

    def read(self) -> Setup | None:
        """Return the setup that the fields now hold."""
        events = self.stored.events if self.keeps_events else []
        setup = structs.replace(self.stored, events=events, approve=_APPROVES[self.approval])
        if self.user_id != setup.user_id:
            setup.user_id, setup.user_recorded = self.user_id.strip(), False
        return setup.or_none()


class CaseDraft(Part):
    def __init__(self, case: Case | None = None) -> None:
        super().__init__()
        self.stored = case
        self.id = ""
        self.turns = [TurnDraft(turn) for turn in case.turns] if case else [TurnDraft()]
        tags = case.tags if case else {}
        # The tags that the checkbox stands for, which a sheet may have spelt in its own way.
        self._marks = {name: value for name, value in tags.items() if must_pass({name: "true"})}
        self.must_pass = must_pass(tags)
        self.tags = Value({name: value for name, value in tags.items() if name not in self._marks})
        self.state = Value(case.state if case else {})
        self.setup = SetupDraft(case.setup if case else None)

    def read(self) -> Case:
        """Return the case that the fields now hold, or raise InputError."""
        turns = []
        for number, turn in enumerate(self.turns, 1):
            with within(f"Turn {number}" if len(self.turns) > 1 else "This case"):
                turns.append(turn.read())
        with within("Tags"):
            earlier = self.stored.tags if self.stored else {}
            tags = {n: v if v == earlier.get(n) else v.strip() or "yes" for n, v in self.tags.read().items()}
        if self.must_pass == must_pass(earlier):
            tags = self._marks | tags
            tags = {name: tags[name] for name in (*earlier, *tags) if name in tags}
        elif self.must_pass:
            tags[MUST_PASS] = "true"
        with within("Starting state"):
            state = self.state.read()
        case = Case(self.stored.id if self.stored else self.id.strip(), turns, tags, state, self.setup.read())
        check_case(case)
        return case


def _optional(text: str, stored: str | None) -> str | None:
    return stored if text == (stored or "") else text if text.strip() else None


def _number(text: str) -> int | float:
    with suppress(ValueError):
        if re.fullmatch(r"\s*[-+]?\d+\s*", text):
            return int(text)
        if math.isfinite(float(text)):
            return float(text)
    raise InputError(f"{quoted(text)} is not a number. Write one such as 1200 or 1.5, or make it text.")
