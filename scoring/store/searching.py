"""Finding the cases that hold some words."""

import numpy as np
from sqlalchemy import select

from scoring.core.runs import Run
from scoring.core.tables import Array
from scoring.store import contents
from scoring.store.database import reading
from scoring.store.queries import holds_text
from scoring.store.schema import live_outcomes


def search(run: Run, text: str) -> Array:
    """Find the positions of the cases that hold the text, in the case itself or in what the agent did."""
    if run.spec.agent:
        c = live_outcomes.c
        with reading() as connection:
            query = select(c.position).where(c.owner == run.number, holds_text(connection, c.body, text))
            answered = np.array(connection.scalars(query).all(), int)
    else:
        answered = contents.search_recordings(run.dataset, text)
    return np.union1d(contents.search_cases(run.dataset, text), answered)
