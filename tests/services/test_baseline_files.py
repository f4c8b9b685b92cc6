"""A run as a file that a repository can hold."""

import json
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.rules import Rules
from scoring.core.spec import BASELINE_FILE
from scoring.formats import baseline_lines
from scoring.scorers import registry
from scoring.services import acts, baseline_files, running, sources
from scoring.store import results, rules, runs
from tests.support.agents import call, write_agent
from tests.support.repositories import commit, git, write_files
from tests.support.stored import row, rows, stored

CHECKS = "ToolTrajectory", "ResponseMatch"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.jsonl"


def written(path, *arguments, **settings):
    baseline_files.write(run := stored(*arguments, **settings), path)
    return run


def imported(path, dataset, experiment="ci"):
    return baseline_files.store(COMMAND_LINE, baseline_files.read(path), dataset, experiment)


def tries(run):
    return {(a.case.id, a.repeat): (a.outcome, a.scores) for a in results.attempts(run) if a.answered}


def refusal(path, data, *checks):
    specs = [registry.parse(check).spec() for check in checks]
    with sources.from_python(data, "cases").checked() as cases:
        try:
            baseline_files.refuse_unless_it_fits(baseline_files.read(path), cases, specs)
        except InputError as error:
            assert "scoredeck baseline RUN -o FILE" in str(error)
            return str(error)
    return None


def test_a_live_run_comes_back_whole_on_the_same_cases_in_another_order(store, path, tmp_path):
    questions = [f"{call('lookup', city='Oslo')} | say Sunny.", "say Rainy\u2028日本語", call("fail", key="stock")]
    data = [{"question": question, "expected_response": "Sunny."} for question in questions]
    run = written(path, data, "v1", ["ResponseMatch:threshold=0.6"], agent=write_agent(tmp_path / "shop"), repeats=3)
    turned = stored([record | {"answer": ""} for record in data[::-1]], scorers=["ResponseMatch"]).dataset

    copy = imported(path, turned)
    assert (copy.status, copy.done, copy.spec.agent, copy.spec.version) == ("finished", 9, BASELINE_FILE, "v1")
    assert (copy.spec.scorers, copy.spec.publish) == (run.spec.scorers, False)
    assert tries(copy) == tries(run)
    assert copy.agent_usage.headline() == run.agent_usage.headline() and copy.agent_usage.input_tokens
    assert copy.summary == run.summary
    assert baseline_files.write(copy, again := tmp_path / "again") == 3
    assert again.read_bytes() == path.read_bytes()

    assert imported(path, turned).id == copy.id
    assert imported(path, turned, "other").id != copy.id != imported(path, run.dataset).id
    assert [act.action for act in acts.listed()].count("run.import") == 3


def test_recorded_answers_keep_their_uneven_tries(path, tmp_path):
    run = written(path, [row(0), row(0, right=False), row(0), row(1)], scorers=CHECKS)
    copy = imported(path, run.dataset)
    assert (tries(copy), copy.summary) == (tries(run), run.summary)
    assert baseline_files.write(copy, again := tmp_path / "again") == 1
    assert again.read_bytes() == path.read_bytes()
    with pytest.raises(InputError, match="read from a baseline file"):
        running.resume(COMMAND_LINE, copy)


def test_an_experiments_pass_marks_come_before_the_files(path):
    run = written(path, "+-", scorers=["ResponseMatch:threshold=0.9"])
    rules.save("ci", Rules(pass_marks={"ResponseMatch": 0.2}))
    assert [imported(path, run.dataset, name).spec.scorers[0].threshold for name in ("ci", "other")] == [0.2, 0.9]


def test_one_changed_answer_changes_only_its_own_lines(path, tmp_path):
    written(path, rows("++++"), "v1")
    written(other := tmp_path / "other", rows("++-+")[::-1], "v1")
    pairs = zip(path.read_text().splitlines(), other.read_text().splitlines(), strict=True)
    changed = [json.loads(new) for old, new in pairs if old != new]
    assert [line.get("line") for line in changed] == ["scores", "steps", None]
    assert changed[0]["case"] == "case-2"


def test_it_survives_gits_line_endings(tmp_path):
    (project := tmp_path / "project").mkdir()
    written(project / "baseline.jsonl", "+-")
    commit(project)
    git(tmp_path, "clone", "--config=core.autocrlf=true", project, "windows")
    assert b"\r\n" in (tmp_path / "windows/baseline.jsonl").read_bytes()
    assert baseline_files.read(tmp_path / "windows/baseline.jsonl") == baseline_files.read(project / "baseline.jsonl")


def resealed(lines):
    text = b"".join(line + b"\n" for line in lines)
    return text + b'{"sha256":"%s"}' % sha256(text).hexdigest().encode()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda text: text.replace(b'"value":0.0', b'"value":1.0'), "is damaged: it has changed"),
        (lambda text: text + b"more\n", "is damaged"),
        (lambda text: json.dumps(json.loads(text.splitlines()[0]), indent=2).encode(), "is damaged"),
        (lambda text: text[: len(text) // 2], "is cut short"),
        (lambda text: text[:-9], "is cut short"),
        (lambda text: b"<<<<<<< HEAD\r\n" + text + b"=======\n>>>>>>> main\n", "holds a merge conflict"),
        (lambda text: text.replace(b'baseline":1', b'baseline":2'), r"newer format \(2\).*Upgrade"),
        (lambda _: json.dumps(row(0)).encode(), "is not a baseline file"),
        (lambda _: b"\xff\xfe\x00", "is not a baseline file"),
        (lambda _: b"", "is empty"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda text: resealed(text.splitlines()[:-2]), "do not fit together"),
        (lambda text: resealed(text.splitlines()[:-1] + text.splitlines()[-4:-1]), "do not fit together"),
    ],
)
def test_a_spoilt_file_is_refused_with_the_reason(path, spoil, reason):
    written(path, "+-")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"^baseline.jsonl .*{reason}.*scoredeck baseline RUN"):
        baseline_files.read(path)


def test_no_change_to_a_file_goes_unnoticed(path):
    written(path, "+-")
    whole = path.read_bytes().strip()

    @given(st.integers(0, len(whole) - 1), st.integers(0, 200), st.binary(max_size=3))
    def spoil(start, length, put):
        path.write_bytes(spoilt := whole[:start] + put + whole[start + length :])
        if spoilt.replace(b"\r\n", b"\n").strip() != whole:
            with pytest.raises(InputError):
                baseline_files.read(path)

    spoil()


def test_other_cases_are_counted_and_named(path):
    run = written(path, "+++++", scorers=CHECKS)
    assert refusal(path, [record | {"tags": {"team": "new"}} for record in rows("-----")[::-1]], *CHECKS) is None
    others = [row(0), row(1, inputs="Reworded"), *map(row, (3, 4, 5, 6, 7, 8))]
    told = "4 cases are new (“case-5”, “case-6”, “case-7” and 1 more); 1 case is gone (“case-2”); 1 case is changed"
    assert f"was made for other cases: {told} (“case-1”)." in refusal(path, others, *CHECKS)
    assert "1 case is new (“Any rooms?”)" in refusal(path, [*rows("+++++"), {"question": "Any rooms?"}])
    with pytest.raises(InputError, match="4 cases are new"):
        imported(path, stored(others).dataset)
    assert runs.listed("ci") == [] and imported(path, run.dataset)


def test_other_checks_are_named(path):
    written(path, "+-", scorers=CHECKS)
    assert refusal(path, rows("+-"), "ResponseMatch:threshold=0.1") is None
    told = refusal(path, rows("+-"), "ToolCallF1", "ToolTrajectory:match_type=ANY_ORDER")
    assert "other checks: ToolCallF1 is missing (it has ToolTrajectory, ResponseMatch)" in told
    assert "ToolTrajectory has match_type “EXACT” in the file and “ANY_ORDER” now" in told
    assert "is ResponseMatch, not ToolCallF1" in refusal(path, rows("+-"), "ToolCallF1:name=ResponseMatch")


def test_it_holds_no_key_and_no_path_of_the_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-0123456789abcdefghij")
    scorer = "from mlflow.genai.scorers import scorer\n@scorer\ndef fine(outputs):\n    return {}\n"
    project = write_files(tmp_path / "project", {"checks/own.py": scorer.format(True)})
    write_agent(project / "agents/shop", code="root_agent.instruction = f'Read {__file__}'")
    commit(project)
    data = [{"question": f"say {key} in {Path.home()}/notes, not https://example.com{Path.home()}"}]
    check, path = f"{project}/checks/own.py::fine", project / "agents/baseline.jsonl"
    written(path, data, scorers=[check], agent=project / "agents/shop")
    text = path.read_text()
    assert key not in text and str(tmp_path) not in text
    assert (
        "Read ./agents/shop/agent.py" in text and f"[hidden] in ~/notes, not https://example.com{Path.home()}" in text
    )

    moved = project.rename(tmp_path / "elsewhere")
    check, path = f"{moved}/checks/own.py::fine", moved / "agents/baseline.jsonl"
    assert [spec.kind for spec in baseline_files.read(path).scorers] == [check]
    assert refusal(path, data, check) is None
    assert "1 case is changed" in refusal(path, [data[0] | {"context": "It may read this."}], check)
    write_files(moved, {"checks/own.py": scorer.format(False)})
    assert "the code or the settings of fine have changed" in refusal(path, data, check)


def test_a_run_with_errors_or_too_large_is_refused_and_the_old_file_stays(path, tmp_path, monkeypatch):
    run = written(path, "+-")
    before = path.read_bytes()
    broken = "from mlflow.genai.scorers import scorer\n@scorer\ndef broken(outputs):\n    raise KeyError\n"
    write_files(tmp_path, {"own.py": broken})
    with pytest.raises(InputError, match=r"has a scorer error, from broken.*scoredeck resume"):
        written(path, "+", scorers=[f"{tmp_path}/own.py::broken"])
    with pytest.raises(InputError, match="has not finished"):
        baseline_files.write(runs.create(run.spec), path)
    setup = {"events": [{"author": "user", "timestamp": "never"}]}
    unplayable = {"question": "Hi", "expected_response": "Hi", "session_setup": setup}
    with pytest.raises(InputError, match="ended in an outage"):
        written(path, [unplayable], scorers=["ResponseMatch"], agent=write_agent(tmp_path / "shop"))
    monkeypatch.setattr(baseline_lines, "MAX_BYTES", 500)
    with pytest.raises(InputError, match="over the limit"):
        baseline_files.write(run, path)
    assert path.read_bytes() == before
