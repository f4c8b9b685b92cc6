import json
import math
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.errors import ServiceError
from scoring.core.outcomes import Reply, outcome_of
from scoring.core.scores import Attempt, Score
from scoring.core.spec import ScorerSpec
from scoring.core.steps import TOOL, AgentFailure, Step
from scoring.formats.traces.from_spans import read_trace
from scoring.tracking.feedback import LABEL_NAME
from scoring.tracking.publish import send_labels
from scoring.tracking.records import HumanLabel
from scoring.tracking.run_fields import Grading, key_for
from scoring.tracking.trace_content import RunCopy, spans, trace_info
from tests.tracking.publications import add_assessment, assessed, attempt, publication, publish, runs_in, traces_of


def table_of(client, run_id, folder):
    table = json.loads(Path(client.download_artifacts(run_id, "results.json", str(folder))).read_bytes())
    return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def test_a_run_has_its_settings_dataset_and_metrics(client, experiment):
    run = client.get_run(publish(publication([attempt(n) for n in range(4)], experiment)))

    assert (run.info.run_name, run.info.status) == ("v2", "FINISHED")
    assert run.data.tags["mlflow.runType"] == "genai_evaluate"
    assert run.data.tags["mlflow.note.content"] == "A shorter prompt."
    assert run.data.params["ToolTrajectory.match_type"] == "EXACT"
    assert run.data.metrics["ToolTrajectory/pass_rate"] == 0.5
    assert (run.data.metrics["ResponseMatch/pass_rate"], run.data.metrics["ResponseMatch/mean_score"]) == (1, 0.6)
    assert run.data.tags["ResponseMatch.threshold"] == "0.5"
    assert [found.dataset.name for found in run.inputs.dataset_inputs] == ["trips.jsonl"]


def test_a_trace_reads_back_as_the_attempt(client, experiment):
    sent = attempt(1)
    trace = traces_of(client, publish(publication([sent], experiment)))["case-1"]

    question, outcome = read_trace(trace)
    assert (question, outcome.replies, outcome.effort) == (
        sent.case.turns[0].input,
        sent.outcome.replies,
        sent.outcome.effort,
    )
    assert trace.info.tags["topic"] == "flights"
    assert {name: found.value for name, found in assessed(trace).items()} == {
        "ToolTrajectory": "no",
        "ResponseMatch": "yes",
        "expected_response": "Booked.",
        "expected_tool_calls": [{"name": "book", "args": {"city": "東京"}}],
    }
    assert assessed(trace)["ResponseMatch"].metadata["score"] == "0.6"


def test_the_table_has_every_attempt_and_the_run_says_that_traces_are_fewer(client, experiment, tmp_path):
    attempts = [attempt(n) for n in range(150)]
    chosen = attempts[:60] + attempts[61::2]
    run_id = publish(publication(attempts, experiment, traced=chosen))

    assert list(traces_of(client, run_id)) == [one.case.id for one in chosen]
    assert "105 of 150 answers have a trace" in client.get_run(run_id).data.tags["mlflow.note.content"]
    rows = table_of(client, run_id, tmp_path)
    assert [row["ToolTrajectory/status"] for row in rows] == ["passed", "failed"] * 75
    assert rows[149]["outputs"] == "Trip 149 is booked."


def test_errors_skips_crashes_and_conversations(client, experiment, tmp_path):
    broken = attempt(0, Score("error", explanation="The judge has no key."))
    skipped = attempt(2, Score("skipped"))
    turns = [Turn("Hi", "Hello"), Turn("Book it", None, [ToolCall("book")])]
    outcome = outcome_of([Reply("Hello", [ToolCall("greet")])], AgentFailure("timeout", "No answer in 300 s."))
    crashed = Attempt(Case("chat", turns), 0, outcome, dict.fromkeys(broken.scores, Score("agent_error", 0.0)))
    run_id = publish(publication([broken, skipped, crashed], experiment, threshold=0))
    traces = traces_of(client, run_id)

    error = assessed(traces["case-0"])["ResponseMatch"]
    assert (error.value, error.error_message) == (None, "The judge has no key.")
    assert "ResponseMatch" not in assessed(traces["case-2"])
    assert traces["chat"].info.state == "ERROR"
    assert [span.name for span in traces["chat"].data.spans] == ["chat", "turn 1", "greet"]
    assert assessed(traces["chat"])["ResponseMatch"].value == "no"
    assert assessed(traces["chat"])["turn 1: expected_response"].value == "Hello"
    assert table_of(client, run_id, tmp_path)[2]["outputs"] == ["Hello", None]


@pytest.mark.parametrize("value", ["007", '{"a": 1}', "", "a\0b", 2**62, [None, {"deep": [1.5]}]], ids=repr)
def test_values_keep_their_type(client, experiment, value):
    sent = attempt(0)
    sent.case.turns[0].input = sent.outcome.replies[0].output = value
    sent.outcome.replies[0].tool_calls = [ToolCall("echo", {"value": value}, value)]
    question, outcome = read_trace(traces_of(client, publish(publication([sent], experiment)))["case-0"])

    assert (question, outcome.replies) == (value, sent.outcome.replies)


def test_a_number_too_large_for_a_server_keeps_its_digits(server, experiment):
    sent = attempt(0)
    sent.outcome.root.steps[0].steps = [Step(TOOL, "track", {"parcel": 10**21})]
    _, outcome = read_trace(traces_of(server, publish(publication([sent], experiment)))["case-0"])

    assert outcome.replies[0].tool_calls[0].args == {"parcel": str(10**21)}


def test_any_scorer_name_is_published(client, experiment):
    names = ["tone?", "tone!", "../up", "丁寧さ", "x" * 250]
    sent = attempt(0)
    sent.scores = dict.fromkeys(names, Score("scored", 1.0))
    run_id = publish(publication([sent], experiment, scorers=[ScorerSpec("a.py::b", name, 1.0) for name in names]))

    assert sum(key.endswith("/pass_rate") for key in client.get_run(run_id).data.metrics) == len(names)
    assert set(names) < set(assessed(traces_of(client, run_id)["case-0"]))


@given(st.text(), st.text())
def test_keys_are_valid_and_distinct(one, other):
    from mlflow.utils.validation import _validate_metric

    _validate_metric(f"{key_for(one)}/pass_rate", 1.0, 0, 0)
    assert (key_for(one) == key_for(other)) == (one == other)


def test_secrets_and_markdown_do_not_get_through(embedded, experiment, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key-123456789")
    sent = publication([attempt(0)], experiment)
    sent.spec = msgspec.structs.replace(sent.spec, agent="http://me:pw@127.0.0.1/apps/a?key=key-123456789")
    sent.note = "![x](y.png) <b>"
    run = embedded.get_run(publish(sent))

    assert run.data.params["agent"] == "http://127.0.0.1/apps/a?key=[hidden]"
    assert run.data.tags["mlflow.note.content"] == r"!\[x](y.png) \<b>"


def test_a_new_edition_replaces_results_and_keeps_what_people_added(client, experiment, tmp_path):
    attempts = [attempt(0), attempt(1, Score("error", explanation="Busy.")), attempt(2), attempt(3), attempt(4)]
    first = publication(attempts, experiment, traced=attempts[:4])
    run_id = publish(first)
    send_labels(first.run_id, run_id, [HumanLabel(attempts[2], "support", False, "Rude.")])

    attempts = [attempt(0, Score("skipped")), attempt(1), attempt(2), attempt(3), attempt(4)]
    second = publication(attempts, experiment, first.run_id, "2", 0.9, traced=[*attempts[:2], attempts[4]])
    del second.metrics["ToolTrajectory"]["mean_score"]

    assert publish(second) == publish(second) == run_id
    [run] = runs_in(client, experiment)
    assert run.data.metrics["ResponseMatch/pass_rate"] == 0
    assert math.isnan(run.data.metrics["ToolTrajectory/mean_score"])
    assert len(client.get_metric_history(run_id, "ToolTrajectory/pass_rate")) == 1
    traces = {case: assessed(trace) for case, trace in traces_of(client, run_id).items()}
    assert sorted(traces) == ["case-0", "case-1", "case-2", "case-4"]
    assert "ResponseMatch" not in traces["case-0"]
    assert (traces["case-1"]["ResponseMatch"].value, traces["case-1"]["ResponseMatch"].error) == ("no", None)
    assert (traces["case-2"]["ResponseMatch"].value, traces["case-2"][LABEL_NAME].rationale) == ("no", "Rude.")
    assert [row["ResponseMatch/status"] for row in table_of(client, run_id, tmp_path)] == ["skipped"] + ["failed"] * 4


def test_labels_are_replaced_not_doubled_and_get_a_trace_past_the_limit(client, experiment):
    attempts = [attempt(0), attempt(1)]
    sent = publication(attempts, experiment, traced=attempts[:1])
    run_id = publish(sent)
    labels = [HumanLabel(attempts[1], "support", True, "Fine."), HumanLabel(attempts[1], "legal", True, "")]
    for batch in (labels, labels, [HumanLabel(attempts[1], "support", False, "")]):
        send_labels(sent.run_id, run_id, batch)

    trace = traces_of(client, run_id)["case-1"]
    human = [found for found in trace.info.assessments if found.source.source_type == "HUMAN"]
    assert sorted((found.source.source_id, found.value, found.rationale) for found in human) == [
        ("legal", "yes", None),
        ("support", "no", None),
    ]
    assert (len(trace.data.spans), len(trace.info.assessments)) == (4, 6)


def test_labels_wait_for_their_run(embedded):
    with pytest.raises(ServiceError, match="scoredeck publish r1"):
        send_labels("r1", "f" * 32, [HumanLabel(attempt(0), "support", True, "")])


def test_renaming_keeps_the_word_on_traces(client, experiment):
    first = publication([attempt(0)], experiment, traced=[])
    run_id = publish(first)
    assert publish(structs.replace(first, spec=structs.replace(first.spec, version="v3"), note="Shipped.")) == run_id

    run = client.get_run(run_id)
    assert run.info.run_name == "v3"
    assert run.data.tags["mlflow.note.content"].startswith("Shipped.\n\n0 of 1 answers")


def test_the_ids_of_traces_and_their_parts_never_change():
    """Copies that earlier releases published are updated through these ids."""
    copy = RunCopy("r", "m", "0", 5, {"ResponseMatch": Grading(0.5, False)})
    info = trace_info(copy, attempt(0), 5)

    assert [info.trace_id, info.assessments[0].assessment_id, spans(copy, attempt(0), 5)[1].span_id] == [
        "tr-71366c26bb7c71cde275a3f76b94e1a6",
        "a-f0559f62540999873cb2a6aa67406ef6",
        "ec33e3435c982629",
    ]


def test_a_copy_whose_traces_were_chosen_failures_first_gets_the_sample_instead(client, experiment):
    attempts = [attempt(n) for n in range(4)]
    first = publication(attempts, experiment, traced=attempts[1::2])
    run_id = publish(first)
    # The tags as release 0.1.0 left them.
    client.set_tag(run_id, "scoredeck.edition", "1/2")
    client.delete_tag(run_id, "scoredeck.experiment")

    assert publish(publication(attempts, experiment, first.run_id, traced=attempts[:2])) == run_id
    assert sorted(traces_of(client, run_id)) == ["case-0", "case-1"]
    assert len(runs_in(client, experiment)) == 1


def test_a_verdict_that_a_person_overrode_stays_overridden(client, experiment):
    from mlflow.entities import AssessmentSource, Feedback

    first = publication([attempt(0)], experiment)
    trace = traces_of(client, publish(first))["case-0"]
    overridden = assessed(trace)["ResponseMatch"].assessment_id
    override = Feedback("ResponseMatch", "yes", source=AssessmentSource("HUMAN", "legal"), overrides=overridden)
    add_assessment(trace.info.trace_id, override)
    trace = traces_of(client, publish(publication([attempt(0)], experiment, first.run_id, "2", 0.9)))["case-0"]

    verdicts = [found for found in trace.info.assessments if found.name == "ResponseMatch"]
    assert {(found.source.source_id, found.value, found.valid) for found in verdicts} == {
        ("scoredeck", "no", False),
        ("legal", "yes", True),
    }


def test_a_case_that_was_answered_again_shows_its_new_answer(client, experiment):
    attempts = [attempt(0), attempt(1)]
    timeout = outcome_of([Reply(None)], AgentFailure("timeout", "No answer in 300 s."))
    first = publication([structs.replace(one, outcome=timeout) for one in attempts], experiment)
    run_id = publish(first)
    send_labels(first.run_id, run_id, [HumanLabel(first.attempts[1], "support", False, "Silent.")])
    traces = traces_of(client, publish(publication(attempts, experiment, first.run_id, "2")))

    assert (traces["case-0"].info.state, traces["case-0"].info.response_preview) == ("OK", "Trip 0 is booked.")
    assert [read_trace(traces[one.case.id])[1].replies for one in attempts] == [a.outcome.replies for a in attempts]
    assert assessed(traces["case-1"])[LABEL_NAME].rationale == "Silent."
