import pytest

from benchmarks.workload import write_cases
from tests.faults.watching import judge  # noqa: F401


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / "cases.jsonl", 150)
