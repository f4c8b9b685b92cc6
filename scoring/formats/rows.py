"""A record in MLflow's shape as a Row, and back."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError, placed, within
from scoring.core.outcomes import AgentProfile, Outcome, Reply, Row, outcome_of, reply_in, turn_of
from scoring.core.steps import AgentFailure, Step
from scoring.core.text import quoted, readable
from scoring.formats.setups import SETUP_FIELDS, read_setup, setup_fields
from scoring.formats.steps import read_step, step_fields
from scoring.formats.tables.columns import Layout, assign_roles
from scoring.formats.tool_calls import read_tool_calls, to_tool_calls, tool_call_fields
from scoring.formats.values import as_label, as_list, as_name, as_object, plain_fields, unpacked
lazy from scoring.formats.traces.from_spans import read_trace

__all__ = ["PLAIN_FIELDS", "as_id", "json_row", "mlflow_fields", "to_record", "to_row", "to_tool_calls", "with_steps"]

# A record with only these fields needs no mapping of columns.
PLAIN_FIELDS = frozenset({"id", "inputs", "outputs", "expectations", "tags", "actual_tool_calls", "trace", "turns"})
_EXPECTATIONS = ("expected_response", "expected_tool_calls", "context", "actual_tool_calls")
# MLflow's scorers accept these for expected_response. They also stay among the extras, for custom scorers.
_REFERENCES = ("reference", "expected_output")
_MEASURES = frozenset({"latency_seconds", "input_tokens", "output_tokens", "agent_model", "agent_profiles"})
_LARGEST_MEASURE = 2**31 - 1
_NOT_MEASURED = ("", "-", "na", "n/a", "nan", "none", "null")
# What a column of agent errors holds where there was none.
_NO_ERROR = (*_NOT_MEASURED, "false", "no", "0", "0.0")
# "1,5" is one and a half, but "1,500" could be two things and is refused.
_DECIMAL_COMMA = re.compile(r",(?!\d{3}\Z)")


def to_row(record: Mapping[str, Any], place: str) -> Row:
    """Read one record, which may hold any Python values."""
    try:
        if not isinstance(record, Mapping):
            raise InputError(f"A row must be an object with inputs, not {quoted(record)}.")
        trace = record.get("trace")
        # pandas marks a missing trace with NaN or NA.
        if isinstance(trace, float) or type(trace).__name__ == "NAType":
            trace = None
        if trace is not None:
            record = {key: value for key, value in record.items() if key not in ("trace", "spans", "assessments")}
        fields = plain_fields(record)
        if trace is not None:
            fields["trace"] = trace
        fields = _with_standard_names(fields)
    except InputError as error:
        raise placed(error, place) from None
    return json_row(fields, place)


def _with_standard_names(fields: dict[str, Any]) -> dict[str, Any]:
    return fields if fields.keys() <= PLAIN_FIELDS else _layout(tuple(fields)).record(fields)


@lru_cache(maxsize=64)
def _layout(names: tuple[str, ...]) -> Layout:
    return Layout(assign_roles(names, {}))


def json_row(record: dict[str, Any], place: str) -> Row:
    """Read a record as `to_row` does, if its values are plain JSON and its fields have their standard names."""
    try:
        if record.get("turns") is None:
            turn, reply, traced = _exchange(record)
            turns, replies = [turn], [] if reply is None else [reply]
        else:
            (turns, replies), traced = _conversation(record), None
        case = Case(
            as_id(record.get("id")),
            turns,
            _tags(record),
            as_object(record.get("state"), "state"),
        )
        row = Row(case, _outcome(record, replies, traced), place)
        if not SETUP_FIELDS.isdisjoint(record):
            case.setup = read_setup(record, recorded=row.outcome is not None)
            if row.outcome:
                _note_who_asked(record, turns)
    except InputError as error:
        raise placed(error, place) from None
    return with_steps(row, record.get("agent_steps"))


def _note_who_asked(record: dict[str, Any], turns: list[Turn]) -> None:
    """The user who got a recorded answer is also there for custom scorers, under the column's own name."""
    if (user := record.get("user_id")) is not None:
        for turn in turns:
            turn.extra.setdefault(record.get("user_column", "user_id"), user)


def _conversation(record: dict[str, Any]) -> tuple[list[Turn], list[Step]]:
    if record.get("inputs") is not None:
        raise InputError("There are both inputs and turns. Keep one of them.")
    shared = as_object(record.get("expectations"), "expectations")
    if misplaced := [key for key in ("outputs", *_EXPECTATIONS) if key != "context" and (record | shared).get(key)]:
        raise InputError(f"{misplaced[0]} stands beside turns. Move it into the turn that it belongs to.")
    turns: list[Turn] = []
    replies: list[Step] = []
    for number, item in enumerate(as_list(record["turns"], "turns"), 1):
        with within(f"turn {number}"):
            fields = _with_standard_names(as_object(item, "A turn"))
            if shared or "context" in record:
                own = as_object(fields.get("expectations"), "expectations")
                fields = {"context": record.get("context")} | fields | {"expectations": shared | own}
            turn, reply, _ = _exchange(fields)
            if not SETUP_FIELDS.isdisjoint(fields):
                if stray := sorted(SETUP_FIELDS.intersection(fields) - ({"user_id"} if reply else set())):
                    raise InputError(f"{stray[0]} holds for the whole conversation. Move it beside turns.")
                _note_who_asked(fields, [turn])
        if reply is not None:
            replies += [*(Step() for _ in range(len(turns) - len(replies))), reply]
        turns.append(turn)
    if not turns:
        raise InputError("turns is empty. A conversation needs at least one.")
    return turns, replies


def _exchange(record: dict[str, Any]) -> tuple[Turn, Step | None, Outcome | None]:
    """One turn, its recorded steps, and what its trace says."""
    get = record.get
    extra = dict(as_object(get("expectations"), "expectations"))
    response, expected, context, actual = [
        get(key) if (value := extra.pop(key, None)) is None else value for key in _EXPECTATIONS
    ]
    if response is None and extra:
        response = next((extra[key] for key in _REFERENCES if extra.get(key) is not None), None)
    question, output, retrieved, transfers = (
        get("inputs"),
        get("outputs"),
        get("retrieved_context"),
        get("agent_transfers"),
    )

    reply = traced = None
    if get("trace") not in (None, ""):
        with within("trace"):
            traced_question, traced = read_trace(record["trace"])
        question = traced_question if question in (None, {}) else question
        reply = traced.root.steps[0]
    if question is None:
        raise InputError("The question (inputs) is missing. Fill it in, or delete the row.")

    if actual not in (None, "") or retrieved or transfers:
        # Columns replace what a trace beside them says.
        listed = reply_in(reply) if reply else Reply()
        if actual not in (None, ""):
            listed.tool_calls = read_tool_calls(actual, "actual_tool_calls")
        if retrieved:
            listed.retrieved = _passages(retrieved)
        if transfers:
            listed.transfers = [readable(name) for name in as_list(transfers, "agent_transfers")]
        reply = turn_of(listed)
        if traced:
            # The steps that go take their tokens with them.
            cached = sum(step.cached_tokens or 0 for step in traced.root.walk()) or None
            totals = msgspec.structs.asdict(traced.effort)
            traced.root = msgspec.structs.replace(traced.root, source="", cached_tokens=cached, **totals)
    if output is not None:
        reply = reply or Step()
        reply.output = output
    turn = Turn(
        question,
        None if response is None else _reference(response),
        None if expected in (None, "") else read_tool_calls(expected, "expected_tool_calls"),
        None if context is None else _passages(context),
        extra,
    )
    return turn, reply, traced


def _reference(value: Any) -> str | None:
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    return readable(value) or None


def _passages(value: Any) -> str | None:
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(_passages, value))) or None
    match value:
        case {"page_content": str(text)} | {"content": str(text), "doc_uri": _}:
            return text or None
    return readable(value) or None


def _outcome(record: dict[str, Any], replies: list[Step], traced: Outcome | None) -> Outcome | None:
    error = _agent_error(record.get("agent_error"))
    if not (replies or error or traced):
        return None
    outcome = traced or Outcome()
    whole = outcome.root
    whole.steps = replies
    if error:
        timed_out = readable(record.get("agent_timed_out")).lower() in ("true", "yes", "1")
        whole.error = AgentFailure("timeout" if timed_out else "crash", error)
    if _MEASURES.isdisjoint(record):
        return outcome
    if (seconds := _measure(record, "latency_seconds")) is not None:
        whole.seconds = seconds
    for field in ("input_tokens", "output_tokens"):
        if (tokens := _measure(record, field)) is not None:
            # "2.000" is two thousand in much of Europe.
            if not tokens.is_integer() or str(record[field]).endswith(".000"):
                raise InputError(f"{field} must be a whole number such as 1200, not {quoted(record[field])}.")
            # The column replaces what a trace's steps say.
            for step in whole.walk() if traced else ():
                setattr(step, field, None)
            setattr(whole, field, int(tokens))
    if model := record.get("agent_model"):
        for step in whole.walk():
            step.model = None
        whole.model = as_name(model, "agent_model")
    if profiles := as_list(record.get("agent_profiles"), "agent_profiles"):
        outcome.agents = [_profile(as_object(profile, "agent_profiles")) for profile in profiles]
    return outcome


def with_steps(row: Row, exported: Any) -> Row:
    """Give a row the steps that were exported with it, unless someone has since edited what they led to."""
    if exported and row.outcome:
        with within(row.place):
            detailed = Outcome(read_step(as_object(exported, "agent_steps")), row.outcome.agents)
        if _without_details(detailed) == row.outcome.root:
            row.outcome = detailed
    return row


def _without_details(outcome: Outcome) -> Step:
    return outcome_of(outcome.replies, outcome.failure, **msgspec.structs.asdict(outcome.effort)).root


def _agent_error(value: Any) -> str:
    text = readable(value) if value else ""
    return "" if text.strip().lower() in _NO_ERROR else text


def _profile(fields: dict[str, Any]) -> AgentProfile:
    try:
        return msgspec.convert(
            [fields.get("name"), fields.get("instructions", ""), fields.get("tools", []), fields.get("makeup")],
            AgentProfile,
        )
    except msgspec.ValidationError:
        raise InputError("Each of agent_profiles needs a name, instructions as text, and a list of tools.") from None


def _profile_fields(agent: AgentProfile) -> dict[str, Any]:
    makeup = {"makeup": msgspec.to_builtins(agent.makeup)} if agent.makeup else {}
    return {"name": agent.name, "instructions": agent.instructions, "tools": agent.tools, **makeup}


def _measure(record: dict[str, Any], field: str) -> float | None:
    value = record.get(field)
    text = readable(value).strip().lower()
    if text in _NOT_MEASURED:
        return None
    try:
        amount = float(_DECIMAL_COMMA.sub(".", text))
    except ValueError:
        amount = math.nan
    if not 0 <= amount <= _LARGEST_MEASURE:
        raise InputError(f"{field} must be a number such as 12 or 1.5, not {quoted(value)}.")
    return amount


def _tags(record: dict[str, Any]) -> dict[str, str]:
    tags = record.get("tags")
    if not isinstance(tags, dict):
        tags = {} if tags is None else _listed_tags(tags)
    if "tag_columns" in record:
        tags = tags | record["tag_columns"]
    return {as_name(key, "A tag's name"): as_label(value, "tags") for key, value in tags.items() if value is not None}


def _listed_tags(value: Any) -> dict[str, Any]:
    """Tags written as JSON, as "topic=billing, urgent", or as a list of such labels."""
    with within("tags"):
        value = unpacked(value)
    if isinstance(value, dict):
        return value
    labels = value if isinstance(value, list) else re.split(r"[,;\n]", readable(value))
    pairs = (readable(label).partition("=") for label in labels)
    return {name.strip(): text.strip() or "yes" for name, _, text in pairs if name.strip()}


def as_id(value: Any) -> str:
    """Read a value as a case's id, which is empty for None."""
    return "" if value is None else as_name(value, "id")


def mlflow_fields(turn: Turn, reply: Reply | None) -> dict[str, Any]:
    """Write one turn as the arguments of an MLflow scorer."""
    expectations = dict(turn.extra)
    if turn.expected_response is not None:
        expectations["expected_response"] = turn.expected_response
    if turn.expected_tool_calls is not None:
        expectations["expected_tool_calls"] = [tool_call_fields(call) for call in turn.expected_tool_calls]
    if turn.context is not None:
        expectations["context"] = turn.context
    if reply is not None:
        expectations["actual_tool_calls"] = [tool_call_fields(call) for call in reply.tool_calls]
    return {"inputs": turn.input, "outputs": None if reply is None else reply.output, "expectations": expectations}


def to_record(row: Row) -> dict[str, Any]:
    """Write a row as the record that `to_row` reads back."""
    case, outcome = row.case, row.outcome or Outcome()
    replies, effort = iter(outcome.replies), outcome.effort
    turns = [_turn_record(turn, next(replies, None)) for turn in outcome.turns or case.turns]
    record = {
        "id": case.id or None,
        **(turns[0] if len(turns) == 1 else {"turns": turns}),
        "tags": case.tags or None,
        "state": case.state or None,
        **(setup_fields(case.setup, recorded=row.outcome is not None) if case.setup else {}),
        "latency_seconds": effort.seconds,
        "input_tokens": effort.input_tokens,
        "output_tokens": effort.output_tokens,
        "agent_model": effort.model,
        "agent_profiles": list(map(_profile_fields, outcome.agents)) or None,
        "agent_steps": None if _without_details(outcome) == outcome.root else step_fields(outcome.root),
    }
    if outcome.failure:
        record["agent_error"] = _agent_error(outcome.failure.message) or "The agent failed."
        record["agent_timed_out"] = outcome.failure.kind == "timeout" or None
    return {field: value for field, value in record.items() if value is not None}


def _turn_record(turn: Turn, reply: Reply | None) -> dict[str, Any]:
    record = mlflow_fields(turn, reply)
    record["expectations"] = record["expectations"] or None
    if reply is not None:
        record |= {"retrieved_context": reply.retrieved, "agent_transfers": reply.transfers or None}
    return {field: value for field, value in record.items() if value is not None}
