"""Datasets as files to download. Each is written only when its button is clicked."""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from scoring.core import settings
from scoring.formats.writers import write_dataset, write_template
from scoring.store import datasets
from scoring.store.datasets import Dataset

_EXPORTS = {".xlsx": "Excel (.xlsx)", ".evalset.json": "ADK eval set", ".jsonl": "JSON Lines"}


def export_menu(dataset: Dataset) -> None:
    stem = re.sub(r"\W+", "_", dataset.name[:50]).strip("_") or "dataset"

    def write(path: Path) -> None:
        write_dataset(datasets.rows(dataset), path, dataset.name)

    with st.popover("Export", icon=":material/download:"):
        for suffix, label in _EXPORTS.items():
            _download(label, f"{stem}_v{dataset.version}{suffix}", write, width="stretch")


def template_button() -> None:
    label = "Download a spreadsheet to fill in"
    _download(label, "cases_template.xlsx", write_template, type="tertiary", icon=":material/download:")


def _download(label: str, name: str, write: Callable[[Path], None], **look: Any) -> None:
    st.download_button(label, partial(_written, name, write), name, on_click="ignore", **look)


def _written(name: str, write: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory(dir=settings.home()) as folder:
        write(Path(folder, name))
        return Path(folder, name).read_bytes()
