from tests.support.commands import scoredeck
from tests.support.stored import rows, write_rows

NOISY = """
import os

print("loading")

def check(outputs):
    print("scoring")
    return os.system("echo from a child") == 0
"""


def test_nothing_that_a_scorer_prints_reaches_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    cases = write_rows(tmp_path / "cases.jsonl", rows("+-"))
    done = scoredeck("run", cases, "--scorer", f"{tmp_path}/noisy.py::check", "--no-publish", "--json")
    assert done.json["scorers"]["check"]["passed"] == 2
    assert all(words in done.stderr for words in ("loading", "scoring", "from a child"))


def test_a_scorer_is_known_by_its_code_and_not_by_its_folder(tmp_path):
    cases = write_rows(tmp_path / "cases.jsonl", rows("+-"))
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "checks.py").write_text("def check(outputs):\n    return 1")
        options = "--scorer", "checks.py::check", "--version", folder, "--no-publish"
        scoredeck("run", cases, *options, cwd=tmp_path / folder)
    assert scoredeck("compare", "Default/old", "Default/new", "--json").json["scorers"]["check"]["paired"] == 2

    (tmp_path / "new/checks.py").write_text("def check(outputs):\n    return 0")
    specs = "new/checks.py::check", "ResponseMatch"
    rescored = scoredeck("rescore", "Default/new", "--scorer", *specs, "--json", cwd=tmp_path)
    assert {name: found["failed"] for name, found in rescored.json["scorers"].items()} == {
        "check": 2,
        "ResponseMatch": 1,
    }
    assert "settings differ (fingerprint: " in scoredeck("compare", "Default/old", "Default/new", check=3).stdout
