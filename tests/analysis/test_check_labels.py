import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.views.blocks import block
from scoring.core.spec import RunSpec, ScorerSpec, told_apart
from scoring.scorers.registry import parse
from scoring.services.comparisons import RunComparison
from scoring.services.results import RunResults
from scoring.wording import reliability, sentences
from tests.support.stored import row, stored

TWO = ["ToolTrajectory", "ToolTrajectory:name=loose,args=ignore"]


def specs(*texts):
    return [parse(f"{text},name=n{number}").spec() for number, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["ToolTrajectory:args=exact", "ToolTrajectory:match_type=IN_ORDER"], ["exact calls", "in order"]),
        (["ToolCallF1:ignore_tools=log", "ToolCallF1:args=exact"], ["ignoring log", "ignoring no tool"]),
        (["Rubric:criteria=Polite|Short", "Rubric:criteria=Polite|In French"], ["“Short”", "“In French”"]),
        (["Hallucination:num_samples=1", "Hallucination:num_samples=3"], ["1 vote", "3 votes"]),
        (["ResponseMatch:threshold=0.5", "ResponseMatch:threshold=0.8"], ["pass mark 0.5", "pass mark 0.8"]),
        (["Safety:threshold=1", "Safety:threshold=1"], ["n0", "n1"]),
    ],
)
def test_checks_of_one_kind_say_what_differs(texts, words):
    alone = specs(*texts)
    expected = [(f"{s.title} ({own})", f"{s.activity} ({own})") for s, own in zip(alone, words, strict=True)]
    assert [(s.title, s.activity) for s in told_apart(alone)] == expected


CHECKS = [
    "ToolTrajectory:args=exact",
    "ToolTrajectory:args=ignore",
    "ToolTrajectory:threshold=0.5",
    "Safety:threshold=1",
]


@given(st.lists(st.sampled_from([*CHECKS, "Rubric:criteria=a (b)", "Rubric:criteria=a (b)|c"]), max_size=6))
def test_the_words_are_distinct_and_follow_the_company_that_a_check_is_in(texts):
    alone = [*specs(*texts), ScorerSpec("own.py::tone", "tone (new)", 1, {}, "tone (new)", "passing tone (new)")]
    together = told_apart(alone)
    assert len({s.title for s in together}) == len({s.activity for s in together}) == len(alone)
    assert told_apart(together) == together
    assert [told_apart([scorer])[0] for scorer in together] == alone


def test_a_run_that_was_stored_with_one_title_for_both_is_read_with_two():
    body = {"experiment": "e", "version": "v", "dataset_id": 1, "scorers": specs(*CHECKS[:2])}
    titles = [s.title for s in msgspec.json.decode(msgspec.json.encode(body), type=RunSpec).scorers]
    assert titles == ["Used the right tools (exact arguments)", "Used the right tools (any arguments)"]


def test_sentences_tell_two_checks_apart():
    old, new = stored("+" * 10, "v1", TWO), stored("-" * 10, "v2", TWO)
    assert sentences.standing("v2", new.spec.scorers, new.summary) == (
        "v2 passed 0% of cases at using the right tools (exact arguments) "
        "and 100% of cases at using the right tools (any arguments)."
    )
    assert [c.verdict for c in RunComparison(old, new).result.scorers] == ["worse", "unclear"]


def test_a_title_that_names_a_pass_mark_follows_it():
    run = stored("++", scorers=["ResponseMatch", "ResponseMatch:name=strict,threshold=0.8"])
    assert RunResults(run, {"strict": 0.9}).scorers[1].title == "Matched the expected wording (pass mark 0.9)"


def test_reliability_says_which_cases_it_counts():
    results = RunResults(stored([row(0)] * 3 + [row(1, right=False)]))
    assert "Passes 3 times out of 3: 100% of the 1 case with 3 scored tries, leaving out 1 with fewer" in block(
        "rates.tiles", results.scorers, results.summary
    )
    assert reliability.pass_k(results.summary["ToolTrajectory"]) == (
        "pass^1 50.0%, pass^2 100.0% (1 of 2 cases), pass^3 100.0% (1 of 2 cases)"
    )
    even = stored([row(0), row(1, right=False)] * 2).summary["ToolTrajectory"]
    assert reliability.every_time(even) == "Passes 2 times out of 2: 50% of cases"
