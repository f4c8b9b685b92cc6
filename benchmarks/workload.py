"""Recorded cases of any number. The questions depend on the seed alone, so two versions share their cases."""

import json
import random
from pydoc_data.topics import topics

ENGLISH = [word for word in " ".join(topics.values()).split() if word[0].isalpha()]
_KANA_AND_KANJI = [chr(code) for code in (*range(0x3042, 0x3090), *range(0x4E00, 0x5200))]
_random = random.Random(0)
JAPANESE = ["".join(_random.choices(_KANA_AND_KANJI, k=_random.randint(1, 4))) for _ in range(50_000)]


def make_cases(count, version="v1", seed=1, *, words=60, calls=3, japanese=False, wrong=0.2):
    """A wrong answer starts with WRONG_ANSWER, which the stand-in judge fails, and lacks its last tool call."""
    vocabulary, space = (JAPANESE, "") if japanese else (ENGLISH, " ")
    cases, agent = random.Random(seed), random.Random(f"{seed}/{version}")

    def passage(source, length):
        start = source.randrange(len(vocabulary) - length)
        return vocabulary[start : start + length]

    for number in range(count):
        order = f"W{cases.randrange(10**8):08d}"
        expected = [order, *passage(cases, words - 1)]
        wanted = [
            {"name": f"tool_{cases.randrange(12)}", "args": {"order": order, "note": space.join(passage(cases, 2))}}
            for _ in range(calls)
        ]
        is_wrong, kept = agent.random() < wrong, words * 4 // 5
        answer = (
            ["WRONG_ANSWER", *passage(agent, words - 1)] if is_wrong else expected[:kept] + passage(agent, words - kept)
        )
        yield {
            "id": f"case-{number:06d}",
            "inputs": {"query": f"Order {order}: {space.join(passage(cases, 15))}"},
            "outputs": space.join(answer),
            "expectations": {
                "expected_response": space.join(expected),
                "expected_tool_calls": wanted,
                "actual_tool_calls": wanted[:-1] if is_wrong else wanted,
            },
            "tags": {"topic": f"topic-{number % 8}"},
        }


def write_cases(path, count, version="v1", seed=1, **shape):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in make_cases(count, version, seed, **shape))
    return path
