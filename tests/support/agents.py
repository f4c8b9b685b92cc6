"""Scripted ADK agents for tests and benchmarks.

The scripted model reads its orders from the question, which is steps joined by " | ":

    call NAME {"json": "arguments"}   call a tool (see scripted_agent.py); several calls joined by " & " go at once
    say TEXT                          answer TEXT
    raise TEXT                        the model raises RuntimeError(TEXT)
    refuse CODE                       the model gives an error code and no answer

Any other step is answered with itself. After a last call, the answer is the tool's result as JSON.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SCRIPTED_AGENT = Path(__file__).with_name("scripted_agent.py")


def write_agent(folder, *, latency=0.0, log=None, answers=None, code=""):
    """Write an agent's folder and return it.

    `latency` is the seconds that each model call takes. `log` is a file that gets each question (see
    `logged`). `answers` maps questions to orders. `code` is run at the end of agent.py.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"latency": latency, "log": log and str(log), "answers": answers or {}}
    source = f"{SCRIPTED_AGENT.read_text('utf-8')}\nSETTINGS.update({settings!r})\n{code}\n"
    (folder / "agent.py").write_text(source, "utf-8")
    return folder


def with_oldest_adk(project):
    """Give a project the environment that `make test-setup` made with the oldest ADK that is supported."""
    made = Path(sys.prefix) / "oldest-adk"
    assert (made / "ready").exists(), "run `make test-setup` first"
    (venv := project / ".venv").symlink_to(made)
    return venv


def write_gemini_agent(folder):
    """Write an agent that uses Gemini's real client. The stand-in has it look the question up, and answer "Sunny."."""
    agent = 'LlmAgent(name="shop", model="gemini-2.5-flash", instruction="WEATHER_AGENT", tools=[lookup])'
    return write_agent(folder, code=f"root_agent = {agent}")


def call(name, /, **arguments):
    return f"call {name} {json.dumps(arguments)}"


def logged(log):
    """The questions that the agent was asked, once for each time."""
    return [json.loads(line) for line in Path(log).read_text("utf-8").splitlines()] if Path(log).exists() else []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@contextmanager
def deployed(folder, token="", port=0):
    """The agent's URL on a real `adk api_server`."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-B", "-m", "google.adk.cli", "api_server", "--no_use_local_storage", "--no-reload"]
    server = subprocess.Popen(
        [*command, "--port", str(port), str(folder.parent)],
        env={**os.environ, "ADK_API_TOKEN": token},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def listening():
        assert server.poll() is None, "adk api_server ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening)
        yield f"http://127.0.0.1:{port}/apps/{folder.name}"
    finally:
        server.kill()
        server.wait()
