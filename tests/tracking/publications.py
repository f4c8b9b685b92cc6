"""Publications to test with."""

import json
import time
import uuid
from collections import Counter

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Reply, outcome_of
from scoring.core.scores import Attempt, Score
from scoring.core.spec import RunSpec, ScorerSpec
from scoring.tracking.drafts import draft_folder
from scoring.tracking.process import call
from scoring.tracking.publish import prepare, send
from scoring.tracking.records import Publication


class PublicationWithAttempts(Publication):
    attempts: list[Attempt] = []


def attempt(number, match=None):
    """An odd number used the wrong tools."""
    calls = [ToolCall(name, {"city": "東京", "n": number}, {"ok": True}) for name in ("search", "price", "book")]
    turn = Turn({"question": f"Fly me to 東京, trip {number}"}, "Booked.", [ToolCall("book", {"city": "東京"})])
    scores = {
        "ToolTrajectory": Score("scored", 0.0 if number % 2 else 1.0, "Compared the calls."),
        "ResponseMatch": match or Score("scored", 0.6, "Three of five words are shared."),
    }
    outcome = outcome_of([Reply(f"Trip {number} is booked.", calls)], seconds=1.5, input_tokens=20, output_tokens=5)
    return Attempt(Case(f"case-{number}", [turn], {"topic": "flights"}), 0, outcome, scores, number)


def publication(attempts, experiment, run_id=None, edition="1", threshold=0.5, traced=None, scorers=None):
    scorers = scorers or [
        ScorerSpec("ToolTrajectory", "ToolTrajectory", 1.0, {"match_type": "EXACT"}),
        ScorerSpec("ResponseMatch", "ResponseMatch", threshold),
    ]
    return PublicationWithAttempts(
        run_id=run_id or uuid.uuid4().hex,
        edition=edition,
        spec=RunSpec(experiment, "v2", 1, scorers),
        created_at=time.time(),
        note="A shorter prompt.",
        dataset_name="trips.jsonl",
        dataset_digest="d1" * 32,
        metrics={scorer.name: _figures(scorer, attempts) for scorer in scorers},
        total_attempts=len(attempts),
        traced={(one.position, one.repeat) for one in (attempts if traced is None else traced)},
        attempts=attempts,
    )


def publish(sent, even_if_deleted=False):
    """Publish as the service does, and return the MLflow run's id."""
    plain = Publication(**{name: getattr(sent, name) for name in Publication.__struct_fields__})
    with draft_folder(sent.run_id) as folder:
        return send(prepare(plain, sent.attempts, folder, even_if_deleted))


def _figures(scorer, attempts):
    scores = [one.scores[scorer.name] for one in attempts]
    counts = Counter(score.status(scorer.threshold) for score in scores)
    values = [score.value for score in scores if score.value is not None]
    rates = {"pass_rate": counts["passed"] / len(values), "mean_score": sum(values) / len(values)} if values else {}
    return {"passed": counts["passed"], "errors": counts["error"], **rates}


def runs_in(client, experiment):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def traces_of(client, run_id):
    """By case id, in the order in which MLflow lists them."""
    experiment_id = client.get_run(run_id).info.experiment_id
    traces = client.search_traces(locations=[experiment_id], run_id=run_id, max_results=500)
    by_case = {trace.info.tags["scoredeck.case"]: trace for trace in traces}
    assert len(by_case) == len(traces)
    return by_case


def assessed(trace):
    by_name = {assessment.name: assessment for assessment in trace.info.assessments}
    assert len(by_name) == len(trace.info.assessments)
    return by_name


def add_assessment(trace_id, assessment):
    """Add one as a person would, and return it with its id."""
    return call(_add_assessment, trace_id, assessment)


def _add_assessment(_client, trace_id, assessment):
    import mlflow

    return mlflow.log_assessment(trace_id, assessment)


def root_span(question, second, **attributes):
    from mlflow.entities import Span

    trace_id = f"tr-{uuid.uuid4().hex}"
    attributes |= {"mlflow.traceRequestId": trace_id, "mlflow.spanInputs": question, "mlflow.spanOutputs": "Done."}
    span = {
        "trace_id": trace_id,
        "span_id": uuid.uuid4().hex[:16],
        "parent_span_id": None,
        "name": "agent",
        "start_time_unix_nano": second * 10**9,
        "end_time_unix_nano": second * 10**9 + 1,
        "status": {"code": "STATUS_CODE_OK"},
        "attributes": {key: json.dumps(value) for key, value in attributes.items()},
    }
    return Span.from_dict(span)
