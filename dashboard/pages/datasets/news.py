"""Word that a dataset was saved. It outlasts the move to another view."""

import streamlit as st

from scoring.core.text import counted, shorten
from scoring.store.datasets import Dataset
from scoring.wording.markdown import literal


def announce(words: str) -> None:
    st.session_state.setdefault("dataset_news", []).append(words)


def announce_saved(dataset: Dataset, before: Dataset | None) -> None:
    """`before` is the latest version before the save, if the save may have changed nothing."""
    name = f"version {dataset.version} of “{shorten(dataset.name, 60)}”"
    if before and dataset.id <= before.id:
        announce(f"Nothing was new: this is {name}.")
    else:
        announce(f"Saved as {name}, with {counted(dataset.facts.cases, 'case')}.")


def show_news() -> None:
    for words in st.session_state.pop("dataset_news", ()):
        st.toast(literal(words), duration="long")
