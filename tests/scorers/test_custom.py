import numpy
import pytest
from mlflow.entities import Feedback
from mlflow.genai import scorer
from mlflow.genai.scorers import Guidelines

from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError
from scoring.core.outcomes import Reply, outcome_of
from scoring.scorers.custom.adapters import to_scorer
from scoring.scorers.registry import from_spec, parse
from tests.support.scoring_helpers import attempt, call, score
from tests.told_steps import nested

FILE = """
from mlflow.genai import scorer
from scoredeck import ResponseMatch
from beside_the_scorers import LONGEST

@scorer(description="Is short.")
def brief(outputs):
    return len(outputs) <= LONGEST

strict = ResponseMatch(threshold=0.9)
"""


@pytest.mark.parametrize(
    ("returned", "state", "value"),
    [
        *((yes, "scored", 1) for yes in (True, "Yes", 1, numpy.True_, Feedback(value="yes", rationale="Fine."))),
        *((no, "scored", 0) for no in (False, "no", 0.0)),
        (numpy.float32(0.25), "scored", 0.25),
        ([Feedback(name="a", value=True), Feedback(name="b", value=0.5)], "scored", 0.75),
        (None, "skipped", None),
        *((odd, "error", None) for odd in (4, float("nan"), "maybe", {"a": 1}, Feedback(error=KeyError("x")))),
    ],
)
def test_what_a_scorer_may_return(returned, state, value):
    result = score(to_scorer(scorer(lambda outputs: returned, name="mine")))
    assert (result.state, result.value, bool(result.causes)) == (state, value, value is not None and value < 1)


def test_an_exception_is_an_error_without_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "very-secret-value")

    def broken(outputs):
        raise KeyError("very-secret-value")

    assert score(to_scorer(broken)).explanation == "The scorer failed. KeyError: '[hidden]'"


def test_pass_if_decides():
    assert score(to_scorer(scorer(lambda outputs: 4, name="stars", pass_if=lambda stars: stars > 3))).value == 1


def test_a_scorer_can_read_a_trace_or_a_session():
    def flew(trace):
        return [span.inputs for span in trace.search_spans(span_type="TOOL")] == [{"to": "Oslo"}]

    def two_turns(session):
        return [trace.data.spans[0].outputs for trace in session] == ["a", "b"]

    assert score(to_scorer(flew), attempt(calls=[call("fly", to="Oslo")])).value == 1
    conversation = Case("a", [Turn("1"), Turn("2")]), outcome_of([Reply("a"), Reply("b")])
    assert score(to_scorer(two_turns), conversation).value == 1


def test_a_scorers_trace_has_the_real_steps_times_and_tokens():
    seen, row = [], nested()

    def look(trace):
        seen.append(trace)
        return True

    assert score(to_scorer(look), (row.case, row.outcome)).value == 1
    [trace] = seen
    [deletion], spans = trace.search_spans(name="delete_account"), {span.span_id: span for span in trace.data.spans}
    assert (spans[deletion.parent_id].name, spans[deletion.parent_id].span_type) == ("cleaner", "AGENT")
    assert (deletion.inputs, deletion.end_time_ns - deletion.start_time_ns) == ({"user": "u7"}, 200_000_000)
    assert (trace.info.execution_duration, trace.info.token_usage["total_tokens"]) == (2800, 14_300)
    assert len(trace.search_spans(span_type="CHAT_MODEL")) == 6


def test_a_scorer_in_a_file(tmp_path, monkeypatch):
    (tmp_path / "checks.py").write_text(FILE)
    (tmp_path / "beside_the_scorers.py").write_text("LONGEST = 5")
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)
    spec = parse("checks.py::brief:threshold=0.5").spec()
    assert (spec.kind, spec.name, spec.threshold) == (f"{tmp_path}/checks.py::brief", "brief", 0.5)
    assert (spec.about, score(from_spec(spec), attempt("Far too long")).value) == ("Is short.", 0)
    assert parse("checks.py::strict:name=Strict") == parse("ResponseMatch:threshold=0.9,name=Strict")
    for text, message in [
        ("checks.py::long", "Its scorers are: brief, strict"),
        ("checks.py::LONGEST", "is not a scorer"),
        ("checks.py::brief:model=x", "has no option model"),
        ("broken.py::x", "ZeroDivisionError"),
    ]:
        with pytest.raises(InputError, match=message):
            parse(text)


def test_an_object_cannot_be_rebuilt_in_another_process():
    with pytest.raises(InputError, match="was a Python object"):
        from_spec(to_scorer(scorer(lambda outputs: True, name="mine")).spec())


def test_only_code_that_the_scorer_can_reach_makes_it_another_scorer(tmp_path):
    def measure(source):
        (tmp_path / "checks.py").write_text(source)
        return parse(f"{tmp_path}/checks.py::check").spec().measure

    source = "MOST = 5\ndef size(text): return len(text)\ndef check(outputs): return size(outputs) < MOST\n"
    assert measure(source) == measure(f"# A comment\n{source}\ndef other(outputs): return 1")
    for old, new in [("5", "6"), ("len", "hash"), ("<", ">")]:
        assert measure(source) != measure(source.replace(old, new))


def test_an_object_with_other_settings_is_another_scorer():
    short, again, kind = (to_scorer(Guidelines(name="tone", guidelines=g)).spec() for g in ("Short", "Short", "Kind"))
    assert (short.measures_like(again), short.measures_like(kind)) == (True, False)
