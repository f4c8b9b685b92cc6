"""The text of a baseline file: JSON Lines, from a heading to a checksum.

Scores, which seldom change, have lines apart from steps, whose times always do. So a diff shows what moved.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from scoring.core.cases import Turn
from scoring.core.errors import InputError
from scoring.core.identity import digest
from scoring.core.outcomes import AgentProfile, Outcome
from scoring.core.scores import Score, Usage
from scoring.core.spec import ScorerSpec
from scoring.core.steps import Step
from scoring.formats.limits import MEGABYTE
from scoring.formats.tables.sheets import replacing

FORMAT = 1
# GitHub warns of larger files.
MAX_BYTES = 50 * MEGABYTE
MAKE_ANOTHER = (
    "To make a new one, run the old version on today's cases and checks, and then: scoredeck baseline RUN -o FILE"
)
_START = re.compile(rb'\s*\{\s*"scoredeck_baseline"\s*:\s*(\d{1,9})')
_CONFLICT = re.compile(rb"^(<{7}|>{7})( |$)", re.MULTILINE)
_END = re.compile(rb'\{"sha256":"([0-9a-f]{64})"\}')
_encode = msgspec.json.Encoder().encode


class BaselineHeading(Struct):
    version: str
    commit: str
    timeout: float
    judges: Usage


class BaselineCase(Struct):
    id: str
    # What a message calls it.
    label: str
    # The digests of `core.identity`.
    expectations: int
    extras: int
    # Each outcome with its scores, by scorer name.
    tries: list[tuple[Outcome, dict[str, Score]]]


class BaselineFile(Struct):
    name: str
    checksum: str
    heading: BaselineHeading
    scorers: list[ScorerSpec]
    cases: list[BaselineCase]

    @property
    def version(self) -> str:
        return self.heading.version


class _Line(Struct, tag_field="line", omit_defaults=True):
    pass


class _Check(_Line, tag="check"):
    scorer: ScorerSpec


class _Agents(_Line, tag="agents"):
    id: str
    profiles: list[AgentProfile]


class _Case(_Line, tag="case"):
    id: str
    label: str
    expectations: str
    extras: str


class _Scores(_Line, tag="scores"):
    case: str
    scores: dict[str, Score]


class _Steps(_Line, tag="steps"):
    root: Step
    agents: str = ""
    turns: list[Turn] | None = None


_decode = msgspec.json.Decoder(_Check | _Agents | _Case | _Scores | _Steps).decode


def write_lines(path: Path, heading: BaselineHeading, scorers: list[ScorerSpec], cases: Iterable[BaselineCase]) -> None:
    """Write a baseline file, or else leave what is at `path` as it was."""
    hashed = sha256()
    with replacing(path) as draft, draft.open("wb") as file:
        for line in _lines(heading, scorers, cases):
            hashed.update(line + b"\n")
            file.write(line + b"\n")
            if file.tell() > MAX_BYTES:
                raise InputError(
                    f"The baseline file would be over the limit of {MAX_BYTES // MEGABYTE} MB. "
                    "Use fewer cases or tries, or check against the run itself or git:REF."
                )
        file.write(_encode({"sha256": hashed.hexdigest()}) + b"\n")


def read_lines(path: Path) -> BaselineFile:
    """Read a baseline file. Raises `InputError` with the reason unless it is whole."""
    try:
        with path.open("rb") as file:
            # Git may have made every line a byte longer.
            content = file.read(2 * MAX_BYTES).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").strip()
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror or error}.") from None
    *lines, last = content.split(b"\n")
    checksum = sha256(b"\n".join([*lines, b""])).hexdigest()
    if problem := _problem_with(content, last, checksum):
        raise InputError(f"{path.name} {problem} {MAKE_ANOTHER}")
    try:
        baseline = BaselineFile(path.name, checksum, msgspec.json.decode(lines[0], type=BaselineHeading), [], [])
        _fill(baseline, map(_decode, lines[1:]))
    except (ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path.name} is damaged: its lines do not fit together. {MAKE_ANOTHER}") from error
    return baseline


def _lines(heading: BaselineHeading, scorers: list[ScorerSpec], cases: Iterable[BaselineCase]) -> Iterator[bytes]:
    yield _encode({"scoredeck_baseline": FORMAT} | msgspec.to_builtins(heading, order="deterministic"))
    yield from (_encode(_Check(scorer)) for scorer in scorers)
    written = {""}
    for case in cases:
        yield _encode(_Case(case.id, case.label, f"{case.expectations:016x}", f"{case.extras:016x}"))
        for outcome, scores in case.tries:
            agents = f"{digest(outcome.agents):016x}" if outcome.agents else ""
            if agents not in written:
                written.add(agents)
                yield _encode(_Agents(agents, outcome.agents))
            yield _encode(_Scores(case.id, {scorer.name: scores[scorer.name] for scorer in scorers}))
            yield _encode(_Steps(outcome.root, agents, outcome.turns))


def _problem_with(content: bytes, last: bytes, checksum: str) -> str:
    start, end = _START.match(content), _END.fullmatch(last)
    if _CONFLICT.search(content):
        return "holds a merge conflict. Two baselines cannot be mixed, so keep one side's file whole."
    if content.startswith(b"version https://git-lfs"):
        return "is not a baseline file but Git LFS's pointer to one. Fetch it with `git lfs pull`."
    if not start:
        return "is not a baseline file." if content else "is empty, so it is not a baseline file."
    if int(start[1]) > FORMAT:
        return f"has a newer format ({int(start[1])}) than this Scoredeck reads ({FORMAT}). Upgrade Scoredeck."
    if len(content) > MAX_BYTES + MEGABYTE:
        return f"is over the limit of {MAX_BYTES // MEGABYTE} MB."
    # Spaces at its start are a formatter's work.
    if not _END.search(content) and content.startswith(b'{"s'):
        return "is cut short: it does not end with its checksum."
    if not end or end[1].decode() != checksum:
        return "is damaged: it has changed since it was written, perhaps by an edit, a merge or a formatter."
    return ""


def _fill(baseline: BaselineFile, lines: Iterator[_Line]) -> None:
    profiles: dict[str, list[AgentProfile]] = {"": []}
    waiting: list[dict[str, Score]] = []
    for line in lines:
        match line:
            case _Check():
                baseline.scorers.append(line.scorer)
            case _Agents():
                profiles[line.id] = line.profiles
            case _Case():
                baseline.cases.append(
                    BaselineCase(line.id, line.label, int(line.expectations, 16), int(line.extras, 16), [])
                )
            case _Scores():
                waiting.append({scorer.name: line.scores[scorer.name] for scorer in baseline.scorers})
            case _Steps():
                baseline.cases[-1].tries.append((Outcome(line.root, profiles[line.agents], line.turns), waiting.pop()))
    ids = {case.id for case in baseline.cases if case.tries}
    if waiting or not (ids and baseline.scorers) or len(ids) < len(baseline.cases):
        raise ValueError("a case is doubled, or lacks its tries")
