import re
from pathlib import Path

from scoring.scorers.registry import BUILT_IN, parse

PAGE = (Path(__file__).parents[2] / "docs" / "scorers.md").read_text(encoding="utf-8")


def test_every_scorer_and_option_is_documented():
    names = [f"[{kind}]" for kind in BUILT_IN] + [f"`{name}`" for s in BUILT_IN.values() for name in s.model_fields]
    assert [name for name in names if name not in PAGE] == []


def test_the_examples_run():
    assert len([parse(spec) for spec in re.findall(r"--scorer '(.*?)'", PAGE)]) == 4
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(code, {})
