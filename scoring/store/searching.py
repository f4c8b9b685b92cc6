"""Finding the cases that show all of some words, in any order and any letter case.

The database rules out the cases that lack a word anywhere in their JSON. Only the rest are read, to leave out those
that have it where nobody sees it, as in a key of the stored form or an id that Scoredeck made.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sqlalchemy import Column, Connection, case, select

from scoring.core import visible_text
from scoring.core.datasets import Dataset
from scoring.core.runs import Run
from scoring.core.tables import Array
from scoring.store.contents import IDS_A_QUERY, manifest_of
from scoring.store.database import reading
from scoring.store.encoding import read_case, read_outcome
from scoring.store.queries import among, holds_text, in_steps
from scoring.store.schema import live_outcomes, recordings, stored_cases

# Each word is a bit of one integer. Of a longer text, the longest words are enough to find it.
_MOST_WORDS = 30
_BODIES_A_FETCH = 100


@dataclass
class _Bodies:
    """Rows that hold JSON. Those with `keys[n]` in the column `key` belong to the case at `positions[n]`."""

    key: Column[Any]
    keys: Array
    positions: Array
    texts: Callable[[str], Iterator[str]]
    conditions: Sequence[Any] = ()


def search_cases(dataset: Dataset, text: str) -> Array:
    """Find the positions of the cases that show all the words."""
    return _search(dataset, text)


def search(run: Run, text: str) -> Array:
    """Find the positions of the cases that show all the words, in the case itself or in what the agent did."""
    if run.spec.agent:
        c, positions = live_outcomes.c, np.arange(run.dataset.facts.cases)
        answers = _Bodies(c.position, positions, positions, _outcome_texts, [c.owner == run.number])
    else:
        manifest = manifest_of(run.dataset)
        answers = _Bodies(recordings.c.id, manifest.recording_ids, manifest.recording_positions(), _outcome_texts)
    return _search(run.dataset, text, answers)


def _search(dataset: Dataset, text: str, *answers: _Bodies) -> Array:
    ids = manifest_of(dataset).case_ids
    # Half a character is stored as a question mark.
    text = text.encode(errors="replace").decode()
    if not (words := sorted(dict.fromkeys(text.split()), key=len, reverse=True)[:_MOST_WORDS]):
        return np.arange(len(ids))
    sources = _Bodies(stored_cases.c.id, ids, np.arange(len(ids)), _case_texts), *answers
    every, stored, shown = (1 << len(words)) - 1, np.zeros(len(ids), int), np.zeros(len(ids), int)
    with reading() as connection:
        held = [_stored_words(connection, source, words) for source in sources]
        for source, bits in zip(sources, held, strict=True):
            np.bitwise_or.at(stored, source.positions, bits)
        for source, bits in zip(sources, held, strict=True):
            unseen = np.where(stored[source.positions] == every, bits & ~shown[source.positions], 0)
            np.bitwise_or.at(shown, source.positions, _shown_words(connection, source, words, unseen))
    return np.flatnonzero(shown == every)


def _stored_words(connection: Connection, source: _Bodies, words: Sequence[str]) -> Array:
    """For each of the source's keys, the words that are anywhere in its JSON."""
    body = source.key.table.c.body
    bits = reduce(add, (case((holds_text(connection, body, w), 1 << n), else_=0) for n, w in enumerate(words)))
    query = select(source.key, bits).where(*source.conditions, bits > 0)
    found: dict[int, int] = {}
    for some in in_steps(np.unique(source.keys).tolist(), IDS_A_QUERY):
        for key, held in connection.execute(query.where(among(source.key, some))).all():
            found[key] = found.get(key, 0) | held
    return _for_keys(source, found)


def _shown_words(connection: Connection, source: _Bodies, words: Sequence[str], wanted: Array) -> Array:
    """For each of the source's keys, those of the `wanted` words that a person can see."""
    sought: dict[int, int] = {}
    for key, bits in zip(source.keys[wanted > 0].tolist(), wanted[wanted > 0].tolist(), strict=True):
        sought[key] = sought.get(key, 0) | bits
    folded = [(1 << number, word.casefold()) for number, word in enumerate(words)]
    query = select(source.key, source.key.table.c.body).where(*source.conditions)
    query = query.execution_options(yield_per=_BODIES_A_FETCH)
    lacking = dict(sought)
    for some in in_steps(sorted(sought), IDS_A_QUERY):
        for key, body in connection.execute(query.where(among(source.key, some))):
            for text in source.texts(body) if (bits := lacking[key]) else ():
                text = text.casefold()
                for bit, word in folded:
                    if word in text:
                        bits &= ~bit
                if not bits:
                    break
            lacking[key] = bits
    return _for_keys(source, {key: bits & ~lacking[key] for key, bits in sought.items()})


def _for_keys(source: _Bodies, found: dict[int, int]) -> Array:
    return np.array([found.get(key, 0) for key in source.keys.tolist()], int)


def _case_texts(body: str) -> Iterator[str]:
    return visible_text.of_case(read_case(body))


def _outcome_texts(body: str) -> Iterator[str]:
    return visible_text.of_outcome(read_outcome(body))
