"""A search finds the cases that show all its words."""

import random

import pytest

from scoredeck import evaluate
from scoring.store import contents, runs, searching
from tests.support.stored import stored

pytestmark = pytest.mark.usefixtures("store")


def test_only_what_a_page_shows_is_found():
    calls = [{"name": "book", "args": {"city": "Oslo"}, "result": {"seat": "14C"}}]
    run = stored(
        [
            {"inputs": {"query": "Late refund"}, "outputs": {"reply": "Sorry"}, "expected_response": "Sorry"},
            {
                "id": "vip-7",
                "inputs": {"messages": [{"role": "user", "content": "A query\nnow"}]},
                "outputs": "Done",
                "expectations": {"expected_tool_calls": [], "actual_tool_calls": calls},
                "tags": {"topic": "travel"},
            },
        ]
    )
    made_id = contents.cases_at(run.dataset, [0])[0].id
    wanted = {"refund LATE": [0], "sorry late": [0], "late done": [], "query": [1], "vip-7": [1], "topic travel": [1]}
    wanted |= {"city oslo book 14c": [1], "nnow": []}
    wanted |= {hidden: [] for hidden in (made_id, "role", "user", "content", "reply", "null", "true", "[", '"')}
    assert {text: searching.search(run, text).tolist() for text in wanted} == wanted
    assert searching.search_cases(run.dataset, "now a").tolist() == [1]
    assert searching.search_cases(run.dataset, "done").tolist() == []


@pytest.mark.parametrize("live", [False, True])
def test_words_may_be_anywhere_in_the_question_and_its_answers(live):
    chance, words = random.Random(3), ["ant", "bee", "cow", "dög", "elk", "fox", "query"]
    answers = {f"{' '.join(chance.sample(words, 2))} {n}": chance.choice(words) for n in range(40)}
    data = [{"inputs": {"query": q}, "outputs": a, "expected_response": "-"} for q, a in answers.items()]
    agent = {"predict_fn": lambda query: answers[query]} if live else {}
    run = runs.get(evaluate(data, ["ResponseMatch"], "words", publish=False, **agent).id)
    for _ in range(30):
        sought = chance.sample(words, chance.randint(1, 3))
        wanted = [n for n, (q, a) in enumerate(answers.items()) if all(word in f"{q} {a}" for word in sought)]
        assert searching.search(run, " ".join(sought).upper()).tolist() == wanted
