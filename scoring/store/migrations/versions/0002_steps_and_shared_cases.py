"""Outcomes become steps, cases are stored once, and acts are recorded.

It spells out both formats itself, so that later changes to the code cannot change what it does.
"""

import json
import logging
import time
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice, product
from typing import Any

import msgspec
import numpy as np
import xxhash
from alembic import op
from msgspec import Struct
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Text, bindparam, text

revision = "0002"
down_revision = "0001"

_AGENT, _TOOL, _RETRIEVAL = 0, 2, 3
_PAGE_CASES, _PAGE_BYTES = 500, 8_000_000
_ENTRY = np.dtype("<u8,<i8,<u8,<u8,<u8,<i4,<i4,<i4,<i4,<i1")
_EFFORT = "seconds, input_tokens, output_tokens, model"
_SPENT = "priced_cost, unpriced_tokens, tool_calls"
_NEW_MEASURES = "priced_cost", "unpriced_tokens", "model_calls", "tool_calls"
_STEP_FIELDS = "kind name input output steps seconds input_tokens output_tokens model error handed_over"
_FREE_TEXT = {
    "datasets": "note suggested_scorers",
    "dataset_pages": "tag_sets",
    "stored_cases": "body",
    "recordings": "body",
    "runs": "spec note message rescoring publish_error agent_usage dropped_tries",
    "live_outcomes": "body",
    "results": "causes body",
    "rescored_results": "causes body",
    "labels": "comment",
    "shares": "subject",
    "snapshots": "body",
    "judge_replies": "body",
}
_SECONDS_BETWEEN_REPORTS = 2

_log = logging.getLogger("scoring.store.upgrade")


class _Array(Struct, array_like=True):
    pass


class _OldCall(_Array):
    name: str
    args: Any = {}
    result: Any = None
    args_captured: bool = True


class _OldReply(_Array):
    output: Any = None
    tool_calls: list[_OldCall] = []
    transfers: list[str] = []
    retrieved: str | None = None


class _OldOutcome(_Array):
    replies: list[_OldReply] = []
    failure: Any = None
    seconds: float | None = None
    # Whatever a trace held.
    input_tokens: Any = None
    output_tokens: Any = None
    model: str | None = None
    agents: list[Any] = []
    turns: list[Any] | None = None


class _NewStep(Struct, omit_defaults=True, rename=dict(zip(_STEP_FIELDS.split(), "kniostrwmeh", strict=True))):
    kind: int = _AGENT
    name: str = ""
    input: Any = None
    output: Any = None
    steps: list[Any] = []
    seconds: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    model: str | None = None
    error: Any = None
    handed_over: bool = False


class _NewOutcome(_Array):
    root: _NewStep
    agents: list[Any] = []
    turns: list[Any] | None = None


class _CaseTurn(_Array):
    input: Any
    expected_response: str | None = None
    expected_tool_calls: list[Any] | None = None


class _CaseTurns(_Array):
    id: str
    turns: list[_CaseTurn]


_read_old_outcome = msgspec.json.Decoder(_OldOutcome).decode
_read_case = msgspec.json.Decoder(_CaseTurns).decode


def upgrade() -> None:
    """Rewrite the store. Hashes that pair cases, and the keys of cached replies, stay as they are."""
    if op.get_bind().dialect.name == "postgresql":
        # The earlier release takes no store-wide lock to write.
        op.execute("LOCK TABLE datasets, cases, recorded_outcomes, runs, live_outcomes IN EXCLUSIVE MODE")
    _create_tables()
    for table, owner in (("cases", "dataset"), ("recorded_outcomes", "owner"), ("datasets", "id")):
        op.execute(f"DELETE FROM {table} WHERE {owner} IN (SELECT id FROM datasets WHERE version IS NULL)")
    counts = (_rows(f"SELECT count(*) FROM {table}")[0][0] for table in ("cases", "live_outcomes"))
    progress = _Progress(sum(counts))
    _note_reply_uses()
    _note_begun_attempts()
    recorded = {number: _share_cases(number, progress) for (number,) in _rows("SELECT id FROM datasets ORDER BY id")}
    for run, dataset, spec in _rows("SELECT number, dataset, spec FROM runs ORDER BY number"):
        usage = _rewrite_live_outcomes(run, progress) if json.loads(spec)["agent"] else recorded.get(dataset)
        _change("UPDATE runs SET agent_usage = ? WHERE number = ?", [(usage, run)])
    op.drop_table("cases")
    op.drop_table("recorded_outcomes")
    op.execute("ALTER TABLE datasets DROP COLUMN case_index")
    if op.get_bind().dialect.name == "postgresql":
        _keep_text_out_of_statistics()


def _keep_text_out_of_statistics() -> None:
    """PostgreSQL keeps samples of each column for its planner, and those would outlive a deletion."""
    for table, columns in _FREE_TEXT.items():
        kind = "bytea" if table in ("snapshots", "judge_replies") else "text"
        for column in columns.split():
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
            # Setting a column's type, even to what it is, drops the samples that it has.
            op.execute(f"ALTER TABLE {table} ALTER {column} TYPE {kind}")


def _create_tables() -> None:
    def required(kind: Any, *names: str) -> list[Column[Any]]:
        return [Column(name, kind, nullable=False) for name in names]

    def key(kind: Any, *names: str) -> list[Column[Any]]:
        return [Column(name, kind, primary_key=True) for name in names]

    def run() -> Column[int]:
        return Column("run", Integer, ForeignKey("runs.number"), primary_key=True, autoincrement=False)

    op.add_column("datasets", Column("process", Text))
    op.add_column("datasets", Column("pages", LargeBinary))
    op.add_column("runs", Column("cancel_at_once", Boolean))
    for name in ("rescoring", "rescoring_status", "agent_fingerprint", "agent_usage", "dropped_tries"):
        op.add_column("runs", Column(name, Text))
    for name in _NEW_MEASURES:
        op.add_column("live_outcomes", Column(name, Double))
    op.add_column("live_outcomes", Column("outage", Boolean))
    op.create_table(
        "dataset_pages",
        *key(Integer, "id"),
        Column("dataset", Integer, ForeignKey("datasets.id"), nullable=False),
        *required(LargeBinary, "case_ids", "recording_ids", "entries"),
        *required(Text, "tag_sets"),
        sqlite_autoincrement=True,
    )
    measures = (Column(name, Double) for name in ("seconds", "input_tokens", "output_tokens", *_NEW_MEASURES))
    spending: list[Column[Any]] = [*measures, Column("outage", Boolean), Column("model", Text)]
    for name, more in (("stored_cases", []), ("recordings", spending)):
        number = Column("id", Integer, primary_key=True, autoincrement=False)
        op.create_table(name, number, *required(LargeBinary, "hash"), *more, *required(Text, "body"))
        op.create_index(f"{name}_by_hash", name, ["hash"], unique=True)
    op.create_table("begun_attempts", run(), *key(Integer, "position", "repeat"))
    op.create_table(
        "rescored_results",
        run(),
        *key(Integer, "position", "repeat"),
        *key(Text, "scorer"),
        Column("value", Double),
        *required(Text, "state", "causes", "body"),
        sqlite_with_rowid=False,
    )
    op.create_table("reply_uses", *key(Text, "subject", "key"), run(), sqlite_with_rowid=False)
    op.create_index("reply_uses_by_run", "reply_uses", ["run"])
    op.create_table(
        "acts",
        *key(Integer, "id"),
        *required(Double, "at"),
        *required(Text, "actor", "action", "subject"),
        sqlite_autoincrement=True,
    )
    op.create_table("unfinished_deletions", *key(Integer, "id"), *required(Text, "run_ids"), sqlite_autoincrement=True)


class _Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._reported = total, 0, time.monotonic()

    def add(self, rows: int) -> None:
        self._done += rows
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            _log.warning("Upgrading the store: %d%%", 100 * self._done // self._total)


def _rows(query: str, **values: Any) -> list[Any]:
    lists: list[Any] = [bindparam(name, expanding=True) for name, value in values.items() if isinstance(value, list)]
    return list(op.get_bind().execute(text(query).bindparams(*lists), values))


def _change(statement: str, rows: list[tuple[Any, ...]]) -> None:
    connection = op.get_bind()
    if rows:
        connection.exec_driver_sql(
            statement if connection.dialect.name == "sqlite" else statement.replace("?", "%s"), rows
        )


def _pages(*owned: tuple[str, str, int]) -> Iterator[dict[str, int]]:
    """Ranges of positions whose bodies fit in memory, in tables that are given with their owner's column and id."""
    lengths = (f"SELECT position, length(body) AS size FROM {table} WHERE {by} = {owner}" for table, by, owner in owned)
    sizes = _rows(f"SELECT position, sum(size) FROM ({' UNION ALL '.join(lengths)}) AS t GROUP BY position ORDER BY 1")
    start = total = 0
    for number, (position, size) in enumerate(sizes, 1):
        total += size
        if number == len(sizes) or number - start == _PAGE_CASES or total + sizes[number][1] > _PAGE_BYTES:
            yield {"first": sizes[start][0], "last": position}
            start, total = number, 0


def _in_page(columns: str, table: str, by: str, owner: int, page: dict[str, int]) -> list[Any]:
    order = "position" if table == "cases" else "position, repeat"
    within = f"{by} = {owner} AND position BETWEEN :first AND :last"
    return _rows(f"SELECT position, {columns} FROM {table} WHERE {within} ORDER BY {order}", **page)


def _as_steps(old: _OldOutcome) -> str:
    turns = []
    for reply in old.replies:
        steps = [_NewStep(_RETRIEVAL, output=reply.retrieved)] if reply.retrieved else []
        steps += (_NewStep(_TOOL, c.name, c.args if c.args_captured else None, c.result) for c in reply.tool_calls)
        steps += (_NewStep(_AGENT, name, handed_over=True) for name in reply.transfers)
        turns.append(_NewStep(_AGENT, output=reply.output, steps=steps))
    read, written = (
        int(count) if isinstance(count, int | float) else None for count in (old.input_tokens, old.output_tokens)
    )
    root = _NewStep(_AGENT, "", None, None, turns, old.seconds, read, written, old.model, old.failure)
    return msgspec.json.encode(_NewOutcome(root, [[*agent, None] for agent in old.agents], old.turns)).decode()


class _Tries:
    """Rewrites outcomes, and adds up what they spent. Format 0001 has only totals, and one model."""

    def __init__(self) -> None:
        self._figures = [np.empty((0, 6))]
        self._unpriced_models: set[str] = set()

    def rewritten(self, rows: list[Any]) -> list[tuple[Any, ...]]:
        """Each row ends in the columns of _EFFORT and the body. Returns those of _SPENT and the new body."""
        # Not spelled out here: prices are the installed release's.
        from scoring.core.prices import price

        found: list[tuple[Any, ...]] = []
        for *_, read, written, model, body in rows:
            old, cost, unpriced = _read_old_outcome(body), None, None
            if read is not None or written is not None:
                cost = price(model, int(read or 0), int(written or 0), requests=None) if model else None
                if cost is None:
                    cost, unpriced = 0.0, (read or 0) + (written or 0)
                    self._unpriced_models.update([model] if model else ())
            found.append((cost, unpriced, sum(len(r.tool_calls) for r in old.replies) or None, _as_steps(old)))
        figures = [(*row[-5:-2], *new[:-1]) for row, new in zip(rows, found, strict=True)]
        self._figures.append(np.array(figures, float).reshape(-1, 6))
        return found

    def usage(self) -> str:
        """The run's column `agent_usage`."""
        every = np.concatenate(self._figures)
        columns = (*every.T, every[:, 1] + every[:, 2])
        seconds, read, written, costs, unpriced, calls, tokens = (values[~np.isnan(values)] for values in columns)
        counts = {"input_tokens": read, "output_tokens": written, "unpriced_tokens": unpriced, "tool_calls": calls}
        usage: dict[str, Any] = {name: round(values.sum()) for name, values in counts.items() if len(values)}
        figures = {"mean_tokens": tokens.mean()} if len(tokens) else {}
        if len(costs):
            figures |= {"priced_cost": costs.sum(), "mean_priced_cost": costs.mean()}
        if len(seconds):
            figures |= {"p50_seconds": np.median(seconds), "p95_seconds": np.percentile(seconds, 95)}
            figures |= {"mean_seconds": seconds.mean(), "total_seconds": seconds.sum()}
        usage |= {name: round(float(value), 12) for name, value in figures.items()}
        usage |= {"tries": len(every), "unmeasured": len(every) - len(costs)}
        return json.dumps(usage | {"unpriced_models": sorted(self._unpriced_models)})


def _rewrite_live_outcomes(run: int, progress: _Progress) -> str:
    """Returns the run's usage."""
    tries, columns = _Tries(), f"{_SPENT.replace(',', ' = ?,')} = ?, body = ?"
    for page in _pages(("live_outcomes", "owner", run)):
        found = _in_page(f"repeat, {_EFFORT}, body", "live_outcomes", "owner", run, page)
        rewritten = [(*new, run, *old[:2]) for old, new in zip(found, tries.rewritten(found), strict=True)]
        _change(f"UPDATE live_outcomes SET {columns} WHERE owner = ? AND position = ? AND repeat = ?", rewritten)
        progress.add(len(found))
    return tries.usage()


def _store_once(table: str, columns: str, rows: list[tuple[Any, ...]]) -> list[tuple[int, int, int]]:
    """Each row ends in its body. Returns its id, its digest and its size."""
    bodies = [row[-1].encode() for row in rows]
    hashes, new = [sha256(body).digest()[:16] for body in bodies], []
    known: dict[bytes, int] = {}
    for start in range(0, len(hashes), _PAGE_CASES):
        known |= dict(
            _rows(f"SELECT hash, id FROM {table} WHERE hash IN :some", some=hashes[start : start + _PAGE_CASES])
        )
    last = _rows(f"SELECT max(id) FROM {table}")[0][0] or 0
    for content_hash, row in zip(hashes, rows, strict=True):
        if content_hash not in known:
            known[content_hash] = last = last + 1
            new.append((last, content_hash, *row))
    _change(f"INSERT INTO {table} (id, hash, {columns}) VALUES (?, ?{', ?' * len(columns.split())})", new)
    return [(known[each], int.from_bytes(each[:8]), len(body)) for each, body in zip(hashes, bodies, strict=True)]


def _share_cases(dataset: int, progress: _Progress) -> str:
    """Returns the usage of a run on its recorded outcomes."""
    index = msgspec.msgpack.decode(_rows("SELECT case_index FROM datasets WHERE id = :id", id=dataset)[0][0])
    digests = [
        np.frombuffer(index[name][1], index[name][0]) for name in ("keys", "expectations", "extras", "tag_codes")
    ]
    page_ids, content_hash, tries = [], xxhash.xxh3_128(), _Tries()
    for page in _pages(("cases", "dataset", dataset), ("recorded_outcomes", "owner", dataset)):
        cases = _in_page("body", "cases", "dataset", dataset, page)
        recorded = _in_page(f"{_EFFORT}, body", "recorded_outcomes", "owner", dataset, page)
        # A case gains one last field, its setup.
        stored = _store_once("stored_cases", "body", [(body[:-1] + ",null]",) for _, body in cases])
        rewritten = [(*old[1:-1], *new) for old, new in zip(recorded, tries.rewritten(recorded), strict=True)]
        recordings = _store_once("recordings", f"{_EFFORT}, {_SPENT}, body", rewritten)

        contents = [[content, size, 0] for _, content, size in stored]
        for (position, *_), (_, content, size) in zip(recorded, recordings, strict=True):
            so_far = contents[position - page["first"]]
            so_far[:] = (so_far[0] * 31 + content) % 2**64, so_far[1] + size, so_far[2] + 1
        keys, expectations, extras, tags = (values[page["first"] : page["last"] + 1] for values in digests)
        tag_sets, codes = np.unique(tags, return_inverse=True)
        listed = zip(contents, keys, expectations, extras, codes, cases, strict=True)
        entries = np.array([(*c[:2], *hashes, c[2], *_facts(case[1])) for c, *hashes, case in listed], _ENTRY)

        ids = (np.array([number for number, _, _ in some], "<i8").tobytes() for some in (stored, recordings))
        row = dataset, *ids, entries.tobytes(), json.dumps([index["tag_sets"][code] for code in tag_sets])
        _change(
            "INSERT INTO dataset_pages (dataset, case_ids, recording_ids, entries, tag_sets) VALUES (?, ?, ?, ?, ?)",
            [row],
        )
        page_ids.append(_rows("SELECT max(id) FROM dataset_pages")[0][0])
        content_hash.update(entries["f0"].tobytes())
        progress.add(len(cases))
    row = np.array(page_ids, "<i8").tobytes(), content_hash.hexdigest(), dataset
    _change("UPDATE datasets SET pages = ?, content_hash = ? WHERE id = ?", [row])
    return tries.usage()


def _facts(body: str) -> tuple[int, int, bool]:
    turns = _read_case(body).turns
    calls = [len(turn.expected_tool_calls) for turn in turns if turn.expected_tool_calls is not None]
    return len(turns), sum(calls) if calls else -1, any(turn.expected_response is not None for turn in turns)


def _note_begun_attempts() -> None:
    """Format 0001 does not say which cases a stopped run had in flight: at most the first few that are missing."""
    stopped = "status NOT IN ('finished', 'paused') AND started_at IS NOT NULL"
    for number, spec, facts in _rows(
        f"SELECT number, spec, facts FROM runs JOIN datasets d ON d.id = dataset WHERE {stopped}"
    ):
        if (spec := json.loads(spec))["agent"]:
            answered = set(map(tuple, _rows(f"SELECT position, repeat FROM live_outcomes WHERE owner = {number}")))
            every = product(range(json.loads(facts)["cases"]), range(spec["repeats"]))
            missing = islice((key for key in every if key not in answered), spec["agent_concurrency"])
            _change(
                "INSERT INTO begun_attempts (run, position, repeat) VALUES (?, ?, ?)",
                [(number, *key) for key in missing],
            )


def _note_reply_uses() -> None:
    """Format 0001 does not say which run used a reply, so each judged run is taken to have used all on its answers."""
    # Not spelled out here: the running release looks replies up by these, so they must be its own.
    from scoring.core.identity import reply_subject
    from scoring.core.text import readable

    for number, run_id, dataset, spec, usage in _rows("SELECT number, id, dataset, spec, usage FROM runs"):
        spec, usage = json.loads(spec), json.loads(usage)
        if not (usage.get("requests") or usage.get("cached_replies")):
            continue
        outcomes = ("live_outcomes", "owner", number) if spec["agent"] else ("recorded_outcomes", "owner", dataset)
        for page in _pages(("cases", "dataset", dataset), outcomes):
            found: dict[int, list[tuple[int, str]]] = {}
            for position, repeat, body in _in_page("repeat, body", *outcomes, page):
                found.setdefault(position, []).append((repeat, body))
            uses = []
            for position, case in _in_page("body", "cases", "dataset", dataset, page):
                for repeat, body in found.get(position, [(0, "[]")]):
                    outcome = _read_old_outcome(body)
                    inputs = [turn[0] for turn in outcome.turns or ()] or [
                        turn.input for turn in _read_case(case).turns
                    ]
                    outputs = [reply.output for reply in outcome.replies] + [None] * len(inputs)
                    said = list(zip(map(readable, inputs), map(readable, outputs), strict=False))
                    uses.append(
                        (number, reply_subject(said, None if spec["use_cache"] else (run_id, position, repeat)))
                    )
            _change(
                "INSERT INTO reply_uses (run, subject, key) SELECT ?, subject, key FROM judge_replies "
                "WHERE subject = ? ON CONFLICT DO NOTHING",
                uses,
            )
