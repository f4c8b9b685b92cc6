"""`scoredeck case`."""

import json

import pytest

from scoredeck import get_run
from scoring.core.prices import price
from scoring.core.steps import AgentFailure
from tests.support.commands import scoredeck
from tests.support.stored import row, stored
from tests.told_steps import PRO, START, agent, attempt, crashed, nested, records, tool


def test_json_has_every_step_flat_and_in_order():
    run = stored(records(crashed(), nested()))
    crash, whole = (scoredeck("case", run.id, case, "--json").json for case in ("crashed", "2"))

    assert get_run(run.id).case("crashed") == crash
    assert [(s["kind"], s["name"], s["agent"], s["depth"]) for s in crash["steps"]] == [
        ("agent", "shop", "shop", 0),
        ("model", PRO, "shop", 1),
        ("tool", "find_order", "shop", 1),
        ("model", PRO, "shop", 1),
        ("agent", "billing", "billing", 1),
        ("model", "gemini-2.5-flash-lite", "billing", 2),
        ("tool", "refund", "billing", 2),
    ]
    assert [s["error"] for s in crash["steps"]] == [None] * 6 + ["ValueError: No order A1 (tools.py, line 12)"]
    tools = [(s["name"], s["args"], s["result"]) for s in whole["steps"] if s["kind"] == "tool"]
    assert tools[1:] == [
        ("delete_account", {"user": "u7"}, "gone"),
        ("google_search", {"query": ["refund policy"]}, "Refunds are given for 30 days."),
        ("code", {"code": "print(10 * 3)"}, "30"),
    ]
    first, unlisted, *_ = (s for s in whole["steps"] if s["kind"] == "model")
    assert (first["input_tokens"], first["seconds"]) == (9000, 0.5)
    assert first["cost"] == price(PRO, 9000, 50, 4000, at=START)
    assert (unlisted["cost"], whole["cost"]) == (None, None)
    assert crash["cost"] == pytest.approx(sum(s["cost"] for s in crash["steps"] if s["kind"] == "model"))


def test_an_id_comes_before_a_number_and_repeats_count_as_in_an_export(tmp_path):
    run = stored([row(0, id="2"), row(1, id="other"), row(1, False, id="other")])
    scoredeck("export", run.id, "-o", tmp_path / "out.jsonl")

    for line in map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines()):
        found = scoredeck("case", run.id, line["case"], "--repeat", str(line["repeat"]), "--json").json
        assert (found["case"], found["scorers"]["ToolTrajectory"]["status"]) == (line["case"], line["status"])
    for arguments, words in ((["3"], "from 1 to 2"), (["0"], "no case"), (["other", "--repeat", "2"], "from 0 to 1")):
        refused = scoredeck("case", run.id, *arguments, check=None)
        assert refused.returncode == 2 and words in refused.stderr


def test_the_tree_names_the_step_that_failed_and_users_text_cannot_steer_the_terminal():
    evil = "a\x1b[2J\x07\u202e\nForged"
    call = tool(evil, evil, fields={"error": AgentFailure("crash", evil), "state_change": {evil: evil}}, **{evil: evil})
    hostile = attempt("hostile", [(evil, {evil: 1})], agent(evil, call, said=evil), questions=(evil,))
    run = stored(records(crashed(), hostile))
    told, escaped = (scoredeck("case", run.id, case).stdout for case in ("crashed", "hostile"))

    assert "It stopped at step 7: the tool `refund`, in `billing`." in told
    assert "   7  │ │ Tool refund  [Error]  [Wrong argument]" in told
    assert "expected order: 7" in told and "send_receipt  [Not reached]" in told
    assert "Forged" in escaped and "\nForged" not in escaped
    assert not set(escaped) & set("\x1b\x07\u202e")
