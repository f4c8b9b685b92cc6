"""A person's verdict on one attempt."""

from msgspec import Struct


class Label(Struct):
    position: int
    repeat: int
    reviewer: str
    is_right: bool
    comment: str
    # The review queue that offered it, which tells whether it was chosen at random.
    queue: str
    created_at: float = 0.0
    published: bool = False
