"""An agent and its tests, laid out as ADK has them, from the command line."""

import json

from tests.support.agents import call, write_agent
from tests.support.commands import scoredeck

WHO = """
def who(tool_context: ToolContext) -> dict:
    return {"user": tool_context.session.user_id}

root_agent.tools.append(who)
"""


def test_a_folder_of_test_files_is_run_with_its_config_and_its_user(tmp_path):
    turn = {
        "user_content": {"role": "user", "parts": [{"text": call("who")}]},
        "final_response": {"parts": [{"text": "user alice"}]},
    }
    case = {"eval_id": "who", "conversation": [turn], "session_input": {"app_name": "shop", "user_id": "alice"}}
    (tests := tmp_path / "tests").mkdir()
    (tests / "who.test.json").write_text(json.dumps({"eval_set_id": "who", "eval_cases": [case]}))
    (tests / "test_config.json").write_text(json.dumps({"criteria": {"response_match_score": 0.9}}))
    agent = write_agent(tmp_path / "shop", code=WHO)

    [(name, found)] = scoredeck("run", tests, "--agent", agent, "--no-publish", "--json").json["scorers"].items()
    assert (name, found["threshold"], found["passed"]) == ("ResponseMatch", 0.9, 1)
