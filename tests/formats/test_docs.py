import re
from pathlib import Path

import pytest

from scoring.formats import limits
from scoring.formats.tables.columns import recognised_role
from tests.formats.samples import read, saved

PAGE = (Path(__file__).parents[2] / "docs/datasets.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("kind", "turns"), [("csv", [1, 2]), ("jsonl", [1, 1, 1, 2])])
def test_the_examples_are_datasets(tmp_path, kind, turns):
    examples = "".join(re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL))
    assert [len(row.case.turns) for row in read(saved(tmp_path, f"example.{kind}", examples))] == turns


def test_the_listed_names_have_their_roles():
    listed = re.findall(r"^\| `(\w+)` \| [^|]+ \| (`[^|]+) \|$", PAGE, re.MULTILINE)
    assert listed
    for role, names in listed:
        assert {recognised_role(name) for name in re.findall("`(.+?)`", names)} == {role}


def test_every_limit_is_stated():
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert f"| {value // limits.MEGABYTE if name.endswith('BYTES') else value:,} " in PAGE
