"""One stored version of a dataset."""

from msgspec import Struct

from scoring.core.spec import DatasetFacts


class Dataset(Struct):
    id: int
    name: str
    version: int
    note: str
    created_at: float
    content_hash: str
    cases_hash: str
    facts: DatasetFacts

    @property
    def label(self) -> str:
        return self.name if self.version == 1 else f"{self.name} (version {self.version})"

    def same_as(self, other: Dataset) -> bool:
        """Tell whether these are the same cases under any file name, or two versions of one dataset."""
        return self.cases_hash == other.cases_hash or self.name == other.name
