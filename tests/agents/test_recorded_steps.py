"""What the plugin records of agents of every shape, each in a forked copy."""

import subprocess
import sys

import pytest

from scoring.agents import cutting
from scoring.core.errors import InputError
from scoring.core.outcomes import reply_in
from scoring.core.steps import MODEL
from tests.agents.playing import answer, calls, opened, outline, result, step_named
from tests.support.agents import call, with_oldest_adk, write_agent

PARTS = """
from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool

PAID = []

def pay(amount: int) -> dict:
    PAID.append(amount)
    return {"paid": PAID}

def who(tool_context: ToolContext) -> dict:
    return {"user": tool_context.session.user_id}

async def nap(seconds: float) -> dict:
    await asyncio.sleep(seconds)
    return {}

class Fixed(BaseLlm):
    orders: list

    async def generate_content_async(self, llm_request, stream=False):
        response = respond(self.orders.pop(0))
        response.model_version = self.model
        if self.model == "grounded":
            response.grounding_metadata = types.GroundingMetadata(
                web_search_queries=["oslo"],
                grounding_chunks=[{"web": {"title": "yr.no"}}],
                grounding_supports=[{"segment": {"text": "It snows."}, "grounding_chunk_indices": [0]}],
            )
        yield response

def part(name, *orders, model="fixed", **more):
    return LlmAgent(name=name, model=Fixed(model=model, orders=list(orders)), **more)

def refuse(callback_context, llm_request):
    return LlmResponse(content=types.ModelContent("Not allowed."))

helper = LlmAgent(name="helper", model=ScriptedModel(model="scripted"), tools=[lookup, fail, nap])
loner = LlmAgent(name="loner", model=ScriptedModel(model="scripted"), tools=[lookup])
both = ParallelAgent(name="both", sub_agents=[part("left", "say L", output_key="found"), part("right", "say R")])
again = LoopAgent(name="again", max_iterations=2, sub_agents=[part("critic", "say 1", "say 2")])
root_agent = LlmAgent(
    name="root",
    model=ScriptedModel(model="scripted"),
    tools=[
        *(lookup, fail, die, remember, history, show, who, nap, pay),
        *(AgentTool(helper), AgentTool(loner, include_plugins=False)),
    ],
    sub_agents=[
        SequentialAgent(name="line", sub_agents=[both, again]),
        part("boomerang", 'call transfer_to_agent {"agent_name": "echo"}'),
        part("echo", "say Echo."),
        part("coder", "say ```python\\nprint(6 * 7)\\n```", "say 42", code_executor=UnsafeLocalCodeExecutor()),
        part("searcher", "say It snows.", model="grounded"),
        part("guarded", before_model_callback=refuse),
        part("cashier", 'call pay {"amount": 5}', "say Done.", tools=[FunctionTool(pay, require_confirmation=True)]),
    ],
)
"""


def line_of(folder, text):
    lines = (folder / "agent.py").read_text("utf-8").splitlines()
    return f"{folder.name}/agent.py, line {next(n for n, line in enumerate(lines, 1) if text in line)}"


@pytest.fixture(scope="module", params=["ours", "the oldest"])
def folder(request, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    if request.param == "the oldest":
        with_oldest_adk(project)
    return write_agent(
        project / "shop", code=PARTS, answers={"Doze": f"{call('lookup', city='Oslo')} | {call('nap', seconds=60)}"}
    )


@pytest.fixture(scope="module")
def agent(folder):
    with opened(folder) as running:
        yield running


def to(name):
    return call("transfer_to_agent", agent_name=name)


def test_a_tool_that_raises_keeps_its_arguments_its_place_and_the_calls_before(agent, folder):
    outcome = agent.play(f"{call('lookup', city='Oslo')} | {call('fail', key='A1')}")
    assert outline(outcome) == ["root", " model", " lookup", " model", " fail ! KeyError: 'A1'"]
    failed, place = step_named(outcome, "fail"), line_of(folder, "raise KeyError")
    assert (failed.input, failed.raised_at, failed.author) == ({"key": "A1"}, place, "root")
    assert failed.traceback == f"{place}, in fail\n    raise KeyError(os.environ.get(key, key))"
    assert outcome.failure.message == f"KeyError: 'A1' ({place})"


@pytest.mark.parametrize("tool", ["helper", "loner"])
def test_an_agent_within_a_tool_is_recorded_and_counted_only_when_asked_for(agent, tool):
    outcome = agent.play(f"{call(tool, request=call('lookup', city='Oslo'))} | say Done.")
    inner = [f" {tool}", f"  {tool}", "   model", "   lookup", "   model"]
    assert outline(outcome) == ["root", " model", *inner, " model"]
    assert (outcome.effort.input_tokens, [name for name, _ in calls(outcome)]) == (40, [tool])
    assert [made.name for made in reply_in(outcome.root.steps[0], nested=True).tool_calls] == [tool, "lookup"]
    assert "helper" not in [profile.name for profile in outcome.judged_agents]


def test_an_error_is_on_the_innermost_step_alone(agent):
    outcome = agent.play(call("helper", request=call("fail", key="deep")))
    assert outline(outcome) == ["root", " model", " helper", "  helper", "   model", "   fail ! KeyError: 'deep'"]


def test_a_timeout_or_a_death_keeps_all_before_it_and_marks_the_step_it_cut_off(agent, folder):
    with opened(folder, timeout=4) as impatient:
        stuck = impatient.play(call("helper", request="Doze"))
    assert stuck.failure.message.endswith("waiting for the tool `nap`.")
    assert [step.name for step in stuck.root.steps[0].walk() if step.error] == ["nap"]
    assert step_named(stuck, "lookup").output["city"] == "Oslo" and step_named(stuck, "nap").seconds > 1
    dead = agent.play(f"{call('lookup', city='Oslo')} | {call('die', how='now')}")
    assert [step.name for step in dead.root.steps[0].walk() if step.error] == ["die"]


def test_calls_at_once_each_have_their_own_time(agent):
    outcome = agent.play(f"{call('nap', seconds=1)} & {call('lookup', city='Oslo')} | say Done.")
    assert step_named(outcome, "lookup").seconds < step_named(outcome, "nap").seconds <= outcome.root.seconds


def test_sequences_branches_and_loops(agent):
    outcome = agent.play(to("line"))
    branches = ["  both", "   left", "    model", "   right", "    model"]
    rounds = ["  again", "   critic", "    model", "   critic", "    model"]
    assert outline(outcome) == ["root", " model", " transfer_to_agent", " line", *branches, *rounds]
    assert step_named(outcome, "both").side_by_side and step_named(outcome, "left").state_change == {"found": "L"}
    assert (answer(outcome), outcome.replies[0].transfers) == ("2", ["line"])
    for step in outcome.root.walk():
        for inner in step.steps:
            assert step.started_at <= inner.started_at
            assert inner.started_at + inner.seconds <= step.started_at + step.seconds + 1e-6


def test_a_transfer_on_to_a_peer(agent):
    outcome = agent.play(to("boomerang"))
    assert outline(outcome)[3:] == [" boomerang", "  model", "  transfer_to_agent", "  echo", "   model"]
    assert outcome.replies[0].transfers == ["boomerang", "echo"]


def test_a_state_change_is_on_the_tool_that_made_it(agent):
    assert step_named(agent.play(call("remember", key="cart", value="1")), "remember").state_change == {"cart": "1"}


def test_grounding_and_executed_code_are_steps_and_evidence(agent):
    assert agent.play(to("searcher")).replies[0].retrieved == "Source 1: yr.no\nSupported by source 1: It snows."
    outcome = agent.play(to("coder"))
    assert outline(outcome)[3:] == [" coder", "  model", "  code", "  model"]
    assert "print(6 * 7)" in outcome.replies[0].retrieved and "42" in outcome.replies[0].retrieved


def test_a_callback_that_answers_is_no_model_call(agent):
    outcome = agent.play(to("guarded"))
    assert (answer(outcome), sum(step.kind is MODEL for step in outcome.root.walk())) == ("Not allowed.", 1)


@pytest.mark.parametrize(
    ("setup", "approval", "output"),
    [
        ({}, "waiting", None),
        ({"approve": True}, "approved", {"paid": [5]}),
        ({"approve": False}, "denied", {"error": "This tool call is rejected."}),
    ],
)
def test_a_tool_that_needs_approval(agent, setup, approval, output):
    outcome = agent.play(to("cashier"), **setup)
    paid = step_named(outcome, "pay")
    assert (paid.approval, paid.output, len(calls(outcome))) == (approval, output, 2)
    assert answer(outcome) == ("Done." if setup else "")


def test_a_cases_user_and_earlier_events_are_used(agent):
    assert result(agent.play(call("who"), user_id="alice")) == {"user": "alice"}
    earlier = [{"author": "user", "content": {"role": "user", "parts": [{"text": "Before."}]}}]
    assert result(agent.play(call("history"), events=earlier)) == {"said": ["Before."]}


def test_each_case_starts_from_the_freshly_loaded_agent(agent):
    assert [result(outcome) for outcome in agent.play_together([call("pay", amount=1)] * 12)] == [{"paid": [1]}] * 12


def test_every_part_is_described(agent):
    profiles = {profile.name: profile for profile in agent.play("Hi").agents}
    assert profiles["searcher"].makeup.model == "grounded" and profiles["again"].makeup.settings == {
        "max_iterations": 2
    }
    assert profiles["helper"].tools[0]["description"] == "The weather in a city."
    assert set(profiles["guarded"].makeup.code) == {"before_model_callback"}


def test_what_is_past_the_limits_loses_its_result_and_nothing_that_counts(agent, monkeypatch):
    monkeypatch.setattr(cutting, "MOST_STEPS", 4)
    orders = [call("lookup", city=str(number)) for number in range(3)]
    outcome = agent.play(" | ".join([*orders, "say Done."]))
    assert (outcome.root.steps_cut, outcome.effort.input_tokens, answer(outcome)) == (4, 40, "Done.")
    assert [(made.args["city"], bool(made.result)) for made in outcome.replies[0].tool_calls] == [
        ("0", True),
        ("1", False),
        ("2", False),
    ]
    large = step_named(agent.play(call("show", text="x", times=2_000_000)), "show")
    assert large.values_cut and len(large.output) == 100_001


WORKFLOW = """
from google.adk import Workflow
from google.adk.tools import FunctionTool

def city(node_input: str):
    return {"city": node_input}

def check(node_input: dict):
    raise ValueError(node_input["weather"])

inner = Workflow(name="inner", edges=[("START", city, FunctionTool(lookup))])
root_agent = Workflow(name="flow", edges=[("START", root_agent, inner, check)])
"""


def test_a_workflows_nodes_are_steps(tmp_path):
    with opened(folder := write_agent(tmp_path / "flow", code=WORKFLOW)) as agent:
        outcome = agent.play("say Oslo")
    nodes = [" scripted", "  model", " inner", "  city", "  lookup", " check ! ValueError: sunny"]
    assert outline(outcome) == ["flow", *nodes]
    assert step_named(outcome, "check").raised_at == line_of(folder, 'raise ValueError(node_input["weather"])')
    assert step_named(outcome, "lookup").input == {"city": "Oslo"} and not outcome.replies[0].tool_calls


def test_an_agent_given_as_yaml(tmp_path):
    folder = write_agent(tmp_path / "shop")
    (folder / "agent.py").rename(folder / "parts.py")
    (folder / "root_agent.yaml").write_text(
        "name: line\nagent_class: SequentialAgent\nsub_agents:\n  - code: shop.parts.root_agent\n"
    )
    with opened(folder) as agent:
        assert outline(agent.play("say Hello.")) == ["line", " scripted", "  model"]


def test_an_adk_that_is_too_old_says_what_to_upgrade(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / ".venv"], check=True)
    [packages] = venv.glob("lib/python*/site-packages")
    (packages / "google/adk").mkdir(parents=True)
    (packages / "google_adk-1.15.0.dist-info").mkdir()
    (packages / "google_adk-1.15.0.dist-info/METADATA").write_text("Name: google-adk\nVersion: 1.15.0\n")
    advice = "has ADK 1.15.0, and Scoredeck needs 1.21 or newer.*pip install --upgrade 'google-adk'"
    with pytest.raises(InputError, match=advice), opened(write_agent(tmp_path / "shop")):
        pass


AWKWARD = """
import random, threading
from google.adk.agents import BaseAgent
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool

CHANCE = random.Random()
inner = LlmAgent(name="inner", model=ScriptedModel(model="scripted"), tools=[lookup])

def draw() -> dict:
    return {"drawn": CHANCE.random()}

def odd(tool_context: ToolContext) -> dict:
    tool_context.actions.skip_summarization = True
    circle = {"half": "\\ud83d", "rows": map(str, range(3))}
    return circle | {"again": [circle]}

def rows_left(tool, args, tool_context, tool_response):
    return {"left": list(tool_response["rows"]), "half": tool_response["half"]} if tool.name == "odd" else None

def research(question: str) -> dict:
    thread = threading.Thread(target=lambda: asyncio.run(InMemoryRunner(inner).run_debug(question, quiet=True)))
    thread.start()
    thread.join()
    return {}

class Caller(BaseLlm):
    left: int = 70

    async def generate_content_async(self, llm_request, stream=False):
        self.left -= 1
        yield respond('call echo {"request": "On"}' if self.left > 0 else "say Back.")

class BestOfThree(BaseAgent):
    async def _run_async_impl(self, ctx):
        async def one():
            return [event async for event in self.sub_agents[0].run_async(ctx)]

        for events in await asyncio.gather(one(), one(), one()):
            yield events[-1]

class Slow(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        await asyncio.sleep(0.05)
        yield respond("say Draft.")

echo = LlmAgent(name="echo", model=Caller(model="caller"))
echo.tools.append(AgentTool(echo))
root_agent = LlmAgent(
    name="root",
    model=ScriptedModel(model="scripted"),
    tools=[draw, odd, research, AgentTool(echo)],
    after_tool_callback=rows_left,
    sub_agents=[BestOfThree(name="best", sub_agents=[LlmAgent(name="drafter", model=Slow(model="slow"))])],
)
"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    with opened(write_agent(tmp_path_factory.mktemp("awkward") / "shop", code=AWKWARD)) as running:
        yield running


def test_a_generator_made_on_import_gives_each_try_its_own_numbers(awkward):
    assert len({result(outcome)["drawn"] for outcome in awkward.play_together([call("draw")] * 3)}) == 3


def test_recording_neither_uses_up_nor_trips_over_a_tools_result(awkward):
    assert result(awkward.play(call("odd"))) == {"left": ["0", "1", "2"], "half": "?"}


def test_a_runner_on_a_tools_own_thread_lies_within_that_tool(awkward):
    outcome = awkward.play(call("research", question=call("lookup", city="Oslo")))
    assert outline(outcome)[2:6] == [" research", "  inner", "   model", "   lookup"] and len(calls(outcome)) == 1


def test_an_agent_that_keeps_calling_itself_is_stored_within_the_limit_of_depth(awkward):
    outcome = awkward.play(call("echo", request="On"))
    assert max(len(line) - len(line.lstrip()) for line in outline(outcome)) == cutting.DEEPEST - 1
    assert (outcome.effort.input_tokens, len(calls(outcome))) == (10 * (70 + 69 + 2), 1)


def test_one_agent_run_three_times_at_once_has_all_its_tokens(awkward):
    assert awkward.play(to("best")).effort.input_tokens == 40
