"""The places that cases come from: files, uploads, Python, MLflow and the store."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec import Struct

from scoring.core.datasets import Dataset
from scoring.core.errors import InputError, ServiceError
from scoring.core.outcomes import Row
from scoring.core.scratch import scratch_path
from scoring.core.spec import DatasetFacts
from scoring.core.text import LONGEST_NAME, shorten
from scoring.formats import files
from scoring.formats.adk.folders import folder_rows, is_folder
from scoring.formats.files import ENCODINGS, ROLES, SUFFIXES, Preview, ReadOptions
from scoring.formats.rows import to_row
from scoring.store import contents, datasets
from scoring.store.intake import Intake, count_rows, taken_in
from scoring.tracking import sources as mlflow
from scoring.tracking.experiments import list_experiments as mlflow_experiments
from scoring.tracking.sources import list_datasets as mlflow_datasets

__all__ = [
    "ENCODINGS",
    "ROLES",
    "SUFFIXES",
    "Cases",
    "Preview",
    "ReadOptions",
    "Source",
    "as_file",
    "from_location",
    "from_mlflow_dataset",
    "from_python",
    "from_traces",
    "from_upload",
    "mlflow_datasets",
    "mlflow_experiments",
    "preview_upload",
]

MLFLOW_DATASET = "mlflow-dataset:"
MLFLOW_TRACES = "mlflow-traces:"
STORED = "stored:"

# Cases that a run can be planned on, whether or not they are stored yet.
Cases = Dataset | Intake


class Source(Struct):
    """Its rows are read only when they are asked for, and only once."""

    # What the dataset is called, and what messages call the source.
    name: str
    label: str
    rows: Iterable[Row]
    stored: Dataset | None = None

    def count(self) -> DatasetFacts:
        """Check and count the cases, keeping nothing."""
        return self.stored.facts if self.stored else count_rows(self.label, self.rows)

    def checked(self) -> AbstractContextManager[Cases]:
        """Check every case and hold them ready, storing nothing."""
        if self.stored and self.stored.name == self.name:
            return nullcontext(self.stored)
        return taken_in(shorten(self.name, LONGEST_NAME), self.rows, self.label)


def from_location(location: str, options: ReadOptions | None = None, trace_filter: str = "") -> Source:
    """Open a DATASET as the command line names it."""
    if location.startswith(MLFLOW_TRACES):
        return from_traces(location.removeprefix(MLFLOW_TRACES), trace_filter)
    if trace_filter:
        raise InputError(f"A filter applies only to traces, as in {MLFLOW_TRACES}EXPERIMENT.")
    if location.startswith(MLFLOW_DATASET):
        return from_mlflow_dataset(name := location.removeprefix(MLFLOW_DATASET), name)
    if location.startswith(STORED):
        stored = datasets.latest(location.removeprefix(STORED))
        return Source(stored.name, stored.name, contents.rows(stored), stored)
    path, options = Path(location).expanduser(), options or ReadOptions()
    if is_folder(location):
        return Source(name := path.resolve().name, name, folder_rows(path, options))
    return Source(_dataset_name(path.name), path.name, files.read_rows(path, options))


def from_traces(experiment: str, trace_filter: str = "", newest: int | None = None) -> Source:
    """Open the traces of an MLflow experiment."""
    rows = mlflow.trace_rows(experiment, trace_filter, newest)
    return Source(f"Traces of {experiment}", f"the traces of {experiment}", rows)


def from_mlflow_dataset(name_or_id: str, name: str) -> Source:
    """Open one of MLflow's evaluation datasets."""
    return Source(name, f"the MLflow dataset {name}", mlflow.dataset_rows(name_or_id))


def from_python(data: Any, name: str) -> Source:
    """Open a list of rows, a DataFrame or an MLflow dataset."""

    def rows() -> Iterator[Row]:
        frame = data.to_df() if hasattr(data, "to_df") else data
        records = frame.to_dict("records") if hasattr(frame, "columns") else frame
        if isinstance(records, Mapping) or not isinstance(records, Iterable):
            raise InputError(f"The data must be a list of rows, a DataFrame or a file, not {type(data).__name__}.")
        for number, record in enumerate(records, 1):
            yield to_row(record, f"row {number}")

    return Source(name, "The data", rows())


def from_upload(name: str, content: bytes, options: ReadOptions) -> Source:
    """Open a file that is held in memory."""

    def rows() -> Iterator[Row]:
        with as_file(content) as path:
            yield from files.read_rows(path, options, name)

    return Source(_dataset_name(name), name, rows())


def preview_upload(name: str, content: bytes, options: ReadOptions) -> Preview:
    """Read the start of a file that is held in memory. What cannot be read is the preview's `problem`."""
    try:
        with as_file(content) as path:
            return files.preview(path, options, name)
    except (InputError, ServiceError) as error:
        return Preview(problem=str(error))


@contextmanager
def as_file(content: bytes) -> Iterator[Path]:
    """Put an upload on disk for as long as it is being read, and no longer."""
    try:
        with scratch_path() as path:
            path.write_bytes(content)
            yield path
    except OSError as error:
        raise ServiceError(f"The file could not be put on the server's disk: {error.strerror or error}.") from error


def _dataset_name(file_name: str) -> str:
    stem = Path(file_name).stem
    return stem.removesuffix(".evalset_result").removesuffix(".evalset").removesuffix(".test") or stem
