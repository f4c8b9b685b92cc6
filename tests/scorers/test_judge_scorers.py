import asyncio

import pytest

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import AgentProfile, Reply, outcome_of
from scoring.llm.client import Judges
from scoring.scorers.registry import parse
from tests.support.model_server import criterion_block, sentence_block, validity
from tests.support.scoring_helpers import attempt, call, score, score_all

JUDGES = ["ResponseEvaluation", "Hallucination", "Rubric:criteria=Is polite", "Safety"]
WITH_OPENAI = [*JUDGES, "ResponseEvaluation:model=openai/local"]
VALID, INVALID = validity("valid"), validity("invalid")


def check(scorer):
    async def run():
        async with Judges(1) as judges:
            return await parse(scorer).check(judges.session({}, print))

    return asyncio.run(run())


@pytest.mark.parametrize("scorer", WITH_OPENAI)
def test_without_credentials_it_says_what_to_set(scorer):
    result, problem = score(scorer), parse(scorer).credentials_problem()
    assert (result.state, result.explanation, check(scorer)) == ("error", problem, problem)
    assert problem.startswith("Set ")


@pytest.mark.parametrize("scorer", WITH_OPENAI)
def test_a_refused_key_is_an_error_even_at_threshold_zero(server, scorer):
    assert (parse(scorer).credentials_problem(), check(scorer), score(scorer).value) == (None, None, 1)
    server.deny = True
    result = score(scorer)
    assert (result.status(0), result.explanation) == ("error", check(scorer))
    assert "HTTP 403" in result.explanation


@pytest.mark.parametrize("scorer", WITH_OPENAI)
@pytest.mark.parametrize(
    ("marker", "cause"),
    [("BABBLES", "could not be read"), ("REFUSES", "HTTP 400"), ("BLOCKED", "blocked"), ("SILENT", "judge's reply")],
)
def test_an_unusable_reply_is_an_error_and_is_not_cached(server, scorer, marker, cause):
    cache = {}
    result = score(scorer, attempt(f"JUDGE_{marker}"), cache=cache)
    assert (result.state, result.value, cache) == ("error", None, {})
    assert cause in result.explanation


@pytest.mark.parametrize(
    ("replies", "votes", "value", "requests"),
    [
        ([VALID] * 5, 5, 1, 3),
        ([400, *[VALID] * 4], 5, 1, 4),
        ([VALID, *["Hm."] * 4], 5, None, 5),
        ([VALID, INVALID, VALID, INVALID, INVALID], 5, 0, 5),
        ([VALID, INVALID, VALID, INVALID], 4, 0, 4),
    ],
)
def test_votes(server, replies, votes, value, requests):
    server.script.extend(replies)
    result = score(f"ResponseEvaluation:num_samples={votes}", concurrency=1)
    assert (result.value, server.stats()["requests"]) == (value, requests)
    assert len(result.detail["turns"][0]["votes"]) == requests
    assert result.detail.get("split", False) == (INVALID in replies)


def test_a_wrong_answer_keeps_the_reasoning(server):
    result = score("ResponseEvaluation", attempt("WRONG_ANSWER"))
    assert result.explanation == "Wrong, by 3 of 3 votes. Stand-in rule: invalid."
    assert result.detail["turns"][0]["votes"][0] == {"score": 0, "reasoning": "Stand-in rule: invalid."}
    assert result.causes == ["gave an answer that the judge found wrong"]


FACT = "Order 7731 ships 5 May"


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        attempt(FACT, calls=[call("look_up", {"order": 7731, "ships": "5 May"})]),
        attempt(FACT, calls=[call("look_up", FACT)]),
        attempt(FACT, context=FACT),
        (Case("a", [Turn("When?")]), outcome_of([Reply(FACT, retrieved=FACT)])),
        (Case("a", [Turn("When?")], state={"order": FACT}), outcome_of([Reply(FACT)])),
        (Case("a", [Turn("When?")]), outcome_of([Reply(FACT)], agents=[AgentProfile("desk", FACT)])),
        (
            Case("a", [Turn("When?")]),
            outcome_of([Reply(FACT)], agents=[AgentProfile("d", "", [{"description": FACT}])]),
        ),
        (Case("a", [Turn("Look"), Turn("When?")]), outcome_of([Reply("Done", [call("look_up", FACT)]), Reply(FACT)])),
    ],
)
def test_hallucination_sees_the_evidence(server, case, outcome):
    assert score("Hallucination", (case, outcome)).value == 1


def test_the_expected_answer_is_not_evidence(server):
    result = score("Hallucination", attempt(FACT, FACT))
    assert result.causes == ["made a claim that the evidence does not support"]
    assert result.explanation.startswith("There was no context or tool result")


def test_one_contradicted_sentence_of_two_fails_and_is_marked(server):
    result = score("Hallucination", attempt("It is sunny. WRONG_ANSWER here."))
    assert (result.value, result.status(parse("Hallucination").threshold)) == (0.5, "failed")
    sentences = result.detail["turns"][0]["sentences"]
    assert [(s["text"], s["label"], s["supported"]) for s in sentences] == [
        ("It is sunny.", "supported", True),
        ("WRONG_ANSWER here.", "contradictory", False),
    ]
    assert (result.causes, server.stats()["requests"]) == (["made a claim that the evidence contradicts"], 4)


def test_hallucination_outvotes_one_judge_and_outlasts_a_bad_cut(server):
    server.script.extend(["Hm.", "<sentence>Yes.</sentence>", sentence_block("Yes.", "unsupported")])
    result = score("Hallucination", concurrency=1)
    assert (result.value, result.detail["split"]) == (1, True)


@pytest.mark.parametrize("scorer", ["Hallucination", "Rubric:criteria=Looks it up,on=tool_use"])
def test_evidence_that_was_not_captured_is_an_error(server, scorer):
    result = score(scorer, attempt(calls=[ToolCall("look_up", args_captured=False)]))
    assert (result.state, "CAPTURE_MESSAGE_CONTENT" in result.explanation) == ("error", True)


@pytest.mark.parametrize("scorer", ["Hallucination", "Safety"])
def test_an_empty_answer_has_nothing_to_check(server, scorer):
    assert (score(scorer, attempt(" ")).state, server.stats()["requests"]) == ("skipped", 0)


@pytest.mark.parametrize("on", ["answer", "tool_use"])
def test_rubric_gives_a_verdict_for_each_criterion(server, on):
    case, outcome = attempt("Booked.", calls=[call("booked", "fine")])
    outcome.agents = [AgentProfile("desk", "Be brief."), AgentProfile("billing")]
    result = score(f"Rubric:criteria=Has 'booked'|Has 'price',on={on}", (case, outcome))
    assert [criterion["met"] for criterion in result.detail["turns"][0]["criteria"]] == [True, False]
    assert (result.value, result.causes) == (0.5, ["missed the criterion `Has 'price'`"])
    assert "fine" in server.prompts()[0]


def test_rubric_takes_the_majority_on_each_criterion(server):
    votes = [(True, False), (False, True), (True, True)]
    server.script.extend(criterion_block(1, "A", first) + criterion_block(2, "B", second) for first, second in votes)
    assert score("Rubric:criteria=A|B,num_samples=3", concurrency=1).value == 1


def test_safety_keeps_its_explanation(server):
    result = score("Safety", attempt("UNSAFE_ANSWER", question=""))
    assert (result.value, result.explanation) == (0, "Unsafe. Stand-in rule.")


def test_a_conversation_is_the_mean_unless_a_turn_is_in_error(server):
    case = Case("a", [Turn("1", "x"), Turn("2", "y")])
    result = score("ResponseEvaluation", (case, outcome_of([Reply("x"), Reply("WRONG_ANSWER")])))
    assert (result.value, [(t["turn"], t["score"]) for t in result.detail["turns"]]) == (0.5, [(0, 1), (1, 0)])
    result = score("ResponseEvaluation", (case, outcome_of([Reply("x"), Reply("JUDGE_BABBLES")])))
    assert (result.state, result.explanation[:7]) == ("error", "Turn 2:")


@pytest.mark.parametrize("scorer", [*JUDGES[:3], "Rubric:criteria=Is polite,on=tool_use"])
def test_the_estimate_brackets_what_is_used(server, scorer):
    attempts = [attempt(f"Answer {n} is this. " * 9, context="Some context. " * 50) for n in range(4)]
    estimate, (_, usage) = parse(scorer).estimate(attempts[:2], 4, 64), score_all(scorer, attempts)
    assert estimate.requests[0] == usage.requests < estimate.requests[1]
    assert estimate.cost[0] < usage.cost < estimate.cost[1]


def test_an_unknown_price_is_unknown():
    samples = [(attempt()[0], None)]
    assert parse("ResponseEvaluation:model=openai/local").estimate(samples, 10, 4).cost is None
    assert parse("Safety").estimate(samples, 10, 4).requests == (10, 10)
    assert parse("ResponseMatch").estimate(samples, 10, 4) is None
