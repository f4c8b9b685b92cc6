import csv
import json
import subprocess
import sys

import pytest
from openpyxl import load_workbook

from scoring.store import datasets, runs
from tests.support.agents import logged, write_agent
from tests.support.commands import scoredeck
from tests.support.model_server import model_server
from tests.support.stored import row, rows, stored, write_rows

QUIET = ("--no-publish", "--json")


@pytest.fixture
def file(tmp_path):
    return write_rows(tmp_path / "cases.jsonl", rows("+++-"))


def test_run_show_and_runs_give_the_same_json(file):
    done = scoredeck("run", file, "--scorer", "ToolTrajectory", "ResponseMatch", "--version", "v1", *QUIET).json
    assert (done["status"], done["cases"], done["version"], done["mlflow_run_id"]) == ("finished", 4, "v1", None)
    found = done["scorers"]["ToolTrajectory"]
    assert [found[name] for name in ("passed", "failed", "errors", "skipped")] == [3, 1, 0, 0]
    assert (found["pass_rate"], found["mean_score"], found["pass_k"]) == (0.75, 0.75, [0.75])
    assert found["interval"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert scoredeck("show", "Default/v1", "--json").json == done
    later = stored("+")
    assert [listed["run"] for listed in scoredeck("runs", "--json").json] == [later.id, done["run"]]
    assert scoredeck("runs", "--experiment", "Default", "--json").json == [done]


def test_the_terminal_labels_pass_rate_and_mean_score_apart(tmp_path):
    data = [{"inputs": "q", "outputs": "red green blue", "expectations": {"expected_response": "red green black"}}]
    shown = scoredeck("run", write_rows(tmp_path / "a.jsonl", data), "--scorer", "ResponseMatch", "--no-publish")
    header, _, line = shown.stdout.splitlines()[3:6]
    assert line[header.index("Pass rate") :].startswith("100.0%")
    assert line[header.index("Mean score") :].startswith("0.667")
    assert "1/1" in shown.stderr


def test_a_threshold_is_a_what_if_until_it_is_saved():
    run = stored("+-", scorers=["ResponseMatch"])

    def passed(*options):
        return scoredeck("show", run.id, *options, "--json").json["scorers"]["ResponseMatch"]["passed"]

    assert [passed("--threshold", "ResponseMatch=0"), passed()] == [2, 1]
    assert [passed("--threshold", "ResponseMatch=0", "--save"), passed()] == [2, 2]
    assert "no scorer named Other" in scoredeck("show", run.id, "--threshold", "Other=0", check=2).stderr


def test_exports_hold_every_result_and_no_formula(tmp_path):
    run = stored(
        [row(0) | {"outputs": "=1+1 予約", "id": "007"}, row(1) | {"expectations": None}], scorers=["ResponseMatch"]
    )
    for suffix in ("jsonl", "csv", "xlsx"):
        scoredeck("export", run.id, "-o", tmp_path / f"out.{suffix}")
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()]
    assert [(r["case"], r["repeat"], r["scorer"], r["status"], r["score"]) for r in lines] == [
        ("007", 0, "ResponseMatch", "failed", 0),
        ("case-1", 0, "ResponseMatch", "skipped", None),
    ]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert next(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))["answer"] == "'=1+1 予約"
    header, first, _ = load_workbook(tmp_path / "out.xlsx").active.rows
    cells = {name.value: (cell.value, cell.data_type) for name, cell in zip(header, first, strict=True)}
    assert (cells["answer"], cells["case"], cells["score"]) == (("=1+1 予約", "s"), ("007", "s"), (0, "n"))


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        ([], ["--scorer", "ResponseMatch"], "no cases"),
        ([row(0)], [], "at least one scorer"),
        ([row(0)], ["--scorer", "ResponseMatch", "--repeats", "0"], "number of repeats"),
        ([row(0)], ["--scorer", "ResponseMatch", "--repeats", "2"], "Repeats need an agent"),
        ([row(0)], ["--scorer", "ResponseMatch", "--scorer", "ResponseMatch"], "Two scorers are named"),
        ([row(0)], ["--scorer", "Rouge"], "no scorer named"),
        ([row(0) | {"expectations": {"context": "x"}}], ["--scorer", "ResponseMatch"], "Every case would be skipped"),
        (
            [{"inputs": "q", "expectations": {"expected_response": "a"}}],
            ["--scorer", "ResponseMatch"],
            "no recorded answers",
        ),
    ],
)
def test_a_run_that_could_give_no_result_is_refused_with_the_reason(tmp_path, data, options, reason):
    refused = scoredeck("run", write_rows(tmp_path / "cases.jsonl", data), *options, "--json", check=2)
    assert reason in refused.stderr
    assert (refused.stdout, runs.listed()) == ("", [])


def test_bad_input_names_the_file_and_both_rows_and_stores_nothing(tmp_path):
    file = write_rows(tmp_path / "cases.jsonl", [row(0), row(1), row(2) | {"id": "case-0"}])
    message = scoredeck("run", file, "--scorer", "ResponseMatch", check=2).stderr
    assert all(part in message for part in ("cases.jsonl", " 1 and ", " 3 have the id “case-0”"))
    assert datasets.find() == []


def test_inspect_counts_under_any_locale(tmp_path):
    file = tmp_path / "sum.test.json"
    file.write_text('[{"query": "足す", "expected_tool_use": [], "reference": "three"}]', encoding="utf-8-sig")
    found = scoredeck("inspect", file, "--json", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert found.json == {"cases": 1, "turns": 1, "expected_tool_calls": 0}


def test_missing_credentials_are_errors_and_the_other_scorers_go_on(file):
    done = scoredeck(
        "run", file, "--scorer", "ResponseEvaluation", "--scorer", "ResponseMatch", "--no-publish", check=3
    )
    summary = runs.listed()[0].summary
    assert (summary["ResponseEvaluation"].errors, summary["ResponseMatch"].passed) == (4, 3)
    assert "GEMINI_API_KEY" in done.stdout
    assert "0 of 4 scored, 4 could not be scored" in done.stdout


def test_a_dry_run_estimates_and_asks_nothing(file):
    with model_server() as server:
        shown = scoredeck("run", file, "--scorer", "ResponseEvaluation", "--dry-run", env=server.env)
        assert "About 12 to 20 judge requests; cost $" in shown.stderr
        assert (server.stats()["requests"], runs.listed()) == (0, [])


def test_rescoring_does_not_run_the_agent_again(file, tmp_path):
    log = tmp_path / "asked"
    agent = write_agent(tmp_path / "helper", log=log)
    run = scoredeck("run", file, "--agent", agent, "--scorer", "ToolTrajectory", *QUIET).json["run"]
    again = scoredeck(
        "rescore", run, "--scorer", "ResponseMatch", "--scorer", "ToolTrajectory:ignore_tools=book", "--json"
    )
    assert {name: found["passed"] for name, found in again.json["scorers"].items()} == {
        "ToolTrajectory": 4,
        "ResponseMatch": 0,
    }
    assert len(logged(log)) == 4


def test_a_config_file_supplies_scorers_and_names_what_it_could_not_use(file, tmp_path):
    config = tmp_path / "test_config.json"
    config.write_text('{"criteria": {"response_match_score": 0.8, "response_evaluation_score": 3}}')
    done = scoredeck("run", file, "--config", config, *QUIET)
    assert done.json["scorers"]["ResponseMatch"]["threshold"] == 0.8
    assert "response_evaluation_score" in done.stderr


def test_a_run_is_published_with_a_sample_of_traces(file, home):
    from mlflow import MlflowClient

    done = scoredeck("run", file, "--scorer", "ResponseMatch", "--experiment", "a", "--trace-limit", 1, "--json").json
    client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    published = client.get_run(done["mlflow_run_id"])
    assert published.data.metrics["ResponseMatch/pass_rate"] == 0.75
    [trace] = client.search_traces(locations=[published.info.experiment_id], include_spans=False)
    assert "Question" in trace.info.request_preview
    assert done["mlflow_run_id"] in scoredeck("publish", done["run"]).stdout


def test_traces_from_one_experiment_are_scored_into_another(home):
    runs.listed()
    program = """
import mlflow
mlflow.set_experiment("live")
mlflow.trace(lambda query: "three", name="agent")("add")
mlflow.flush_trace_async_logging()
mlflow.log_expectation(trace_id=mlflow.get_last_active_trace_id(), name="expected_response", value="three")
"""
    uri = f"sqlite:///{home / 'mlflow.db'}"
    subprocess.run(
        [sys.executable, "-c", f"import mlflow; mlflow.set_tracking_uri({uri!r})\n{program}"], check=True, cwd=home
    )
    done = scoredeck("run", "mlflow-traces:live", "--scorer", "ResponseMatch", "--experiment", "scored", "--json").json
    assert (done["experiment"], done["scorers"]["ResponseMatch"]["passed"]) == ("scored", 1)
    assert done["mlflow_run_id"]


@pytest.mark.parametrize("arguments", [["--help"], ["runs"]])
def test_quick_commands_load_no_heavy_library(arguments):
    stored("+")
    imported = scoredeck(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in imported.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"mlflow", "streamlit", "google", "numpy", "pandas", "scipy", "alembic"}
