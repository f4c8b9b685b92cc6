"""Named columns of any format as Rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scoring.core.errors import InputError, placed, within
from scoring.core.outcomes import Outcome, Row
from scoring.core.steps import Step
from scoring.core.text import quoted
from scoring.formats.limits import MAX_COLUMNS
from scoring.formats.rows import PLAIN_FIELDS, json_row, with_steps
from scoring.formats.setups import joined_setup
from scoring.formats.tables.columns import Layout, assign_roles

_SOURCES_OF_INPUT = {"input", "turns", "trace"}


@dataclass
class Table:
    # For JSON, the fields of the first records.
    columns: list[str]
    # Each row's place and its values by column.
    records: Iterable[tuple[str, dict[str, Any]]]
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    # Why the table cannot be read as it stands, though it can be shown.
    problem: str | None = None


def check_width(columns: int) -> None:
    """Raise InputError if there are more columns than the limit."""
    if columns > MAX_COLUMNS:
        raise InputError(f"There are more than {MAX_COLUMNS:,} columns, which is the limit.")


def has_question(names: Iterable[str], chosen: Mapping[str, str]) -> bool:
    """Say whether one of these columns gives the question: an input, a conversation or a trace."""
    return not _SOURCES_OF_INPUT.isdisjoint(assign_roles(names, chosen).values())


def listing(names: Sequence[str]) -> str:
    """List the first twenty names, quoted, for a message."""
    return ", ".join(map(quoted, names[:20])) + (" and more" if len(names) > 20 else "")


def table_rows(table: Table, chosen: Mapping[str, str]) -> Iterator[Row]:
    """Yield a table's records as rows, joining those whose turn numbers count up into one conversation."""
    pending: Row | None = None
    last_turn: int | None = None
    pending_steps = None
    for place, record in _records(table, chosen):
        # They are on a conversation's first row, and tell of all its turns.
        steps = record.pop("agent_steps", None)
        row = json_row(record, place)
        turn = _turn_number(record["turn"], place) if "turn" in record else None
        if pending and last_turn is not None and turn == last_turn + 1 and row.case.id in ("", pending.case.id):
            _append_turns(pending, row)
        elif turn is not None and turn > 1:
            problem = (
                f"This is turn {turn}, but the row above is not turn {turn - 1} with the same id. "
                "Keep a conversation's rows together and in order."
            )
            raise placed(InputError(problem), place)
        else:
            if pending:
                yield with_steps(pending, pending_steps)
            pending, pending_steps = row, steps
        last_turn = turn
    if pending:
        yield with_steps(pending, pending_steps)


def _records(table: Table, chosen: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    if table.problem:
        raise InputError(table.problem)
    if not table.columns:
        return
    if absent := [name for name in chosen if name not in table.columns]:
        raise InputError(f"There is no column {quoted(absent[0])}. The columns are {listing(table.columns)}.")
    if not has_question(table.columns, chosen):
        raise InputError(
            f"No column was recognised as the question. The columns are {listing(table.columns)}. "
            "Choose the one that holds it (on the command line: --column NAME=input), or name it “question”."
        )
    layout = Layout(assign_roles(table.columns, chosen))
    for place, cells in table.records:
        if not chosen and cells.keys() <= PLAIN_FIELDS:
            yield place, cells
            continue
        try:
            if not cells.keys() <= layout.roles.keys():
                check_width(len(layout.roles | cells))
                layout = Layout(assign_roles(layout.roles | cells, chosen) | layout.roles)
            record = layout.record(cells)
        except InputError as error:
            raise placed(error, place) from None
        yield place, record


def _turn_number(value: Any, place: str) -> int:
    text = str(value).removesuffix(".0")
    if text.isdecimal() and len(text) < 10:
        return int(text)
    with within(place):
        raise InputError(f"turn must be a number such as 1, not {quoted(value)}. Or give the column another role.")


def _append_turns(conversation: Row, row: Row) -> None:
    case, earlier_turns = conversation.case, len(conversation.case.turns)
    case.turns += row.case.turns
    case.tags = row.case.tags | case.tags
    case.state = case.state or row.case.state
    with within(row.place):
        case.setup = joined_setup(case.setup, row.case.setup)
    if (later := row.outcome) is None:
        return
    outcome = conversation.outcome = conversation.outcome or Outcome()
    whole, rest = outcome.root, later.root
    if rest.steps:
        whole.steps += [Step() for _ in range(earlier_turns - len(whole.steps))] + rest.steps
    whole.error, whole.model = whole.error or rest.error, whole.model or rest.model
    outcome.agents = outcome.agents or later.agents
    for measure in ("seconds", "input_tokens", "output_tokens"):
        if (amount := getattr(rest, measure)) is not None:
            setattr(whole, measure, (getattr(whole, measure) or 0) + amount)
