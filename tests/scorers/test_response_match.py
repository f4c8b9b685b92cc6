import subprocess
import sys
from pydoc_data.topics import topics

import pytest
from google.adk.evaluation.final_response_match_v1 import _calculate_rouge_1_scores, _UnicodeAwareTokenizer
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.scorers.custom.direct_calls import score_now
from scoring.scorers.registry import parse
from scoring.scorers.text import rouge_tokens
from scoring.scorers.text.response_match import overlap
from tests.support.scoring_helpers import attempt

FRAGMENTS = [
    *["running", "runs", "Ponies", "dying", "agreed1", "W123", "5", "ties", " ", " ", "\n", "\u3000", "\x1c"],
    *"猫がーゝ・가ᄀ\u1161\u3099ｶﾞกำ\u0e31ក\u17b6éİΣσﬁ½㍿книकि’_-.👍\u0301\u030cJ¨",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join) | st.text(max_size=30)
SCORER = parse("ResponseMatch")


def scored(answer, expected):
    return score_now(SCORER, *attempt(answer, expected))


@settings(max_examples=600)
@given(texts, texts)
def test_equals_adk_in_every_script(answer, expected):
    assert rouge_tokens.tokens(answer) == _UnicodeAwareTokenizer(use_stemmer=True).tokenize(answer)
    result = scored(answer, expected)
    assert result.value == _calculate_rouge_1_scores(answer, expected).fmeasure
    assert bool(result.causes) == (result.value < 1)


def test_equals_adk_on_long_english_with_a_bounded_memo(monkeypatch):
    monkeypatch.setattr(rouge_tokens, "_MOST_WORDS", 50)
    text = topics["specialnames"][:20_000]
    assert rouge_tokens.tokens(text) == _UnicodeAwareTokenizer(use_stemmer=True).tokenize(text)
    assert len(rouge_tokens._tokens_of_word) <= 50


def test_the_tokenizer_loads_without_its_libraries():
    program = "import sys; from scoring.scorers.text.rouge_tokens import tokens; print(*tokens('Runs'), *sys.modules)"
    stem, *modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert (stem, {"nltk", "scipy", "sklearn", "google.genai"} & set(modules)) == ("run", set())


@pytest.mark.parametrize(
    ("answer", "expected", "value"),
    [
        ({"response": "明天下雨"}, "明天下雨", 1),
        ("猫が好き", "犬が好き", 0.75),
        *((text, text, 1) for text in ("วันนี้อากาศดี", "오늘 날씨가 좋다", "Сегодня тепло")),
        ({"role": "model", "parts": [{"text": "Paris", "thought": True}, {"text": "Lyon"}]}, "Paris", 0),
        ("red green blue", "red green black", 2 / 3),
        ("", "x", 0),
    ],
)
def test_known_values(answer, expected, value):
    assert scored(answer, expected).value == pytest.approx(value)


def test_a_half_that_rounds_down_passes():
    result = scored("a b c d e f g h i j k", "a b c d e f t u v w x y z")
    assert result.value < 0.5
    assert result.status(SCORER.threshold) == "passed"


def test_context_is_not_a_reference():
    assert score_now(SCORER, *attempt("Paris", None, context="Paris")).state == "skipped"


def test_overlap_marks_stems_characters_and_only_as_many_as_were_shared():
    expected, actual = overlap("Dogs run. 猫が", "dog, dog 犬が")
    assert [text for text, shared in expected if shared] == ["Dogs", "が"]
    assert actual == [("dog", True), (", dog 犬", False), ("が", True)]


@given(texts, texts)
def test_overlap_loses_no_text(expected, actual):
    assert ["".join(text for text, _ in side) for side in overlap(expected, actual)] == [expected, actual]
