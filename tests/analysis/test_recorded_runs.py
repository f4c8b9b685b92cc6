"""Real agents' runs, against the counts that ADK's evaluator gives and the figures that their authors published."""

import pytest

from scoring.services.comparisons import RunComparison
from scoring.services.decisions import Decision
from tests.support.stored import stored

IN_ORDER = ["ToolTrajectory:match_type=IN_ORDER"]


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("workbench_gpt-4_domains", [19, 357, 361]),
        ("workbench_gpt-4_all", [17, 316, 321]),
        ("workbench_claude-2_domains", [9, 222, 222]),
        ("workbench_gpt-3.5_domains", [31, 202, 203]),
        ("tau_airline_gpt-4o", [12, 76, 76]),
    ],
)
def test_passes(corpus, name, passes):
    scorers = [f"ToolTrajectory:match_type={kind},name={kind}" for kind in ("EXACT", "IN_ORDER", "ANY_ORDER")]
    run = stored(corpus / "recorded" / f"{name}.jsonl", scorers=scorers)
    assert [summary.passed for summary in run.summary.values()] == passes
    assert run.dataset.facts.cases == (50 if name.startswith("tau") else 690)


def compared(corpus, baseline, candidate):
    pair = (stored(corpus / "recorded" / f"workbench_{name}.jsonl", name, IN_ORDER) for name in (baseline, candidate))
    return RunComparison(*pair)


def test_all_tools_make_gpt_4_worse(corpus):
    comparison = compared(corpus, "gpt-4_domains", "gpt-4_all")
    [found] = comparison.result.scorers
    assert comparison.baseline.summary["ToolTrajectory"].interval == pytest.approx((0.4801, 0.5545), abs=5e-5)
    assert (found.verdict, found.paired, found.fixed, found.broken) == ("worse", 690, 46, 87)
    assert found.p_value == pytest.approx(0.000477, abs=5e-7)
    assert found.interval == pytest.approx((-0.09, -0.03), abs=0.005)
    assert Decision(comparison.candidate, comparison.baseline).headline == (
        "Don't ship: gpt-4_all is worse at using the right tools (from 52% to 46%)."
    )


def test_claude_2_against_gpt_3_5_is_unclear(corpus):
    [found] = compared(corpus, "gpt-3.5_domains", "claude-2_domains").result.scorers
    assert (found.verdict, found.fixed, found.broken) == ("unclear", 70, 50)
    assert found.p_value == pytest.approx(0.0824, abs=5e-5)


def test_tau_benchs_published_pass_k(corpus, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "from mlflow.genai import scorer\n@scorer\ndef reward(expectations):\n    return expectations['reward']\n"
    )
    run = stored(corpus / "recorded" / "tau_airline_gpt-4o.jsonl", scorers=[f"{file}::reward"])
    assert run.summary["reward"].pass_k == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
