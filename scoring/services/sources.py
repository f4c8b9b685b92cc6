"""The places that cases come from, as the command line and Python name them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from scoring.core.errors import InputError
from scoring.core.outcomes import Row
from scoring.core.text import LONGEST_NAME, shorten
from scoring.formats.files import ReadOptions, read_rows
from scoring.store import datasets
from scoring.store.datasets import Dataset
from scoring.tracking import sources as mlflow_sources

MLFLOW_DATASET = "mlflow-dataset:"
MLFLOW_TRACES = "mlflow-traces:"
STORED = "stored:"


class Source(Struct):
    # What the dataset is called, and what messages call the source.
    name: str
    label: str
    rows: Iterable[Row]

    def store(self) -> Dataset:
        return datasets.add(shorten(self.name, LONGEST_NAME), self.rows, source=self.label)


def open_source(location: str, options: ReadOptions | None = None, trace_filter: str = "") -> Source:
    if location.startswith(MLFLOW_TRACES):
        experiment = location.removeprefix(MLFLOW_TRACES)
        return Source(f"Traces of {experiment}", location, mlflow_sources.trace_rows(experiment, trace_filter))
    if trace_filter:
        raise InputError(f"A filter applies only to traces, as in {MLFLOW_TRACES}EXPERIMENT.")
    if location.startswith(MLFLOW_DATASET):
        name = location.removeprefix(MLFLOW_DATASET)
        return Source(name, location, mlflow_sources.dataset_rows(name))
    if location.startswith(STORED):
        name = location.removeprefix(STORED)
        return Source(name, name, _stored_rows(name))
    path = Path(location).expanduser()
    return Source(dataset_name(path.name), path.name, read_rows(path, options or ReadOptions()))


def dataset_name(file_name: str) -> str:
    stem = Path(file_name).stem
    return stem.removesuffix(".evalset_result").removesuffix(".evalset").removesuffix(".test") or stem


def _stored_rows(name: str) -> Iterator[Row]:
    versions = datasets.versions(name)
    if not versions:
        raise InputError(f"No stored dataset is named “{name}”. The Datasets page lists them.")
    return datasets.rows(versions[0])
