import asyncio
import time

import numpy as np
import pandas as pd
import pytest
from mlflow.genai import scorer

import scoredeck
from scoredeck import InputError, ResponseMatch, ToolTrajectory, evaluate
from scoring.store import runs
from tests.support.stored import RIGHT, row, rows


def test_rows_and_frames_give_the_same_stored_run():
    scorers = [ToolTrajectory(), ResponseMatch(), ResponseMatch(name="strict", threshold=1)]
    data = [*rows("++-"), row(9) | {"expectations": None}]
    first, second = (evaluate(given, scorers, "travel", publish=False) for given in (data, pd.DataFrame(data)))
    assert (first.version, second.version, first.cases) == ("v1", "v2", 4)
    assert first.scorers == second.scorers == scoredeck.get_run(first.id).scorers
    assert [(s.passed, s.failed, s.skipped) for s in first.scorers.values()] == [(2, 1, 1)] * 3
    assert scoredeck.compare(first, second)["scorers"]["strict"]["paired"] == 3


def test_a_function_answers_each_repeat_once_and_a_crash_fails_only_its_case():
    asked = []

    def agent(query):
        asked.append(query)
        if query.endswith("1"):
            raise KeyError("nights")
        return RIGHT

    run = evaluate(rows("---"), ["ResponseMatch"], predict_fn=agent, repeats=2, publish=False)
    assert sorted(asked) == [f"Question {number}" for number in (0, 0, 1, 1, 2, 2)]
    summary = run.scorers["ResponseMatch"]
    assert (summary.passed, summary.failed, summary.agent_errors) == (4, 2, 2)
    assert all("KeyError" in result["explanation"] for result in run.results() if result["agent_error"])


def test_it_works_inside_a_notebooks_event_loop():
    async def cell():
        return evaluate(rows("+-"), ["ResponseMatch"], publish=False)

    assert asyncio.run(cell()).scorers["ResponseMatch"].pass_rate == 0.5


def test_resume_needs_a_python_scorer_again_and_loses_nothing_without_it():
    working = []

    @scorer
    def polite(outputs):
        return bool(working[0])

    run = evaluate(rows("++"), [polite], publish=False)
    with pytest.raises(InputError, match="Python object"):
        scoredeck.resume(run)
    assert scoredeck.get_run(run.id).scorers["polite"].errors == 2
    working.append(True)
    assert scoredeck.resume(run, [polite]).scorers["polite"].passed == 2


@pytest.mark.parametrize(("data", "settings"), [([], {}), (["text"], {}), (None, {}), (rows("+"), {"repeats": 0})])
def test_bad_arguments_are_input_errors(data, settings):
    with pytest.raises(InputError):
        evaluate(data, ["ResponseMatch"], publish=False, **settings)


@pytest.mark.parametrize(
    "settings", [{"repeats": 1.5}, {"use_cache": None}, {"timeout": "soon"}, {"repeat": 2}, {"predict_fn": "agent"}]
)
def test_a_setting_of_the_wrong_type_leaves_the_store_readable(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        evaluate(rows("+"), ["ResponseMatch"], publish=False, **settings)
    assert runs.listed() == []


def test_arguments_as_scripts_pass_them():
    run = evaluate(rows("-"), "ResponseMatch", "e", 2, lambda query: RIGHT, repeats=2.0, publish=0, timeout=np.int64(9))
    assert (run.version, run.scorers["ResponseMatch"].passed) == ("2", 2)
    for scorers in (ResponseMatch(), iter(["ResponseMatch"])):
        assert list(evaluate(rows("+"), scorers, publish=False).scorers) == ["ResponseMatch"]


@pytest.mark.parametrize("settings", [{"repeats": 3}, {"dataset_id": 9}, {"concurrency": 1.5}])
def test_resume_cannot_change_what_the_run_is(settings):
    run = evaluate(rows("+"), ["ResponseMatch"], publish=False)
    with pytest.raises(InputError):
        scoredeck.resume(run, **settings)
    assert scoredeck.get_run(run.id).to_dict() == run.to_dict()


def test_a_slow_custom_scorer_gets_several_cases_at_once():
    going, crowds = [], []

    def slow(outputs):
        going.append(None)
        time.sleep(0.2)
        crowds.append(len(going))
        going.pop()
        return True

    assert evaluate(rows("+" * 30), [slow], publish=False).scorers["slow"].passed == 30
    assert 1 < max(crowds) <= 10
