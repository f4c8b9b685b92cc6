import pytest

from benchmarks.workload import write_cases


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / "cases.jsonl", 150)
