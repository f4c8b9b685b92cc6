"""Blame, through the whole product, on faults whose place is known."""

from scoredeck import ResponseMatch, ToolTrajectory, compare, evaluate
from scoring.core.outcomes import reply_in
from scoring.services import results, runs
from tests.support.documents import ROOT
from tests.support.help_desk import QUESTIONS, write_help_desk

PLANTED = 36
SCORERS = [ToolTrajectory(nested=True, ignore_arg_names=["request"]), ResponseMatch(threshold=1)]


def cases_that_pass(agent):
    asked = [{"inputs": question, "expected_response": "Anything"} for question in QUESTIONS]
    for attempt in results.attempts(runs.get(evaluate(asked, SCORERS, agent=agent, publish=False).id)):
        reply = reply_in(attempt.outcome.root.steps[0], nested=True)
        expected = [{"name": call.name, "args": call.args} for call in reply.tool_calls]
        yield {
            "inputs": attempt.case.turns[0].input,
            "expected_tool_calls": expected,
            "expected_response": reply.answer,
        }


def test_the_first_cause_names_the_changed_agent_and_step(tmp_path):
    write_help_desk(sound := tmp_path / "sound" / "desk")
    cases = list(cases_that_pass(sound))
    baseline = evaluate(cases, SCORERS, agent=sound, publish=False)
    missed = []
    for seed in range(PLANTED):
        planted = write_help_desk(folder := tmp_path / str(seed) / "desk", seed)
        compared = compare(baseline, evaluate(cases, SCORERS, agent=folder, publish=False))["scorers"].values()
        first = max((cause for scorer in compared for cause in scorer["causes"]), key=lambda cause: cause["broken"])
        is_named = first["cause"] == f"broke in `{planted.agent}`, at `{planted.step}`"
        if not (is_named and first["changes"][0]["agent"] == planted.agent):
            missed.append((seed, planted, first))
    assert len(missed) <= PLANTED // 10, missed
    assert f"in {PLANTED - len(missed)} of {PLANTED}" in (ROOT / "docs/blame.md").read_text("utf-8"), missed
