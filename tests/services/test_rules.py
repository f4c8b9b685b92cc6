"""An experiment's rules, and pass marks that are the same wherever they show."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.views import report
from scoredeck import evaluate
from scoring.analysis.rates import summarise
from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import InputError
from scoring.core.rules import Rules
from scoring.core.shares import Subject
from scoring.runner import execution
from scoring.services import deleting, exports, planning, publishing, rules, running, runs, scorers, sharing
from scoring.services.comparisons import RunComparison
from scoring.services.results import save_thresholds, summary_of
from scoring.store import score_tables
from scoring.wording.rules import listed
from tests.support.commands import scoredeck
from tests.support.experiments import mlflow_client
from tests.support.stored import row, stored

MATCH = "ResponseMatch"
STRICT = {MATCH: 0.9}


def wordy(exact, cases=12):
    """After the first `exact` cases, the answers score 0.86: they pass at 0.5 and fail at 0.9."""
    return [row(n) if n < exact else row(n, outputs="booking is confirmed") for n in range(cases)]


def versions(experiment="travel"):
    return [stored(wordy(exact), name, [MATCH], experiment) for name, exact in (("v1", 12), ("v2", 3))]


def standing(run):
    now = runs.get(run.id)
    return now.spec.scorers[0].threshold, now.summary[MATCH].passed


def test_saved_pass_marks_give_both_runs_what_was_previewed(store):
    (old, new), elsewhere = versions(), stored(wordy(3), "v1", [MATCH], "other")
    without = stored(wordy(3), "v3")
    rules.save_rules(COMMAND_LINE, "travel", Rules(max_cost=1.0))
    previewed = RunComparison(old, new, STRICT).result
    assert rules.runs_reached([new], STRICT) == [new, old]
    save_thresholds(COMMAND_LINE, new, STRICT)
    kept = RunComparison(runs.get(old.id), runs.get(new.id)).result
    assert (kept.verdict, kept.scorers[0].difference) == (previewed.verdict, -0.75) == ("worse", -0.75)
    assert [standing(run) for run in (old, new, elsewhere)] == [(0.9, 12), (0.9, 3), (0.5, 12)]
    assert runs.get(without.id) == without
    assert rules.rules_of("travel") == Rules(STRICT, max_cost=1.0)
    assert [record["status"] for record in exports.result_records(new)].count("passed") == 3


def test_a_comparison_across_experiments_saves_for_both():
    old, new = stored(wordy(6), "v1", [MATCH], "one"), stored(wordy(3), "v1", [MATCH, "ToolCallF1"], "two")
    rules.save_pass_marks(COMMAND_LINE, [old, new], STRICT | {"ToolCallF1": 0.2})
    assert [standing(old), standing(new)] == [(0.9, 6), (0.9, 3)]
    assert rules.rules_of("one") == Rules(STRICT)


def test_mlflow_gets_the_saved_pass_mark_of_every_run():
    old, new = (runs.get(evaluate(wordy(exact, 4), [MATCH], "travel").id) for exact in (2, 1))
    save_thresholds(COMMAND_LINE, new, STRICT)
    for run, rate in ((old, 0.5), (new, 0.25)):
        assert runs.get(run.id).publishing_pending
        publishing.catch_up(runs.get(run.id))
        published = mlflow_client().get_run(runs.get(run.id).mlflow_run_id).data
        assert (published.metrics[f"{MATCH}/pass_rate"], published.tags[f"{MATCH}.threshold"]) == (rate, "0.9")


def test_a_save_that_fails_changes_no_run(store, monkeypatch):
    old, new = versions()
    monkeypatch.setattr("scoring.store.acts.add", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_thresholds(COMMAND_LINE, new, STRICT)
    assert (runs.listed(), rules.rules_of("travel")) == ([new, old], Rules())


@pytest.mark.parametrize("marks", [{"Unknown": 0.5}, {MATCH: 1.5}, {MATCH: float("nan")}])
def test_a_pass_mark_that_cannot_be_is_refused(marks):
    run = stored(wordy(1, 2), "v1", [MATCH])
    with pytest.raises(InputError, match=r"no scorer named Unknown|from 0 to 1"):
        save_thresholds(COMMAND_LINE, run, marks)
    assert runs.get(run.id) == run


@pytest.mark.parametrize("work", ["run", "rescoring"])
def test_work_that_is_going_ends_at_the_saved_pass_mark(store, work):
    first, check = stored(wordy(3), "v1", [MATCH]), [scorers.parse(MATCH)]
    if work == "run":
        lease = running.start(COMMAND_LINE, planning.plan(first.dataset, check, "travel", publish=False))
    else:
        lease = running.rescore(COMMAND_LINE, stored(wordy(3), "v2", ["ToolTrajectory"]), check)
    save_thresholds(COMMAND_LINE, first, STRICT)
    ended = execution.execute(lease)
    assert (ended.status, ended.spec.scorers[-1].threshold, ended.summary[MATCH].passed) == ("finished", 0.9, 3)


def test_a_save_while_a_run_is_summed_up_leaves_no_stale_summary(store, monkeypatch):
    first, save = stored(wordy(3), "v1", [MATCH]), score_tables.save_snapshot

    def just_after_a_save(*arguments):
        save_thresholds(COMMAND_LINE, first, STRICT)
        return save(*arguments)

    monkeypatch.setattr(score_tables, "save_snapshot", just_after_a_save)
    assert summary_of(stored(wordy(3), "v2", [MATCH]))[MATCH].passed == 3


def test_a_run_that_changes_during_a_save_is_summed_up_again(monkeypatch):
    run, acting = stored(wordy(3), "v1", [MATCH]), rules.acting

    def just_after_a_rescoring(*arguments):
        execution.execute(running.rescore(COMMAND_LINE, run, [scorers.parse("ToolCallF1")]))
        return acting(*arguments)

    monkeypatch.setattr(rules, "acting", just_after_a_rescoring)
    save_thresholds(COMMAND_LINE, run, STRICT)
    now = runs.get(run.id)
    assert now.summary == summarise(score_tables.load(now)) and len(now.summary) == 2
    assert standing(run) == (0.9, 3)


def test_a_new_run_takes_the_experiments_pass_mark_unless_it_is_given_one(tmp_path):
    def own(outputs):
        return 0.95

    save_thresholds(COMMAND_LINE, stored(wordy(3), "v1", [MATCH, own]), STRICT | {"own": 0.7})
    assert [scorer.threshold for scorer in stored(wordy(3), "v2", [MATCH, own]).spec.scorers] == [0.9, 0.7]
    assert standing(stored(wordy(3), "v3", [f"{MATCH}:threshold=0.5"])) == (0.5, 12)
    assert standing(stored(wordy(3), "v1", [MATCH], "other")) == (0.5, 12)

    (tmp_path / "a.test.json").write_text("[]")
    defaults, _ = scorers.found_beside(str(tmp_path / "a.test.json"))
    marks = [[s.threshold for s in planning.with_pass_marks(name, defaults)] for name in ("travel", "other")]
    assert marks == [[1, 0.9], [1, 0.8]]


def test_a_mark_is_unsaved_while_any_run_of_the_experiment_has_another():
    old, new = stored(wordy(3), "v1", [MATCH]), stored(wordy(3), "v2", [f"{MATCH}:threshold=0.9"])
    assert rules.unsaved([new], STRICT | {"Unknown": 0.1}) == STRICT
    save_thresholds(COMMAND_LINE, old, STRICT)
    assert rules.unsaved([new], STRICT) == {}


def test_a_colleagues_change_is_not_overwritten_unseen(store):
    stored("+")
    theirs, mine = Rules(max_cost=1.0), Rules(max_seconds=5.0)
    for _ in range(2):
        rules.save_rules(COMMAND_LINE, "travel", theirs, shown=Rules())
    with pytest.raises(rules.RulesChanged):
        rules.save_rules(COMMAND_LINE, "travel", mine, shown=Rules())
    assert rules.rules_of("travel") == theirs


def test_rules_go_with_the_experiments_last_run(store):
    (old, new), kept = versions(), Rules(STRICT, max_cost=1.0)
    stored("+", experiment="other")
    for name in ("travel", "other"):
        rules.save_rules(COMMAND_LINE, name, kept)
    assert deleting.of_run(old).ruled == []
    deleting.delete(COMMAND_LINE, deleting.of_run(old))
    assert (rules.rules_of("travel"), deleting.of_run(new).ruled) == (kept, ["travel"])
    deleting.delete(COMMAND_LINE, deleting.of_run(new))
    assert (rules.rules_of("travel"), rules.rules_of("other")) == (Rules(), kept)
    with pytest.raises(InputError, match="No run belongs"):
        rules.save_rules(COMMAND_LINE, "travel", kept)


def test_a_moved_run_takes_the_marks_where_it_arrives_and_leaves_no_rules_behind():
    moving = stored(wordy(3), "v1", [MATCH], "left")
    rules.save_rules(COMMAND_LINE, "left", Rules(max_cost=1.0))
    save_thresholds(COMMAND_LINE, versions()[0], STRICT)
    runs.move(COMMAND_LINE, moving, "travel")
    assert (standing(moving), rules.rules_of("left")) == ((0.9, 3), Rules())


def test_exports_are_at_the_tried_pass_mark_and_state_it(tmp_path):
    run = stored(wordy(3), "v1", [MATCH])
    for name, read in (("r.csv", csv.DictReader), ("r.jsonl", lambda file: map(json.loads, file))):
        for tried, mark, passed in ((STRICT, 0.9, 3), (None, 0.5, 12)):
            exports.export_run(run, tmp_path / name, tried)
            with (tmp_path / name).open(encoding="utf-8-sig") as file:
                records = list(read(file))
            assert [record["status"] for record in records].count("passed") == passed
            assert {(list(record)[-1], float(record["threshold"])) for record in records} == {("threshold", mark)}


def test_reports_are_at_the_tried_pass_mark_and_state_it(tmp_path):
    old, new = versions()
    saved = report.render(Subject(new.id, old.id), [new, old])
    assert "a score of 0.5 or more" in saved and "What if" not in saved and "25%" not in saved.split("</style>")[1]
    scoredeck("report", new.id, "--baseline", old.id, "--threshold", f"{MATCH}=0.9", "-o", tmp_path / "r.html")
    linked = sharing.subject_of(scoredeck("share", new.id, "--threshold", 0.9, "--json").json["token"])
    for html in ((tmp_path / "r.html").read_text("utf-8"), report.render(linked, [new])):
        assert all(words in html for words in ("a score of 0.9 or more", "0.9, not 0.5", "25%"))
    assert "Pass marks of its own: ResponseMatch 0.9." in sharing.exposure(linked)[1]
    assert "no scorer named Other" in scoredeck("share", new.id, "--threshold", "Other=1", check=2).stderr


SHARES = st.dictionaries(st.sampled_from(["a", "名前", "x=y"]), st.floats(0, 1))
LIMITS = st.none() | st.floats(0, 1e9)


@given(st.builds(Rules, SHARES, SHARES, SHARES, LIMITS, LIMITS, LIMITS, LIMITS))
def test_a_rules_file_gives_back_the_same_rules(tmp_path, written):
    (tmp_path / "rules.json").write_bytes(rules.rules_file(written))
    assert rules.read_rules(tmp_path / "rules.json") == written


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "cannot be read"),
        (b"", "not a rules file"),
        (b'{"max_cost": 1', "not a rules file"),
        (b'{"pass_marks": {"\xff": 1}}', "not a rules file"),
        (b"[]", "Expected `object`"),
        (b'{"max_costs": 1}', "unknown field `max_costs`.*any of: pass_marks"),
        (b'{"max_cost": NaN}', "not a rules file"),
        (b'{"max_cost": 1e999}', "not a rules file"),
        (b'{"max_cost": -1}', "max_cost must be a number from 0 up"),
        (b'{"min_pass_rate": {"a": 90}}', "min_pass_rate of “a” must be from 0 to 1, not 90"),
        (b'{"pass_marks": {"": 0.5}}', "scorer name in pass_marks"),
    ],
)
def test_a_damaged_rules_file_is_refused_with_the_reason(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "rules.json").write_bytes(content)
    with pytest.raises(InputError, match=f"rules.json: .*{reason}"):
        rules.read_rules(tmp_path / "rules.json")


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -0.1])
@pytest.mark.parametrize("field", Rules.__struct_fields__)
def test_no_rule_takes_a_value_out_of_range(field, value):
    with pytest.raises(InputError, match=field):
        rules.checked(Rules(**{field: {"a": value} if getattr(Rules(), field) == {} else value}))


def test_rules_are_told_with_the_numbers_that_were_set():
    every = Rules(STRICT, {"": 0.995, "gone": 0.07}, {"": 0.01}, 0.00125, 7.5, 0.5, 0)
    assert listed(every, [scorers.parse(MATCH).spec()]) == [
        "“Matched the expected wording” passes with a score of 0.9 or more.",
        "“gone” must pass at least 7% of cases.",
        "Every other check must pass at least 99.5% of cases.",
        "Every check may fall by at most 1 point.",
        "A case may cost at most $0.00125 on average.",
        "95% of cases must end within 7.5 s.",
        "The average cost of a case may rise by at most 50%.",
        "The typical time of a case may not rise.",
    ]
