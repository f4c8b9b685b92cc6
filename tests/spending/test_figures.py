import csv
import json
from datetime import UTC, datetime

import genai_prices
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

import scoredeck as api
from dashboard.views import report
from scoring.core.cases import Case, Turn
from scoring.core.outcomes import Outcome, Row
from scoring.core.prices import price, price_changed
from scoring.core.shares import Subject
from scoring.core.spending import Spending, spending_of
from scoring.core.steps import AGENT, MODEL, TOOL, AgentFailure, Step
from scoring.services import history
from scoring.services.comparisons import RunComparison
from scoring.store import runs, saving, score_tables
from scoring.wording import spending
from scoring.wording.figures import dollars
from tests.support.commands import scoredeck
from tests.support.stored import row

PRO, LITE = "gemini-2.5-pro", "gemini-2.5-flash-lite"
# Prices change. On this day, those of PRO were higher for a request of over 200,000 tokens.
THEN = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
OUTAGE = AgentFailure("outage", "429")


def call(model, read=None, written=None, **more):
    return Step(MODEL, model=model, input_tokens=read, output_tokens=written, started_at=THEN, **more)


def run_of(*roots):
    rows = (Row(Case(str(n), [Turn(f"Q{n}", "A")]), Outcome(root)) for n, root in enumerate(roots))
    saving.add("steps", rows)
    return runs.get(api.evaluate("stored:steps", ["ResponseMatch"], publish=False).id)


def recorded(version, model, slowness):
    spent = {"input_tokens": 100_000, "output_tokens": 1000, "agent_model": model}
    rows = [row(n, latency_seconds=(n + 1) * slowness, **spent) for n in range(20)]
    return api.evaluate(rows, ["ResponseMatch", "ToolTrajectory"], "Shop", version, publish=False)


@given(
    st.sampled_from([PRO, LITE, "gpt-4o", "claude-sonnet-4-5", "gemini-3.1-pro-preview"]),
    st.integers(0, 900_000) | st.integers(199_999, 200_002),
    st.integers(0, 50_000),
    st.floats(0, 1),
)
def test_a_request_costs_what_the_price_list_says(model, read, written, share):
    cached = int(read * share)
    usage = genai_prices.Usage(input_tokens=read, output_tokens=written, cache_read_tokens=cached)
    assert price(model, read, written, cached) == pytest.approx(
        float(genai_prices.calc_price(usage, model).total_price)
    )


def test_each_step_is_priced_by_its_own_model_and_its_own_length():
    inner = Step(AGENT, steps=[call(LITE, 1_000_000, 0), Step(TOOL, "delete_account")])
    steps = [call(PRO, 150_000, 0), call(PRO, 150_000, 0, cached_tokens=100_000), Step(TOOL, steps=[inner])]
    found = spending_of(Step(steps=[Step(steps=[*steps, call(PRO, 300_000, 1000)])]))
    assert found.cost == pytest.approx(0.1875 + (0.0625 + 0.0125) + 0.1 + (0.75 + 0.015))
    assert (found.model_calls, found.tool_calls, found.input_tokens) == (4, 2, 1_600_000)


@pytest.mark.parametrize(
    ("model", "calls", "cost"),
    [
        (PRO, [], 0.75),
        (None, [PRO] * 4, 0.75),
        (None, [PRO] * 2, 1.5),
        (None, [PRO, LITE], None),
        (f"{PRO}, {LITE}", [], None),
        (None, [], None),
    ],
)
def test_a_total_is_not_one_request_and_needs_one_model(model, calls, cost):
    found = spending_of(
        Step(model=model, input_tokens=600_000, started_at=THEN, steps=[Step(steps=list(map(call, calls)))])
    )
    assert (found.cost, found.unpriced_tokens) == (pytest.approx(cost), None if cost else 600_000)


def test_a_step_keeps_the_price_of_its_day():
    later = datetime(2026, 12, 15, tzinfo=UTC).timestamp()
    assert (price(PRO, 100_000, 0, at=THEN), price(PRO, 100_000, 0, at=later)) == pytest.approx((0.125, 0.075))
    assert price_changed(PRO, THEN, later) and not price_changed(LITE, THEN, later)
    assert price(PRO, 1, 1, at=1e300) == price(PRO, 1, 1, at=float("nan")) == price(PRO, 1, 1)


def test_what_was_not_recorded_is_not_zero():
    assert spending_of(Step(steps=[Step(output="Hi")])) == Spending()
    assert spending_of(Step(steps=[call(PRO)])).cost is None
    watched = spending_of(Step(steps=[call(PRO, error=OUTAGE)], source="plugin"))
    assert (watched.cost, watched.tool_calls) == (0, 0)
    assert set(api.evaluate([row(0)], ["ResponseMatch"], publish=False).to_dict()["agent_usage"].values()) <= {None, 1}


def test_a_part_of_the_cost_is_never_shown_as_the_whole():
    run = run_of(Step(steps=[Step(steps=[call(PRO, 100_000, 0), call("home-made", 400, 100)])]), Step())
    usage = run.agent_usage
    assert (usage.cost, usage.cost_per_case, spending.cost(usage)) == (None, None, "over $0.12")
    unpriced, unmeasured = spending.gaps(usage, run.spec)
    assert "500 of the 100,500 tokens" in unpriced and "home-made" in unpriced and "1 try of 2" in unmeasured


def test_an_outage_counts_for_money_and_not_for_time(store):
    def lasting(seconds, read, error=None):
        return Step(steps=[Step(steps=[call(LITE, read, 0)])], seconds=seconds, error=error)

    usage = run_of(lasting(1, 10**6), lasting(3, 10**6), lasting(200, 10**5, OUTAGE)).agent_usage
    assert (usage.cost, usage.cost_per_case, usage.p50_seconds, usage.p95_seconds) == (0.21, 0.1, 2, 2.9)


def test_a_version_is_not_cheaper_because_an_outage_stopped_its_dear_case(store):
    cheap, dear = (Step(steps=[Step(steps=[call(LITE, read, 0)])], seconds=1) for read in (10**4, 10**6))
    comparison = RunComparison(run_of(cheap, dear), run_of(cheap, Step(error=OUTAGE)))
    assert [usage.cost_per_case for usage in comparison.agent_usages] == [0.001] * 2 and not comparison.spending_change


def test_percentiles_are_of_single_tries_and_equal_answers_each_count():
    times = [1, 1, 1, 2, 2, 50]
    rows = [row(n // 3, latency_seconds=seconds, input_tokens=7) for n, seconds in enumerate(times)]
    usage = api.evaluate(rows, ["ResponseMatch"], publish=False).to_dict()["agent_usage"]
    assert [usage["p50_seconds"], usage["p95_seconds"]] == pytest.approx(np.percentile(times, [50, 95]))
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (42, None, None)


def test_a_dearer_and_slower_version_shows_on_every_surface(tmp_path):
    old, new = recorded("v1", LITE, 1), recorded("v2", "gpt-5", 3.6)
    usage = scoredeck("show", new.id, "--json").json["agent_usage"]
    assert usage == new.to_dict()["agent_usage"]
    assert usage == {
        "model_calls": None,
        "tool_calls": 20,
        "input_tokens": 2_000_000,
        "output_tokens": 20_000,
        "cost": 2.7,
        "p50_seconds": 37.8,
        "p95_seconds": 68.58,
    }
    both = scoredeck("compare", old.id, new.id, "--json", "--markdown", tmp_path / "pr.md").json["agent_usage"]
    assert both == {"baseline": old.to_dict()["agent_usage"], "candidate": usage}
    stored = runs.listed()
    compared = [
        (tmp_path / "pr.md").read_text().replace("\\", ""),
        scoredeck("compare", old.id, new.id).stdout,
        report.render(Subject(run=new.id, baseline=old.id), stored),
        report.render(Subject(experiment="Shop"), stored),
    ]
    for text in compared:
        assert "costs 13 times as much" in text and "takes 3.6 times as long" in text
    for text in [*compared, scoredeck("show", new.id).stdout, report.render(Subject(run=new.id), stored[:1])]:
        assert "$2.70" in text and "38 s" in text and "69 s" in text

    for suffix in ("jsonl", "csv", "xlsx"):
        scoredeck("export", new.id, "-o", tmp_path / f"out.{suffix}")
    header, *cells = load_workbook(tmp_path / "out.xlsx").active.values
    for records in (
        list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())),
        list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())),
        [dict(zip(header, values, strict=True)) for values in cells],
    ):
        own = [record for record in records if record["scorer"] == "ResponseMatch"]
        assert sum(float(record["cost"]) for record in own) == pytest.approx(2.7)
        assert float(own[0]["seconds"]) == 3.6


def test_the_trend_reads_nothing_but_the_runs(monkeypatch):
    recorded("v1", LITE, 1), recorded("v2", "gpt-5", 2)
    monkeypatch.delattr(score_tables, "load")
    points = history.usage_trend(runs.listed())
    assert [(p.label, p.usage.cost_per_case, p.setup) for p in points] == [("v1", 0.0104, 0), ("v2", 0.135, 0)]


def test_money_has_at_most_four_decimals():
    amounts = 0, 0.000012, 0.000456, 0.004, 0.01, 0.04567, 0.09999, 1234.5
    written = "$0.00", "under $0.0001", "$0.0005", "$0.004", "$0.01", "$0.046", "$0.10", "$1,234.50"
    assert tuple(map(dollars, amounts)) == written
