from scoring.scorers.registry import parse
from scoring.services.planning import preflight
from tests.support.stored import row, stored


def test_the_preflight_says_what_is_skipped_and_where_nothing_is_checked():
    silent = row(1) | {"expectations": {"expected_tool_calls": []}}
    dataset = stored([row(0), silent, row(2) | {"expectations": None}]).dataset
    reach = preflight(dataset, parse("ToolTrajectory:match_type=IN_ORDER"), live=False).reach
    assert reach.startswith("Can score 2 of 3 cases. It skips the 1 without expected tool calls.")
    assert "Nothing is checked in the 1 case with no expected calls" in reach
    assert "Nothing is checked" not in preflight(dataset, parse("ToolTrajectory"), live=False).reach


def test_credentials_are_not_missed_here_when_a_cluster_does_the_judging(monkeypatch):
    dataset, judge = stored("+").dataset, parse("ResponseEvaluation")
    assert "GEMINI_API_KEY" in preflight(dataset, judge, live=False).credentials_problem
    monkeypatch.setenv("SCOREDECK_CLUSTER", "tcp://127.0.0.1:1")
    assert preflight(dataset, judge, live=False).credentials_problem is None
