"""Agents of the caller's own program: ADK's objects, and async functions on the caller's event loop."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.evaluation.agent_evaluator import AgentEvaluator
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.genai.errors import ClientError

import scoredeck
from scoredeck import InputError, evaluate, evaluate_async
from scoring.core.steps import MODEL
from scoring.store import results, runs
from tests.formats.samples import saved
from tests.support.scripted_agent import ScriptedModel, fail, history, lookup, recall, respond
from tests.support.stored import RIGHT, rows


def agent_with(*tools, name="shop"):
    return LlmAgent(name=name, model=ScriptedModel(model="scripted"), instruction="Serve.", tools=list(tools))


def calling(tool, **args):
    expected = {"expected_tool_calls": [{"name": tool, "args": args}]}
    return {"inputs": f"call {tool} {json.dumps(args)}", "expectations": expected}


def played(agent, data, scorer="ToolTrajectory", **settings):
    run = evaluate(data, [scorer], agent=agent, publish=False, **settings)
    return list(run.results()), [attempt.outcome for attempt in results.attempts(runs.get(run.id))]


def whoami(tool_context: ToolContext) -> dict:
    return {"user": tool_context.user_id}


@pytest.mark.parametrize("wrapped", [lambda agent: agent, lambda agent: App(name="store", root_agent=agent)])
def test_an_adk_object_gets_each_cases_user_state_and_events(wrapped):
    said = {"author": "user", "content": {"role": "user", "parts": [{"text": "I am Alice."}]}}
    data = [
        calling("whoami") | {"user_id": "alice"},
        calling("recall") | {"state": {"user:city": "Oslo"}, "user_id": "alice"},
        calling("recall") | {"user_id": "alice"},
        calling("history") | {"session_setup": {"events": [said]}},
    ]
    scores, outcomes = played(wrapped(agent_with(whoami, recall, history)), data, agent_concurrency=1)
    assert [score["status"] for score in scores] == ["passed"] * 4
    assert [json.loads(outcome.replies[0].answer) for outcome in outcomes] == [
        {"user": "alice"},
        {"state": {"user:city": "Oslo"}},
        {"state": {}},
        {"said": ["I am Alice."]},
    ]
    assert (outcomes[0].agents[0].instructions, outcomes[0].effort.input_tokens) == ("Serve.", 20)


def test_a_payment_runs_only_where_the_case_approves_it():
    paid = []

    def pay(amount: int) -> dict:
        paid.append(amount)
        return {"paid": amount}

    data = [calling("pay", amount=n) | {"approve": answer} for n, answer in enumerate((None, True, False))]
    scores, outcomes = played(agent_with(FunctionTool(pay, require_confirmation=True)), data)
    assert ([score["status"] for score in scores], paid) == (["failed", "passed", "passed"], [1])
    assert "waiting for approval" in scores[0]["explanation"]
    approvals = [[step.approval for step in outcome.root.walk() if step.name == "pay"] for outcome in outcomes]
    assert approvals == [["waiting"], ["approved"], ["denied"]]


def test_an_objects_nested_calls_crashes_and_timeouts_have_their_places():
    async def wait() -> dict:
        await asyncio.Event().wait()

    asking = calling("helper", request=calling("lookup", city="Oslo")["inputs"])
    asking["expectations"]["expected_tool_calls"].append({"name": "lookup", "args": {"city": "Oslo"}})
    agent = agent_with(AgentTool(agent_with(lookup, name="helper")), fail, wait)
    data = [asking, calling("fail", key="k"), calling("wait")]
    (nested, crashed, _), outcomes = played(agent, data, "ToolTrajectory:nested=true", timeout=4)
    assert nested["status"] == "passed"
    assert "scripted_agent.py, line" in crashed["explanation"]
    failed = [[step.name for step in outcome.root.steps[0].walk() if step.error] for outcome in outcomes]
    assert failed == [[], ["fail"], ["wait"]]


def test_an_objects_quota_is_waited_out_and_its_lack_of_a_key_is_an_error():
    statuses = [429]

    class Refusing(ScriptedModel):
        async def generate_content_async(self, llm_request, stream=False):
            if statuses:
                raise ClientError(statuses.pop(), {"error": {"message": "No.", "status": "REFUSED"}})
            yield respond(f"say {RIGHT}")

    agent = LlmAgent(name="shop", model=Refusing(model="scripted"))
    [score], [outcome] = played(agent, rows("-"), "ResponseMatch")
    assert (score["status"], [step.retries for step in outcome.root.walk() if step.kind is MODEL]) == ("passed", [1])
    statuses.append(401)
    run = evaluate(rows("-"), ["ResponseMatch"], agent=agent, publish=False)
    assert run.scorers["ResponseMatch"].errors == 1
    with pytest.warns(UserWarning, match="again"):
        assert scoredeck.resume(run, agent=agent).scorers["ResponseMatch"].passed == 1


def test_a_folder_of_tests_is_checked_by_its_config_and_passes_as_in_adk(tmp_path):
    (folder := tmp_path / "tests").mkdir()
    turn = {
        "user_content": {"role": "user", "parts": [{"text": "call whoami {}"}]},
        "final_response": {"parts": [{"text": "user alice"}]},
    }
    case = {"eval_id": "who", "conversation": [turn], "session_input": {"app_name": "shop", "user_id": "alice"}}
    saved(folder, "who.test.json", {"eval_set_id": "who", "eval_cases": [case]})
    saved(folder, "test_config.json", {"criteria": {"response_match_score": 1.0}})
    asyncio.run(AgentEvaluator.evaluate(agent_with(whoami), str(folder), num_runs=1, print_detailed_results=False))
    [(name, summary)] = evaluate(folder, agent=agent_with(whoami), publish=False).scorers.items()
    assert (name, summary.passed, summary.mean_score) == ("ResponseMatch", 1, 1)


@pytest.mark.parametrize("given", [{"agent": len}, {"agent": 7}, {"predict_fn": agent_with()}])
def test_the_wrong_kind_of_agent_is_named(given):
    with pytest.raises(InputError, match="must be a"):
        evaluate(rows("-"), ["ResponseMatch"], publish=False, **given)


def test_a_function_gets_what_it_has_parameters_for_and_the_rest_is_said(caplog):
    def with_default(question, user_id="guest"):
        return user_id

    def without(question, user_id, approve):
        return [user_id[:9], approve]

    data = [{"inputs": "Hi", "user_id": "u7", "approve": False}, {"inputs": "Hi"}]
    for function, answers in ((with_default, ["u7", "guest"]), (without, [["u7", False], ["scoredeck", None]])):
        run = evaluate(data, [lambda outputs: True], predict_fn=function, publish=False)
        assert [attempt.outcome.replies[0].output for attempt in results.attempts(runs.get(run.id))] == answers
    assert [message for message in caplog.messages if "not used" in message] == [
        "The cases' approve is not used: the function has no parameter of that name."
    ]


def test_an_async_function_and_an_agents_tool_use_the_callers_aiohttp_session():
    async def answer(_request):
        return web.Response(text=RIGHT)

    async def program():
        (app := web.Application()).router.add_get("/", answer)
        await (server := web.AppRunner(app)).setup()
        await web.TCPSite(server, "127.0.0.1", 0).start()
        async with aiohttp.ClientSession(f"http://127.0.0.1:{server.addresses[0][1]}") as session:

            async def ask(query: str) -> str:
                async with session.get("/") as response:
                    return await response.text()

            asking = calling("ask", query="Hi") | {"expectations": {"expected_response": RIGHT}}
            done = await asyncio.gather(
                evaluate_async(rows("---"), ["ResponseMatch"], "a", predict_fn=ask, publish=False),
                evaluate_async([asking], ["ResponseMatch"], "b", agent=agent_with(ask), publish=False),
            )
            blocking = evaluate(rows("-"), ["ResponseMatch"], predict_fn=ask, publish=False)
        await server.cleanup()
        return done, blocking

    done, blocking = asyncio.run(program())
    assert [run.scorers["ResponseMatch"].passed for run in done] == [3, 1]
    assert "evaluate_async" in next(blocking.results())["explanation"]


def test_cancelling_it_cancels_the_run_and_the_calls_in_flight_and_it_can_be_resumed():
    async def program():
        stuck, released, cancelled = asyncio.Event(), asyncio.Event(), asyncio.Event()

        async def ask(query):
            if query.endswith("1"):
                stuck.set()
                try:
                    await released.wait()
                finally:
                    cancelled.set()
            return RIGHT

        settings = {"predict_fn": ask, "publish": False, "agent_concurrency": 1}
        task = asyncio.create_task(evaluate_async(rows("---"), ["ResponseMatch"], **settings))
        await stuck.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        [run] = runs.listed()
        assert run.status == "cancelled"
        await asyncio.wait_for(cancelled.wait(), 30)
        released.set()
        with pytest.warns(UserWarning, match="again"):
            return await scoredeck.resume_async(run.id, predict_fn=ask)

    assert asyncio.run(program()).scorers["ResponseMatch"].passed == 3


def test_cancelled_before_it_has_begun_it_calls_nothing():
    async def program():
        task = asyncio.create_task(evaluate_async(rows("-"), ["ResponseMatch"], predict_fn=asked.append, publish=False))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asked = []
    asyncio.run(program())
    assert ([run.status for run in runs.listed()], asked) == (["cancelled"], [])
