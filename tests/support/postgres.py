"""A real PostgreSQL server on loopback, started from the installed programs."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.agents import wait_until
from tests.support.mlflow_server import free_port


def programs():
    """The folder of initdb and postgres. Debian keeps them off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    if not found:
        pytest.skip("PostgreSQL's server programs are not installed")
    return Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self.password = secrets.token_hex(12)
        self.folder, self._port, self._process = folder, free_port(), None
        # PostgreSQL refuses to run as root.
        self._as = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(folder, "postgres")
        (folder / "password").write_text(self.password)
        # The C locale knows the letter case of ASCII alone, which is the hardest setting for search.
        options = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        command = [programs() / "initdb", *options, "--no-sync", "data"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, **self._as)

    def url(self, name):
        return f"postgresql://tester:{self.password}@127.0.0.1:{self._port}/{name}"

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300"]
        command = [programs() / "postgres", "-D", "data", "-p", str(self._port), *(f"--{s}" for s in settings)]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self._as)
        wait_until(self._answers)

    def stop(self):
        """At once, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True
        return False


@contextmanager
def postgres_server():
    # Not under pytest's own folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
