"""The demo's story, from live runs, with ADK's own ROUGE and SciPy's test as the authorities."""

import asyncio
import json
from statistics import mean, pstdev

import pytest
from google.adk.evaluation.final_response_match_v1 import _calculate_rouge_1_scores
from scipy.stats import binomtest

from scoredeck.demo import AGENTS, CASES
from scoring.agents import agent_label, discover, open_agent
from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import exchanges
from scoring.core.prices import step_cost
from scoring.core.steps import MODEL

FLAKY = "status-oslo-rome"


def read_case(line):
    row = json.loads(line)
    turns = [
        Turn(
            turn["inputs"],
            turn["expectations"]["expected_response"],
            [ToolCall(**call) for call in turn["expectations"]["expected_tool_calls"]],
        )
        for turn in row.get("turns", [row])
    ]
    return Case(row["id"], turns, row["tags"], row.get("state", {}))


DEMO = {case.id: case for case in map(read_case, CASES.read_text("utf-8").splitlines())}


async def play(folder, repeats=2):
    async with open_agent(folder, timeout=60, concurrency=2) as agent:
        return [
            dict(zip(DEMO, await asyncio.gather(*map(agent.run, DEMO.values())), strict=True)) for _ in range(repeats)
        ]


@pytest.fixture(scope="module")
def versions():
    """Version -> repeat -> case -> outcome."""
    return {agent_label(folder)[-2:]: asyncio.run(play(folder)) for folder in discover([str(AGENTS)])}


def named(calls):
    return [(call.name, call.args) for call in calls]


def right_tools(case, outcome):
    return all(named(turn.expected_tool_calls) == named(reply.tool_calls) for turn, reply in exchanges(case, outcome))


def rouge(case, outcome):
    pairs = exchanges(case, outcome)
    return mean(_calculate_rouge_1_scores(reply.answer, turn.expected_response).fmeasure for turn, reply in pairs)


def right_words(case, outcome):
    return rouge(case, outcome) >= 0.5 - 1e-9


def passing(outcomes, check):
    return {name for name, outcome in outcomes.items() if not outcome.failure and check(DEMO[name], outcome)}


def p_value(before, after):
    return binomtest(len(after - before), len(after ^ before)).pvalue


def test_the_cases_are_varied():
    assert len(DEMO) == 60
    assert {case.tags["language"] for case in DEMO.values()} == {"English", "Japanese", "Chinese"}
    assert sum(len(case.turns) > 1 for case in DEMO.values()) >= 5


@pytest.mark.parametrize("repeat", [0, 1])
@pytest.mark.parametrize("check", [right_tools, right_words])
def test_the_second_version_is_clearly_better(versions, check, repeat):
    first, second = (passing(versions[version][repeat], check) for version in ("v1", "v2"))
    assert 0.55 <= len(first) / 60 <= 0.60
    assert 0.87 <= len(second) / 60 <= 0.93
    assert p_value(first, second) < 0.001


@pytest.mark.parametrize("repeat", [0, 1])
def test_the_third_version_breaks_one_argument_in_one_topic(versions, repeat):
    second, third = (passing(versions[version][repeat], right_tools) for version in ("v2", "v3"))
    assert (len(second - third), len(third - second)) == (12, 2)
    # Still significant after Holm's correction for three scorers.
    assert p_value(second, third) < 0.05 / 3
    for name in second - third:
        expected = DEMO[name].turns[-1].expected_tool_calls[-1]
        made = versions["v3"][repeat][name].replies[-1].tool_calls[-1]
        assert DEMO[name].tags["topic"] == "hotels"
        assert made.args == expected.args | {"nights": expected.args["nights"] + 1}


def test_one_case_is_flaky_and_the_rest_are_steady(versions):
    for first, second in versions.values():
        assert [name for name in DEMO if first[name].replies != second[name].replies] == [FLAKY]
        assert FLAKY in passing(first, right_tools) - passing(second, right_tools)


def test_one_word_of_the_hotel_agents_instruction_is_the_whole_fault(versions, tmp_path):
    source = (AGENTS / "travel_v3" / "agent.py").read_text()
    assert source.count("including") == 1
    (folder := tmp_path / "mended").mkdir()
    (folder / "agent.py").write_text(source.replace("including", "without"))
    [mended] = asyncio.run(play(str(folder), repeats=1))
    assert passing(mended, right_tools) > passing(versions["v2"][0], right_tools)


def test_one_tool_raises_in_every_version(versions):
    for run, _ in versions.values():
        assert [name for name in DEMO if run[name].failure] == ["booking-not-found"]
        assert "ValueError" in run["booking-not-found"].failure.message


def test_the_routes_differ_in_their_pass_rates_and_prices(versions):
    outcomes, routes = versions["v3"][0], {}
    for name, outcome in outcomes.items():
        routes.setdefault(tuple(outcome.replies[0].transfers), set()).add(name)
    right = passing(outcomes, right_tools)
    assert {route: (len(names & right), len(names)) for route, names in routes.items()} == {
        (): (14, 15),
        ("flight_agent",): (30, 32),
        ("hotel_agent",): (0, 13),
    }
    steps = list(outcomes["hotel-paris-two-nights"].root.walk())
    costs = {step.model: step_cost(step) for step in steps if step.kind is MODEL}
    assert 0 < costs["gemini-2.5-flash-lite"] < costs["gemini-2.5-pro"]
    assert {"offered_room": {"hotel": "Hotel Lanterne", "nights": 3}} in [step.state_change for step in steps]


def test_right_answers_are_not_copies_of_the_expected_ones(versions):
    outcomes = versions["v2"][0]
    scores = [rouge(DEMO[name], outcomes[name]) for name in passing(outcomes, right_tools)]
    assert max(scores) < 0.95
    assert pstdev(scores) > 0.07
