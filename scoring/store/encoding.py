"""How records become column values."""

from typing import Any
lazy import json

import msgspec
lazy import numpy as np

from scoring.core.cases import Case
from scoring.core.outcomes import Outcome
from scoring.core.spending import spending_of

_encode = msgspec.json.Encoder().encode
read_case = msgspec.json.Decoder(Case).decode
read_outcome = msgspec.json.Decoder(Outcome).decode


def to_json(value: Any) -> str:
    """Encode a value as the JSON that a column holds."""
    try:
        return _encode(value).decode()
    except UnicodeEncodeError:
        # An agent or a judge that cuts a character in half must not stop a run.
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace").decode()


def storable(text: str) -> str:
    """Remove NUL, which PostgreSQL refuses, and half characters, which both databases do."""
    return text.replace("\0", "").encode(errors="replace").decode()


def outcome_columns(outcome: Outcome) -> tuple[Any, ...]:
    """Give an outcome's columns: what it spent, and then its body."""
    spending = spending_of(outcome.root)
    spending.model = spending.model and storable(spending.model)
    return *msgspec.structs.astuple(spending), to_json(outcome)


def pack_arrays(value: Any) -> bytes:
    """Encode a value that holds NumPy arrays."""
    return msgspec.msgpack.encode(value, enc_hook=lambda array: (array.dtype.str, array.tobytes()))


def unpack_arrays[T](packed: bytes, kind: type[T]) -> T:
    """Decode what `pack_arrays` made."""
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=lambda _, pair: np.frombuffer(pair[1], dtype=pair[0]))
