"""What each column of a table means, and a table's row as a record in MLflow's shape."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from scoring.core.errors import InputError
from scoring.core.text import quoted
from scoring.formats.values import as_object, is_bracketed


class _Role(NamedTuple):
    words: str
    # The column names that have this role unless the user says otherwise.
    names: str


_ROLES = {
    "input": _Role(
        "Question",
        "inputs input question query prompt user_input request user_query user_message "
        "user_question customer_question customer_message",
    ),
    "expected_response": _Role(
        "Expected answer",
        "expected_response expected_answer expected_output expected reference reference_answer ground_truth "
        "ground_truths ground_truth_answer correct_answer golden_answer ideal_answer target targets",
    ),
    "output": _Role(
        "Agent's answer",
        "outputs output response actual_response actual_answer actual_output agent_answer agent_response "
        "generated_answer prediction predictions agent_reply bot_answer bot_reply bot_response",
    ),
    "expected_tool_calls": _Role(
        "Expected tool calls",
        "expected_tool_calls reference_trajectory reference_tool_calls expected_tool_use expected_trajectory "
        "expected_tools",
    ),
    "actual_tool_calls": _Role(
        "Agent's tool calls", "actual_tool_calls predicted_trajectory tool_calls actual_tool_use tools_called"
    ),
    "context": _Role("Background facts", "context reference_context reference_contexts"),
    "retrieved_context": _Role(
        "Passages that the agent retrieved", "retrieved_context retrieved_contexts retrieval_context contexts"
    ),
    "id": _Role("Case id", "id case_id eval_id test_id test_case_id question_id request_id"),
    "turn": _Role("Turn number in a conversation", "turn turn_number turn_index"),
    "tag": _Role("Tag", "tag category topic domain language difficulty priority intent must_pass"),
    "tags": _Role("Several tags", "tags"),
    "extra": _Role("Kept for custom scorers", ""),
    "expectations": _Role("All expectations, as JSON", "expectations"),
    "turns": _Role("A whole conversation, as JSON", "turns"),
    "state": _Role("Starting session state, as JSON", "state session_state initial_state"),
    "user_id": _Role("User's id", "user_id"),
    "approve": _Role("Whether to approve a tool that asks", "approve"),
    "session_setup": _Role("The session's earlier events and user, as JSON", "session_setup"),
    "trace": _Role("MLflow trace, as JSON", "trace"),
    "transfers": _Role("Sub-agents that took over, as JSON", "agent_transfers"),
    "latency_seconds": _Role("Seconds that the agent took", "latency_seconds latency_in_seconds"),
    "input_tokens": _Role("Input tokens", "input_tokens prompt_tokens"),
    "output_tokens": _Role("Output tokens", "output_tokens completion_tokens"),
    "agent_model": _Role("Agent's model", "agent_model"),
    "agent_error": _Role("Agent's error", "agent_error"),
    "agent_timed_out": _Role("Whether the error was a timeout", "agent_timed_out"),
    "agent_profiles": _Role("Agent's instructions and tools, as JSON", "agent_profiles"),
    "agent_steps": _Role("Agent's steps, as Scoredeck exports them", "agent_steps"),
    # MLflow's own bookkeeping, in its dataset records and trace tables.
    "ignore": _Role(
        "Leave out",
        "dataset_record_id dataset_id source source_id source_type create_time created_time last_update_time "
        "created_by last_updated_by trace_id client_request_id request_time execution_duration trace_metadata "
        "spans assessments",
    ),
}
ROLES = {role: about.words for role, about in _ROLES.items()}
_ROLE_BY_NAME = {name.replace("_", ""): role for role, about in _ROLES.items() for name in about.names.split()}
_FIELD_BY_ROLE = {"input": "inputs", "output": "outputs", "transfers": "agent_transfers"}
_LONGEST_KNOWN_NAME = 100
_REPEATABLE = {"tag", "extra", "ignore", "context"}
# MLflow's nested fields as pandas flattens them, and our own "tag: topic".
_PREFIXED = re.compile(r"(inputs|outputs|expectations|tags?)\s*[.:/]\s*(\S.*)", re.IGNORECASE | re.DOTALL)
_PREFIX_ROLES = {"inputs": "input", "outputs": "output", "expectations": "extra", "tag": "tag", "tags": "tag"}
# An "answer" column is the agent's in Ragas, and the expected one in most spreadsheets.
UNDECIDED = ""
# Our name for a column without one, and pandas'.
_UNNAMED = re.compile(r"Unnamed:? (column )?\d+")


def _key(name: str) -> str:
    """A name without its case, spacing, or the "(2)" that tells two columns of one name apart."""
    return re.sub(r" \(\d+\)$|[\W_]", "", unicodedata.normalize("NFKC", name[:_LONGEST_KNOWN_NAME]).casefold())


def recognised_role(name: str) -> str | None:
    """Return the role that a column's name suggests: UNDECIDED for “answer”, and None for an unknown name."""
    if _UNNAMED.fullmatch(name):
        return "ignore"
    if not (prefixed := _PREFIXED.fullmatch(name)):
        return UNDECIDED if _key(name) == "answer" else _ROLE_BY_NAME.get(_key(name))
    role = _PREFIX_ROLES[prefixed[1].lower()]
    inner = _ROLE_BY_NAME.get(_key(prefixed[2]), "")
    return inner if role == "extra" and inner.startswith(("expected_", "actual_", "context")) else role


def assign_roles(names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Give each column a role. A role that the user gave to one column is taken from the others."""
    for name, role in chosen.items():
        if role not in ROLES:
            raise InputError(f"{quoted(role)} is not a role for column {quoted(name)}. Use one of: {', '.join(ROLES)}.")
    taken = set(chosen.values()) - _REPEATABLE
    roles = {}
    for name in names:
        found = recognised_role(name)
        roles[name] = chosen.get(name, "extra" if found is None or found in taken else found)
    present = set(roles.values())
    for name, role in roles.items():
        if role == UNDECIDED:
            roles[name] = _role_of_answer(present)
        elif _key(name) == "conversationid" and name not in chosen and "turn" in present and "id" not in present:
            roles[name] = "id"
    return roles


def _role_of_answer(present: set[str]) -> str:
    if "output" in present:
        return "extra" if "expected_response" in present else "expected_response"
    return "output" if present & {"expected_response", "expectations", "retrieved_context"} else UNDECIDED


class Layout:
    """Turns rows with these columns into records."""

    def __init__(self, roles: Mapping[str, str]) -> None:
        self.roles = dict(roles)
        self._columns = {}
        for name, role in roles.items():
            if role == UNDECIDED:
                raise InputError(
                    f"Column {quoted(name)} could be the expected answer or the agent's. Choose its role, "
                    "or rename it to “expected answer” or “agent answer”."
                )
            prefixed = _PREFIXED.fullmatch(name)
            self._columns[name] = (role, prefixed[2] if prefixed else None)

    def record(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        """Turn one row's cells into a record in MLflow's shape."""
        record: dict[str, Any] = {}
        extra: dict[str, Any] = {}
        sources: dict[str, str] = {}
        for name, value in cells.items():
            role, part = self._columns[name]
            if value is None or role == "ignore":
                continue
            # A state that is no object is a place on the map, or a trace's status.
            if role == "extra" or (role == "state" and not (isinstance(value, dict) or is_bracketed(value))):
                extra[part or name] = value
            elif role == "tag":
                record.setdefault("tag_columns", {})[part or name] = value
            elif role == "context" and role in record:
                record[role] = [record[role], value]
            elif role in ("input", "output") and part and sources.setdefault(role, "") == "":
                record.setdefault(_FIELD_BY_ROLE[role], {})[part] = value
            else:
                field = _FIELD_BY_ROLE.get(role, role)
                if field in record and record[field] != value:
                    raise InputError(
                        f"Columns {quoted(sources.get(role) or field)} and {quoted(name)} both have the role "
                        f"“{ROLES[role]}”. Give one of them another role."
                    )
                record[field] = value
                sources[role] = name
        if "user_id" in sources:
            record["user_column"] = sources["user_id"]
        if extra:
            record["expectations"] = extra | as_object(record.get("expectations"), "expectations")
        return record
