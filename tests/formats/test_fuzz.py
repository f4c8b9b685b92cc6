"""Damaged files give rows that can be stored, or an InputError. FUZZ_ROUNDS=20000 makes a thorough run."""

import io
import json
import os
import random
import zipfile
from collections import Counter

import msgspec
import pytest

from scoring.core.errors import InputError
from scoring.core.outcomes import Row
from scoring.formats.adk.config import read_criteria
from scoring.formats.files import preview
from scoring.formats.writers import write_dataset
from tests.formats.samples import read
from tests.formats.test_adk import INVOCATION, OLD_TURN
from tests.formats.test_files import FRAME
from tests.formats.test_writers import TRIP

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))
FRAGMENTS = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0[]{}<>:\\\xff'),
    b"\\ud800",
    b"NaN",
    b"1e999",
    b"9" * 5000,
    b"99999",
]
VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**400,
    "",
    "x",
    "\0",
    "\ud800",
    "[",
    "{}",
    "[1]",
    [],
    [None],
    [[]],
    [{}],
    {},
    {"a": []},
]
KEYS = ["inputs", "turns", "turn", "trace", "state", "tags", "tag", "context", "answer", "inputs.a", "agent_profiles"]
INVOKED = json.loads(INVOCATION.model_dump_json(exclude_none=True))
PAIR = {"actual_invocation": INVOKED, "expected_invocation": INVOKED}
JUDGE = {
    "threshold": 1,
    "rubrics": [{"rubric_content": {"text_property": "a"}}],
    "judge_model_options": {"num_samples": 1},
}
DOCUMENTS = {
    "result.json": {"eval_case_results": [{"eval_id": "a", "eval_metric_result_per_invocation": [PAIR]}]},
    "old.evalset.json": [{"name": "a", "data": [OLD_TURN], "initial_session": {"state": {}}}],
    "columns.json": FRAME.to_dict(),
    "split.json": FRAME.to_dict("split"),
    "flat.json": [{"query": "Q", "response": "A", "tool_calls": [{"name": "f"}], "turn": 1, "input_tokens": 1}],
    "config.json": {
        "criteria": {"tool_trajectory_avg_score": {"threshold": 1}, "rubric_based_tool_use_quality_v1": JUDGE}
    },
}


def damaged_bytes(data, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        data = data[:start] + chance.choice([b"", *FRAGMENTS]) + data[start + chance.choice([0, 0, 1, 5, 100]) :]
    return data


def damaged_value(value, chance):
    if not value or not isinstance(value, dict | list) or chance.random() < 0.1:
        return chance.choice(VALUES)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if isinstance(copy, dict) and chance.random() < 0.1:
        key = chance.choice(KEYS)
        copy.setdefault(key, None)
    copy[key] = damaged_value(copy[key], chance)
    return copy


def damaged(name, data, chance):
    if name.endswith(".xlsx") and chance.random() < 0.9:
        result = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(result, "w") as target:
            victim = chance.choice(source.namelist() + ["xl/worksheets/sheet1.xml"] * 20)
            for part in source.namelist():
                target.writestr(part, damaged_bytes(source.read(part), chance) if part == victim else source.read(part))
        return result.getvalue()
    if ".json" in name and chance.random() < 0.7:
        return json.dumps(damaged_value(damaged_value(json.loads(data), chance), chance)).encode()
    return damaged_bytes(data, chance)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.jsonl", "a.evalset.json", *DOCUMENTS])
def test_damaged_files(tmp_path, name):
    path = tmp_path / name
    if name in DOCUMENTS:
        path.write_text(json.dumps(DOCUMENTS[name]))
    else:
        write_dataset([TRIP], path, "Trips")
    original, chance, endings = path.read_bytes(), random.Random(name), Counter()
    for _ in range(ROUNDS):
        path.write_bytes(damaged(name, original, chance))
        try:
            if name == "config.json":
                read_criteria(path)
            else:
                preview(path)
                rows = read(path)
                assert msgspec.json.decode(msgspec.json.encode(rows), type=list[Row]) == rows
            endings["read"] += 1
        except InputError as error:
            assert str(error).encode().startswith(name.encode())
            endings["refused"] += 1
    assert endings.keys() == {"read", "refused"}
