"""A tree of steps, as MLflow has it after publishing."""

import time

import pytest
from msgspec import structs

from scoring.core.prices import step_cost
from scoring.formats.traces.from_spans import read_trace
from tests.told_steps import crashed, nested, timed
from tests.tracking.publications import attempt, publication, publish, traces_of


def test_a_trace_has_the_tree_the_times_the_tokens_and_the_cost(client, experiment):
    live, recorded = crashed().outcome, nested().outcome
    timed(live.root, time.time() + 60)
    sent = [structs.replace(attempt(number), outcome=outcome) for number, outcome in enumerate((live, recorded))]
    run_id = publish(publication(sent, experiment))
    traces = traces_of(client, run_id)

    for one in sent:
        trace, effort = traces[one.case.id], one.outcome.effort
        assert read_trace(trace)[1].root == one.outcome.root
        assert trace.info.execution_duration == pytest.approx(effort.seconds * 1000, abs=2)
        assert trace.info.token_usage["input_tokens"] == effort.input_tokens
        assert trace.info.cost["total_cost"] == pytest.approx(sum(step_cost(s) or 0 for s in one.outcome.root.walk()))
    [refund] = traces["case-0"].search_spans(name="refund")
    assert refund.start_time_ns / 1e9 == pytest.approx(live.root.steps[0].steps[3].steps[1].started_at, rel=0, abs=0.01)
    assert "tools.py" in refund.events[0].attributes["exception.stacktrace"]
    assert traces["case-1"].info.request_time == pytest.approx(client.get_run(run_id).info.start_time, rel=0, abs=5)
