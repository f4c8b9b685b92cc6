import asyncio
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import mlflow
import pytest
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from opentelemetry import context
from opentelemetry.instrumentation.threading import ThreadingInstrumentor

from scoring.agents import outages
from tests.agents.playing import answer, calls, opened, result
from tests.support import scripted_agent
from tests.support.agents import call


@pytest.fixture(autouse=True)
def nothing_is_written(tmp_path, monkeypatch):
    folder = tmp_path / "working"
    folder.mkdir()
    monkeypatch.chdir(folder)
    yield
    assert list(folder.iterdir()) == []


@mlflow.trace(span_type="TOOL")
def weather(city):
    return f"Sun in {city}"


def undecorated(city):
    return weather(city)


@mlflow.trace
def decorated(city):
    return weather(city)


async def asynchronous(city):
    await asyncio.sleep(0.01)
    return weather(city)


@mlflow.trace
async def decorated_asynchronous(city):
    return await asyncio.to_thread(weather, city)


def streaming(city):
    yield from weather(city)


async def streaming_asynchronously(city):
    for letter in weather(city):
        yield letter


POOL = ThreadPoolExecutor(2)


def pooled(city):
    return POOL.submit(weather, city).result()


def threaded(city):
    found = []
    thread = threading.Thread(target=lambda: found.append(weather(city)))
    thread.start()
    thread.join()
    return found[0]


class Worker(threading.Thread):
    def run(self):
        self.found = weather(self.name)


def in_a_thread_of_its_own_class(city):
    worker = Worker(name=city)
    worker.start()
    worker.join()
    return worker.found


def on_a_timer(city):
    found = Future()
    threading.Timer(0, lambda: found.set_result(weather(city))).start()
    return found.result()


async def in_an_executor(city):
    return await asyncio.get_running_loop().run_in_executor(None, threaded, city)


class Instance:
    async def __call__(self, city):
        return weather(city)


@pytest.mark.parametrize(
    "function",
    [
        *(undecorated, decorated, asynchronous, decorated_asynchronous, streaming, streaming_asynchronously),
        *(pooled, threaded, in_a_thread_of_its_own_class, on_a_timer, in_an_executor),
        *(Instance(), weather, lambda city: asynchronous(city)),
    ],
)
@pytest.mark.parametrize("isolated_tracing", ["true", "false"])
def test_each_case_gets_its_own_tool_calls(function, isolated_tracing, monkeypatch):
    monkeypatch.setenv("MLFLOW_USE_DEFAULT_TRACER_PROVIDER", isolated_tracing)
    cities = ["Oslo", "東京", "Lima", "Rome"]
    with opened(function) as agent:
        outcomes = agent.play_together([{"city": city} for city in cities])
    for city, outcome in zip(cities, outcomes, strict=True):
        assert calls(outcome) == [("weather", {"city": city})]
        assert answer(outcome) == result(outcome) == f"Sun in {city}"


def test_a_span_in_a_pool_stays_under_the_span_that_sent_it():
    @mlflow.trace(span_type="TOOL")
    def forecast(city):
        return pooled(city)

    with opened(forecast) as agent:
        [outer] = agent.play({"city": "Oslo"}).root.steps[0].steps
    assert (outer.name, [inner.name for inner in outer.steps]) == ("forecast", ["weather"])


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("piece", "timeout", "cause"), [("x" * 10**6, 60, "limit of 100 MB"), ("", 0.2, "not finish")], ids=["size", "time"]
)
def test_a_stream_without_end_is_stopped(is_async, piece, timeout, cause):
    stopped = threading.Event()

    def function(question):
        try:
            while True:
                yield piece
        finally:
            stopped.set()

    async def async_function(question):
        try:
            while True:
                yield piece
        finally:
            stopped.set()

    with opened(async_function if is_async else function, timeout=timeout) as agent:
        assert cause in agent.play("go").failure.message
        assert stopped.wait(30)


def test_a_row_runs_once_and_is_not_changed():
    seen = []

    def function(items):
        seen.append(list(items))
        items.clear()

    inputs = {"items": [1]}
    with opened(function) as agent:
        outcome = agent.play(inputs)
    assert (seen, inputs, answer(outcome), calls(outcome)) == ([[1]], {"items": [1]}, "", [])


def test_a_conversation_shares_its_state_and_session():
    def function(question, state, session_id):
        state["said"].append(question)
        return {"said": state["said"], "session": session_id}

    with opened(function) as agent:
        first, second = (agent.play("a", "b", state={"said": ["start"]}) for _ in range(2))
    assert [reply.output["said"] for reply in second.replies] == [["start", "a"], ["start", "a", "b"]]
    assert len({reply.output["session"] for reply in first.replies + second.replies}) == 2


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("error", "cause"),
    [(KeyError("x"), "KeyError: 'x'"), (TimeoutError("db"), "TimeoutError: db"), (SystemExit(2), "SystemExit: 2")],
)
def test_an_exception_fails_only_its_case(is_async, error, cause):
    def function(question):
        if question == "bad":
            raise error
        return question

    async def async_function(question):
        return function(question)

    with opened(async_function if is_async else function) as agent:
        failed = agent.play("good", "bad", "never")
        assert answer(agent.play("next")) == "next"
    assert (failed.failure.kind, len(failed.replies)) == ("crash", 2)
    assert re.fullmatch(rf"{cause} \(\S*test_function.py, line \d+\)", failed.failure.message)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_blocks_times_out_and_later_cases_run(is_async):
    release = threading.Event()

    def function(question):
        return release.wait() if question == "hang" else question

    async def async_function(question):
        return function(question)

    with opened(async_function if is_async else function, timeout=1) as agent:
        assert agent.play("hang").failure.kind == "timeout"
        assert answer(agent.play("next")) == "next"
    release.set()


def test_an_async_call_that_times_out_is_cancelled():
    cancelled = threading.Event()

    async def function(question):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with opened(function, timeout=0.5) as agent:
        assert agent.play("hang").failure.message == "The agent did not finish within 0.5 seconds."
        assert cancelled.wait(30)


def adk_agent(*tools):
    model = scripted_agent.ScriptedModel(model="scripted")
    return LlmAgent(name="outer", model=model, instruction="Be brief.", tools=list(tools))


@pytest.mark.parametrize("is_async", [False, True])
def test_an_adk_runner_in_the_process(is_async):
    helper = LlmAgent(name="helper", model=scripted_agent.ScriptedModel(model="s"), tools=[scripted_agent.lookup])
    runner = InMemoryRunner(adk_agent(mlflow.trace(scripted_agent.lookup, span_type="TOOL"), AgentTool(helper)))
    runner.auto_create_session = True

    def function(question, session_id):
        weather("Before")
        for event in runner.run(user_id="u", session_id=session_id, new_message=types.UserContent(question)):
            if event.is_final_response():
                weather("After")
                return event.content
        return None

    async def async_function(question, session_id):
        weather("Before")
        async for event in runner.run_async(
            user_id="u", session_id=session_id, new_message=types.UserContent(question)
        ):
            if event.is_final_response():
                weather("After")
                return event.content
        return None

    request = call("lookup", city="Inner")
    with opened(async_function if is_async else function) as agent:
        outcome = agent.play(f"{call('lookup', city='Oslo')} & {call('helper', request=request)} | say Done.")
    assert calls(outcome) == [
        ("weather", {"city": "Before"}),
        ("lookup", {"city": "Oslo"}),
        ("helper", {"request": request}),
        ("weather", {"city": "After"}),
    ]
    assert outcome.replies[0].tool_calls[1].result == {"city": "Oslo", "weather": "sunny"}
    assert (answer(outcome), outcome.effort.input_tokens, outcome.effort.model) == ("Done.", 40, "scripted-1")
    assert (outcome.agents[0].instructions, outcome.agents[0].tools[0]["name"]) == ("Be brief.", "lookup")


CALLER = """
import threading, mlflow
from concurrent.futures import ThreadPoolExecutor
from tests.agents.playing import calls, opened
from tests.agents.test_function import adk_agent, call, scripted_agent, weather, InMemoryRunner

pool = ThreadPoolExecutor(1)

def methods():
    return [dict(vars(owner)) for owner in (threading.Thread, threading.Timer, ThreadPoolExecutor)]

async def function(question):
    pool.submit(weather, "During").result()
    await InMemoryRunner(adk_agent(scripted_agent.lookup)).run_debug(question, quiet=True)

before = methods()
mlflow.set_tracking_uri("sqlite:///own.db")
weather("Before")
with opened(function) as agent:
    outcome = agent.play(call("lookup", city="Oslo"))
    pool.submit(weather, "Meanwhile").result()
assert calls(outcome) == [("weather", {"city": "During"}), ("lookup", {"city": "Oslo"})]
weather("After")
pool.submit(weather, "Later").result()
mlflow.flush_trace_async_logging()
traces = mlflow.search_traces(locations=["0"], return_type="list")
ours = [span.inputs for trace in traces for span in trace.data.spans if span.name in ("weather", "call")]
assert sorted(inputs["city"] for inputs in ours) == ["After", "Before", "Later", "Meanwhile"], ours
assert methods() == before
"""


@pytest.mark.parametrize("isolated_tracing", ["true", "false"])
def test_the_callers_own_tracing_is_left_as_it_was(tmp_path, isolated_tracing):
    paths = os.pathsep.join([os.environ.get("PYTHONPATH", ""), str(Path(__file__).parents[2])])
    variables = {**os.environ, "PYTHONPATH": paths, "MLFLOW_USE_DEFAULT_TRACER_PROVIDER": isolated_tracing}
    done = subprocess.run([sys.executable, "-c", CALLER], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("moment", ["before", "during"])
def test_the_callers_own_instrumentation_of_threads_stays_on(moment):
    instrumentor = ThreadingInstrumentor()

    def function(city):
        if moment == "during":
            instrumentor.instrument()
        return pooled(city)

    if moment == "before":
        instrumentor.instrument()
    token = context.attach(context.set_value("own", "kept"))
    try:
        with opened(function) as agent:
            assert calls(agent.play("Oslo")) == [("weather", {"city": "Oslo"})]
        assert POOL.submit(context.get_value, "own").result() == "kept"
    finally:
        context.detach(token)
        instrumentor.uninstrument()
    assert not hasattr(threading.Thread.start, "__wrapped__")


def test_a_function_that_times_out_keeps_its_finished_calls_and_names_the_one_it_waits_for():
    release = threading.Event()

    @mlflow.trace(span_type="TOOL")
    def refund(order):
        release.wait(30)

    def function(question):
        weather("Oslo")
        refund("A1")

    with opened(function, timeout=3) as agent:
        outcome = agent.play("Go")
        release.set()
    assert outcome.root.source == "spans" and outcome.failure.message.endswith("waiting for the tool `refund`.")
    found, stuck = outcome.root.steps[0].steps
    assert (found.error, stuck.input, stuck.error.kind) == (None, {"order": "A1"}, "timeout") and found.output


def test_a_runner_within_a_function_waits_out_a_quota(monkeypatch):
    monkeypatch.setattr(outages, "backoff", lambda _: 0.05)
    refusals = ["raise 429 RESOURCE_EXHAUSTED"] * 2

    class Throttled(scripted_agent.ScriptedModel):
        async def generate_content_async(self, llm_request, stream=False):
            yield scripted_agent.respond(refusals.pop() if refusals else "say At last.")

    runner = InMemoryRunner(LlmAgent(name="shop", model=Throttled(model="s")))

    async def function(question, session_id):
        return (await runner.run_debug(question, session_id=session_id, quiet=True))[-1].content

    with opened(function) as agent:
        outcome = agent.play("Hi")
    assert (answer(outcome), outcome.root.source, outcome.root.steps[0].steps[0].retries) == ("At last.", "plugin", 2)
