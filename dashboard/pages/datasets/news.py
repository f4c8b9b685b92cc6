"""Word that a dataset was saved. It outlasts the move to another view."""

from dashboard.widgets.page import announce
from scoring.core.datasets import Dataset
from scoring.core.text import counted, shorten


def announce_saved(dataset: Dataset, before: Dataset | None) -> None:
    """Say what was saved. `before` is the latest version before the save, if that may have changed nothing."""
    name = f"version {dataset.version} of “{shorten(dataset.name, 60)}”"
    if before and dataset.id <= before.id:
        announce(f"Nothing was new: this is {name}.")
    else:
        announce(f"Saved as {name}, with {counted(dataset.facts.cases, 'case')}.")
