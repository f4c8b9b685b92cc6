"""An agent's folder, on real servers."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from scoring.agents import fresh_copies
from scoring.core.errors import InputError, ServiceError
from tests.agents.playing import answer, calls, case, opened, result
from tests.support.agents import call, logged, wait_until, with_oldest_adk, write_agent

KEY = "key-from-the-dotenv-file"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def agent(project):
    folder = write_agent(project / "2nd agent-東京", log=project / "log")
    (folder / ".env").write_text(f"SHOP_API_KEY={KEY}\nCOLOUR=green\nSHAPE=round\n", "utf-8-sig")
    before = sorted(folder.rglob("*"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPE", "square")
        patch.setenv("SCOREDECK_AGENT_TOKEN", "meant-for-another-server")
        with opened(folder) as running:
            patch.undo()
            yield running
    assert sorted(folder.rglob("*")) == before


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def processes_in(mark):
    """The blocked copy, its host, and a child of its tool."""
    wait_until(lambda: mark.exists() and mark.read_text())
    return [int(pid) for pid in mark.read_text().split()]


def test_what_a_turn_did_is_captured(agent):
    outcome = agent.play({"query": f"{call('lookup', city='Oslo')} & {call('lookup', city='東京')} | say 晴れ"})
    assert answer(outcome) == "晴れ"
    assert calls(outcome) == [("lookup", {"city": "Oslo"}), ("lookup", {"city": "東京"})]
    assert [made.result["city"] for made in outcome.replies[0].tool_calls] == ["Oslo", "東京"]
    assert (outcome.effort.input_tokens, outcome.effort.output_tokens, outcome.effort.model) == (20, 6, "scripted-1")
    assert outcome.effort.seconds > 0
    root, specialist = outcome.agents
    assert (root.instructions, specialist.name) == ("Follow the script.", "specialist")
    assert root.tools[0]["description"] == "The weather in a city."


def test_a_transfer(agent):
    outcome = agent.play(call("transfer_to_agent", agent_name="specialist"))
    assert (answer(outcome), outcome.replies[0].transfers) == ("The specialist answers.", ["specialist"])
    assert calls(outcome) == [("transfer_to_agent", {"agent_name": "specialist"})]


def test_a_large_result_from_a_tool_that_skips_summarization(agent):
    assert result(agent.play(call("show", text="x\u2028", times=200_000))) == {"shown": "x\u2028" * 200_000}


def test_a_conversation_keeps_its_state_and_the_next_case_starts_afresh(agent):
    turns = [call("remember", key=key, value="1") for key in ("a", "user:b", "app:c")]
    outcome = agent.play(*turns, call("recall"), state={"start": 0})
    assert result(outcome) == {"state": {"start": 0, "a": "1", "user:b": "1", "app:c": "1"}}
    assert result(agent.play(call("recall"))) == {"state": {}}


def test_a_chats_earlier_messages_reach_the_agent(agent):
    said = [("system", "Ignored."), ("user", "Hello."), ("assistant", "Hi."), ("user", call("history"))]
    outcome = agent.play({"messages": [{"role": role, "content": text} for role, text in said]})
    assert result(outcome) == {"said": ["Hello.", "Hi."]}


@pytest.mark.parametrize(
    ("name", "value"),
    [("COLOUR", "green"), ("SHAPE", "square"), ("SHOP_API_KEY", "[hidden]"), ("SCOREDECK_AGENT_TOKEN", None)],
)
def test_the_agents_variables(agent, name, value):
    assert result(agent.play(call("variable", name=name)))["value"] == value


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("raise Out of quota", "RuntimeError: Out of quota"),
        ("refuse SAFETY", "SAFETY: The model would not answer."),
        (call("fail", key="SHOP_API_KEY"), "KeyError: '[hidden]'"),
        (call("die", how="exit"), "SystemExit: No more."),
        (call("die", how="at once"), "The agent's process ended with exit status 3. It last printed: Going down."),
        (call("die", how="signal"), "The agent's process ended with signal 9"),
    ],
)
def test_a_fault_fails_its_case_once_with_its_cause(agent, project, order, cause):
    outcome = agent.play("say First.", order, "say Never.")
    assert outcome.failure.kind == "crash"
    assert outcome.failure.message.startswith(cause)
    assert [reply.answer for reply in outcome.replies] == ["First.", ""]
    assert answer(agent.play("say Next.")) == "Next."
    assert logged(project / "log")[-3:] == ["say First.", order, "say Next."]


def test_only_the_end_of_what_a_case_prints_is_kept(agent):
    outcome = agent.play(call("chatter", megabytes=50), call("die", how="at once"))
    assert outcome.replies[0].tool_calls[0].result["stored"] <= 2**20
    assert outcome.failure.message.endswith("xxxGoing down.")
    agent.play(call("chatter", megabytes=1))
    assert agent.play(call("die", how="at once")).failure.message.endswith("It last printed: Going down.")


def test_cases_beside_one_that_blocks_or_dies_are_unharmed(agent, project, tmp_path):
    release, mark = tmp_path / "release", tmp_path / "mark"
    innocents = [f"innocent {number}" for number in range(10)]

    async def scene():
        blocked = asyncio.create_task(agent.agent.run(case(call("block", until=str(release), mark=str(mark)))))
        await asyncio.to_thread(processes_in, mark)
        others = await asyncio.gather(*(agent.agent.run(case(text)) for text in [call("die", how="now"), *innocents]))
        release.touch()
        return await blocked, others

    blocked, (dead, *others) = agent.runner.run(scene())
    assert (blocked.failure, dead.failure.kind) == (None, "crash")
    assert [answer(outcome) for outcome in others] == innocents
    assert sorted(text for text in logged(project / "log") if text in innocents) == innocents


def test_a_case_that_times_out_is_stopped_and_a_killed_host_is_replaced(tmp_path):
    mark = tmp_path / "mark"
    with opened(write_agent(tmp_path / "agent"), timeout=2, concurrency=1) as agent:
        stuck, queued = agent.play_together([call("block", until="never", mark=str(mark)), "say Waited."])
        assert stuck.failure.kind == "timeout"
        assert stuck.failure.message.endswith("within 2 seconds. It was waiting for the tool `block`.")
        assert answer(queued) == "Waited."
        copy, host, child = processes_in(mark)
        wait_until(lambda: not alive(copy) and not alive(child))
        os.kill(host, signal.SIGKILL)
        agent.runner.run(asyncio.wait([agent.agent.copies._host._listening]))
        assert answer(agent.play("say Back.")) == "Back."


RUN = """
import sys
from tests.agents.playing import opened
with opened(sys.argv[1]) as agent:
    agent.play(sys.argv[2])
"""


@pytest.mark.parametrize("moment", ["loading", "playing"])
def test_nothing_outlives_a_killed_run(tmp_path, moment):
    mark = tmp_path / "mark"
    folder = write_agent(tmp_path / "agent", code=f"block('never', {str(mark)!r})" if moment == "loading" else "")
    order = call("block", until="never", mark=str(mark))
    with subprocess.Popen([sys.executable, "-c", RUN, folder, order], cwd=Path(__file__).parents[2]) as run:
        try:
            pids = processes_in(mark)
        finally:
            run.kill()
    wait_until(lambda: not any(map(alive, pids)))
    assert [path.name for path in folder.iterdir()] == ["agent.py"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import os\nos.environ['NO_SUCH_NAME']", r"KeyError: 'NO_SUCH_NAME' \(\w+/agent.py, line 2\)"),
        ("import no_such_package", "No module named 'no_such_package'.*Install what is missing"),
        ("import os\nprint('x' * 50_000_000, os.fstat(1).st_size < 2**20)\nos._exit(3)", "status 3.*xxx True$"),
        ("from google.adk.tools.mcp_tool import McpToolset", "pip install --upgrade 'mcp'"),
        ("root_agent = 'text'", "must define `root_agent`"),
    ],
)
def test_an_agent_that_cannot_be_loaded(tmp_path, source, cause):
    (tmp_path / "agent.py").write_text(source)
    with pytest.raises(InputError, match=cause), opened(tmp_path):
        pass


def test_an_agent_that_never_finishes_loading(tmp_path, monkeypatch):
    monkeypatch.setattr(fresh_copies, "LOAD_SECONDS", 0.5)
    (tmp_path / "agent.py").write_text("import time\ntime.sleep(600)")
    with pytest.raises(InputError, match="still loading"), opened(tmp_path):
        pass


def test_an_agent_that_only_one_process_can_load_until_it_breaks(tmp_path):
    lock = "import fcntl\nheld = open('lock', 'w')\nfcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)"
    folder = write_agent(tmp_path / "agent", code=lock, latency=0.2)
    with opened(folder) as agent:
        assert [answer(outcome) for outcome in agent.play_together("abcdef")] == list("abcdef")
        wait_until(lambda: agent.runner.run(asyncio.sleep(0.05)) or agent.agent.copies._ready.qsize())
        (folder / "agent.py").write_text("raise OSError('Disk full')")
        assert answer(agent.play("loaded before")) == "loaded before"
        for _ in range(2):
            with pytest.raises(ServiceError, match=r"could not be started again\. OSError: Disk full"):
                agent.play("next")


def test_two_versions_of_one_package_at_once_one_in_its_own_environment(tmp_path):
    # The name of a module that ADK has imported by then.
    folders = [tmp_path / version / "email" for version in ("old", "new")]
    for folder in folders:
        write_agent(folder, code="from .words import ANSWERS\nSETTINGS['answers'] = ANSWERS")
        (folder / "__init__.py").write_text("from . import agent")
        (folder / "words.py").write_text(f"ANSWERS = {{'which': {folder.parent.name!r}}}")
    venv = with_oldest_adk(tmp_path / "new")

    with opened(folders[0]) as old, opened(folders[1]) as new:
        assert [answer(agent.play("which")) for agent in (old, new)] == ["old", "new"]
        prefixes = [result(agent.play(call("variable", name="PATH")))["prefix"] for agent in (old, new)]
    assert prefixes == [sys.prefix, str(venv)]
    assert not [path for folder in folders for path in folder.rglob("__pycache__")]


WORKFLOW = """
from google.adk import Workflow
from google.adk.apps import App

def shout(node_input: str):
    return node_input.upper()

app = App(name="named_otherwise", root_agent=Workflow(name="flow", edges=[("START", root_agent, shout)]))
"""


def test_an_app_around_a_workflow_answers_with_its_last_node(tmp_path):
    with opened(write_agent(tmp_path / "flow", code=WORKFLOW)) as agent:
        outcome = agent.play(f"{call('lookup', city='Oslo')} | say Sunny.")
    assert (answer(outcome), calls(outcome)) == ("SUNNY.", [("lookup", {"city": "Oslo"})])


def test_an_agent_that_is_imported_for_each_case_cannot_change_during_the_run(tmp_path):
    folder = write_agent(tmp_path / "agent", code="held = open('log', 'w')")
    with opened(folder, concurrency=1) as agent:
        assert answer(agent.play("first")) == "first"
        write_agent(folder, answers={"next": "say Another version."})
        with pytest.raises(ServiceError, match=r"agent\.py was changed during the run"):
            for _ in range(5):
                assert answer(agent.play("next")) == "next"
