"""A travel agent in three versions, and the cases that tell them apart. It needs no key."""

from pathlib import Path

CASES = Path(__file__).with_name("cases.jsonl")
AGENTS = Path(__file__).with_name("agents")
