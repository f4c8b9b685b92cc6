"""The worker process's life."""

import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from scoring import tracking
from scoring.core.errors import ServiceError
from scoring.tracking import process
from tests.support.agents import wait_until

BUSY_PARENT = """
import sys
from pathlib import Path
from scoring.tracking import process
from tests.tracking.test_process import announce_and_sleep
process.call(announce_and_sleep, Path(sys.argv[1]))
"""


def worker_id(_client):
    print("Libraries print, too.")
    return os.getpid()


def announce_and_sleep(_client, file):
    file.write_text(str(os.getpid()))
    time.sleep(600)


def die(_client):
    os._exit(1)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_is_started_early_kept_and_replaced_when_it_dies(embedded):
    process.end_idle()
    before = set(psutil.Process().children())
    process.start_early()
    [early] = set(psutil.Process().children()) - before
    assert process.call(worker_id) == process.call(worker_id) == early.pid

    with pytest.raises(ServiceError, match="ended unexpectedly"):
        process.call(die)
    assert process.call(worker_id) != early.pid


def test_a_worker_that_makes_no_progress_is_killed_at_its_deadline(embedded, monkeypatch):
    frozen = process.call(worker_id)
    os.kill(frozen, signal.SIGSTOP)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setattr(process, "GRACE_SECONDS", 1)

    with pytest.raises(ServiceError, match="no progress for 2 seconds"):
        process.call(worker_id)
    assert has_ended(frozen)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_busy_worker_ends_with_its_parent(embedded, tmp_path, ending):
    file = tmp_path / "worker"
    with subprocess.Popen([sys.executable, "-c", BUSY_PARENT, file], cwd=Path(__file__).parents[2]) as parent:
        try:
            wait_until(lambda: file.exists() and file.read_text())
            parent.send_signal(ending)
            wait_until(lambda: has_ended(int(file.read_text())), 5)
            assert parent.wait(5) == -ending
        finally:
            parent.kill()


def test_a_file_in_the_users_folder_is_not_taken_for_mlflow(embedded, tmp_path, monkeypatch):
    (tmp_path / "mlflow.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    process.end_idle()

    assert process.call(worker_id) != os.getpid()


def test_only_one_module_imports_what_mlflow_does_not_document():
    beyond = set()
    for file in Path(tracking.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
                beyond |= {file.name for name in modules if name.startswith("mlflow.") and name != "mlflow.entities"}

    assert beyond == {"undocumented.py"}
