import subprocess
import sys

import pytest

from scoring.core.errors import InputError
from scoring.scorers.registry import BUILT_IN, build, from_spec, parse


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_spec_rebuilds_its_scorer_and_every_option_has_plain_words(kind):
    scorer = build(kind, {"criteria": ["Is polite"]} if kind == "Rubric" else {})
    spec = scorer.spec()
    assert from_spec(spec).spec() == spec
    assert (spec.name, spec.threshold) == (kind, 0.5 if kind == "ResponseMatch" else 1)
    assert all(field.title and field.description for field in BUILT_IN[kind].model_fields.values())


@pytest.mark.parametrize(
    "options",
    [
        *["a|b", "b,a", "a;b", '["a", "b"]', "[a,b]", "a,ignore_tools=b"],
        "a,b,threshold=1",
        '["b","a"] , match_type=exact,',
    ],
)
def test_ways_to_write_a_list(options):
    assert parse(f"ToolTrajectory:ignore_tools={options}") == parse("ToolTrajectory:ignore_tools=a|b")


def test_criteria_keep_their_punctuation():
    scorer = parse('Rubric:criteria=Is kind, clear: and short|Cites it,criteria="Says x, y=1|2",name=Tone')
    assert (scorer.criteria, scorer.name) == (["Is kind, clear: and short", "Cites it", "Says x, y=1|2"], "Tone")


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ("openai/llama3:8b", "openai/llama3:8b"),
        ("openai:/gpt-4o", "openai/gpt-4o"),
        ("gpt-4o", "openai/gpt-4o"),
        ("gemini:/gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)
def test_a_model_has_one_spelling(given, model):
    assert parse(f"Hallucination:model={given}").model == model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ResponseMach", "Did you mean ResponseMatch"),
        ("", "no scorer named"),
        ("ResponseMatch:0.5", "option=value"),
        ("ResponseMatch:threshold=50", "threshold cannot be '50'"),
        ("ResponseMatch:threshold=nan", "threshold cannot be"),
        ("ResponseMatch:threshold=1,threshold=0", "twice"),
        ("ToolTrajectory:match_type=SOME", "'EXACT', 'IN_ORDER' or 'ANY_ORDER'"),
        ("Safety:model=x", "Safety has no option model"),
        ("Hallucination:num_samples=0", "num_samples cannot be"),
        ("Hallucination:model=../files?x", "Name a Gemini model"),
        ("Rubric", "needs the option criteria"),
        ("Rubric:criteria= ", "from 1 to 100 criteria"),
        ("nowhere.py::check", "There is no file"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_building_planning_and_free_scoring_import_nothing_heavy():
    code = """
import sys
from scoring.scorers.registry import BUILT_IN, build
from tests.support.scoring_helpers import attempt, score
for kind in BUILT_IN:
    scorer = build(kind, {"criteria": ["Is polite"]} if kind == "Rubric" else {})
    scorer.credentials_problem(), scorer.estimate([attempt()], 10, 4), score(scorer, attempt("Running 猫"))
heavy = ("mlflow", "google.adk", "google.genai", "google.auth", "nltk", "numpy", "aiohttp")
print([name for name in heavy if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
