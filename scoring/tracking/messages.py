"""What passes through the pipes between a caller and its worker."""

from collections.abc import Callable
from typing import IO, Any, Literal

from msgspec import Struct

_LENGTH_BYTES = 8
_PIPE_BYTES = 2**16

# "error" and "fatal" both carry a ScoredeckError. Only after "fatal" is the worker unfit for another job.
Message = tuple[Literal["progress", "done", "error", "fatal", "ended"], Any]


class WorkerCall(Struct):
    """A function for a worker to call, with the caller's environment and folder as they are at that time."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    environment: dict[str, str]
    folder: str


def send(pipe: IO[bytes], content: bytes) -> None:
    """Write one message to an unbuffered pipe. A buffered one, in use by a thread, would hold up Python's exit."""
    for part in (len(content).to_bytes(_LENGTH_BYTES), content):
        rest = memoryview(part)
        while rest:
            rest = rest[pipe.write(rest) :]


def receive(pipe: IO[bytes]) -> bytearray:
    """Read one message, or raise EOFError if the other process has ended."""
    return _read(pipe, int.from_bytes(_read(pipe, _LENGTH_BYTES)))


def _read(pipe: IO[bytes], size: int) -> bytearray:
    content = bytearray()
    while len(content) < size:
        if not (part := pipe.read(min(size - len(content), _PIPE_BYTES))):
            raise EOFError
        content += part
    return content
