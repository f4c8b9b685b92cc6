"""A real Dask scheduler and workers on loopback, for tests and benchmarks."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from tests.support.agents import wait_until
from tests.support.mlflow_server import free_port

# Dask serves a few pages even without its dashboard, on every address unless it is told otherwise.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, env):
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.log = Path(folder, "log")
        self.workers = []
        self.environment = os.environ | env | {"SCOREDECK_HOME": str(Path(folder, "home"))}
        self.scheduler = self._start("scheduler", "--port", str(port))

    def have_workers(self, count):
        """Starts as many as are missing, and waits until the scheduler knows of exactly those."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = "--no-nanny", "--nthreads", "1", "--local-directory", str(self.log.parent)
        self.workers += [self._start("worker", self.address, *options) for _ in range(count - len(self.workers))]
        with Client(self.address, timeout=120, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count, 120)

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with self.log.open("ab") as log:
            return subprocess.Popen(line, cwd=self.log.parent, env=self.environment, stdout=log, stderr=log)


@contextmanager
def dask_cluster(workers, env=None):
    """`env` is added to the scheduler's and the workers' environment, and not to this process's."""
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder, env or {})
        try:
            cluster.have_workers(workers)
            yield cluster
        finally:
            cluster.stop()
