"""Datasets as files to download. Each is written only when its button is clicked."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from scoring.core.datasets import Dataset
from scoring.services import exports

_EXPORTS = {".xlsx": "Excel (.xlsx)", ".csv": "CSV", ".evalset.json": "ADK eval set", ".jsonl": "JSON Lines"}


def export_menu(dataset: Dataset) -> None:
    """Offer a dataset version in each format."""
    stem = re.sub(r"\W+", "_", dataset.name[:50]).strip("_") or "dataset"

    write = partial(exports.export_dataset, dataset)
    with st.popover("Export", icon=":material/download:"):
        for suffix, label in _EXPORTS.items():
            _download(label, f"{stem}_v{dataset.version}{suffix}", write, width="stretch")


def template_button() -> None:
    """Offer a spreadsheet with example rows."""
    label = "Download a spreadsheet to fill in"
    _download(label, "cases_template.xlsx", exports.write_template, type="tertiary", icon=":material/download:")


def _download(label: str, name: str, write: Callable[[Path], None], **look: Any) -> None:
    # Drawing the page again on the click could drop the file before the browser has fetched it.
    st.download_button(label, partial(exports.in_memory, write, name), name, on_click="ignore", **look)
