"""A publication as the parameters, metrics and tags of an MLflow run."""

import json
import math
import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from scoring.core.redaction import redact
from scoring.core.text import LONGEST_NAME, readable
from scoring.tracking.connection import without_credentials
from scoring.tracking.records import Publication

RUN_TAG = "scoredeck.run"
# The experiment's name in Scoredeck when the copy was made.
EXPERIMENT_TAG = "scoredeck.experiment"
# Set last, and blank while the copy is being written.
EDITION_TAG = "scoredeck.edition"
# On a copy that Scoredeck deleted, the id of the one that took its place.
REPLACED_TAG = "scoredeck.replaced_by"
_TRACES_TAG = "scoredeck.traces"
_SCORERS_TAG = "scoredeck.scorers"
TABLE_FILE = "results.json"
# Among a publication's metrics, the name under which the agent's cost and time stand.
NO_SCORER = ""
# No scorer's metric has a dot.
_AGENT_PREFIX = "agent."

# MLflow's limits, less some room.
_LONGEST_KEY = 150
_LONGEST_VALUE = 6000


class Grading(Struct):
    """What is needed to turn a scorer's score into an assessment."""

    threshold: float
    by_judge: bool


def hex_id(*parts: object) -> str:
    """Return 32 hexadecimal digits that depend only on the parts."""
    return xxh3_128_hexdigest(msgspec.json.encode(parts, enc_hook=str))


def key_for(name: str) -> str:
    """Return a name that MLflow accepts for a metric or parameter. Different names stay different."""
    key = re.sub(r"[^\w\- ]", "_", name)[:_LONGEST_KEY]
    return key if key and key == name else f"{key}-{hex_id(name)[:6]}"


def run_name(publication: Publication) -> str:
    """Return the MLflow run's name."""
    return redact(publication.spec.version)[:LONGEST_NAME] or "unnamed"


def edition(publication: Publication) -> str:
    """Return a value that changes whenever the copy's results or traces must."""
    traced = len(publication.traced)
    return f"{publication.edition}/{traced}{'/sample' if traced < publication.total_attempts else ''}"


def params(publication: Publication) -> dict[str, str]:
    """Return the run's parameters. MLflow never lets one change, so thresholds and the version are tags instead."""
    spec = publication.spec
    found: dict[str, object] = {
        "agent": spec.agent or "recorded answers",
        "dataset": publication.dataset_name,
        "repeats": spec.repeats,
        "scorers": ", ".join(scorer.name for scorer in spec.scorers),
    }
    for scorer in spec.scorers:
        for option, value in ({"kind": scorer.kind} | scorer.options).items():
            found[f"{key_for(scorer.name)}.{key_for(option)}"] = value
    return {key: redact(without_credentials(readable(value)))[:_LONGEST_VALUE] for key, value in found.items()}


def changed_metrics(publication: Publication, logged: Mapping[str, float]) -> dict[str, float]:
    """Return the metrics to log. MLflow cannot delete one, so a figure that no longer has a value becomes NaN."""
    wanted: dict[str, float] = {}
    prefixes = {scorer.name: f"{key_for(scorer.name)}/" for scorer in publication.spec.scorers}
    for owner, prefix in (prefixes | {NO_SCORER: _AGENT_PREFIX}).items():
        wanted |= {key: math.nan for key in logged if key.startswith(prefix)}
        figures = publication.metrics.get(owner, {})
        wanted |= {prefix + key_for(name): float(value) for name, value in figures.items()}
    # MLflow's list of evaluation runs shows and charts the first few.
    keys = sorted(wanted, key=lambda key: (not key.endswith("/pass_rate"), not key.endswith("/mean_score")))
    # Compared as text, where NaN equals NaN.
    return {key: wanted[key] for key in keys if repr(wanted[key]) != repr(logged.get(key))}


def tags(publication: Publication, logged_params: Mapping[str, str]) -> dict[str, str]:
    """Return the run's tags, which include its name and description."""
    traced, total = len(publication.traced), publication.total_attempts
    cut = (
        f"{traced:,} of {total:,} answers have a trace. They are a random sample, so rates over them are estimates. "
        f"The metrics and the artifact {TABLE_FILE} cover every answer."
    )
    gradings = {
        scorer.name: Grading(scorer.threshold, "model" in scorer.options or scorer.kind == "Safety")
        for scorer in publication.spec.scorers
    }
    found = {
        "mlflow.loggedArtifacts": json.dumps([{"path": TABLE_FILE, "type": "table"}]),
        _SCORERS_TAG: msgspec.json.encode(gradings).decode(),
        _TRACES_TAG: cut if traced < total else "",
    }
    found |= {f"{key_for(name)}.threshold": str(grading.threshold) for name, grading in gradings.items()}
    # Scoring again can change a scorer's options, which MLflow's parameters cannot follow.
    current = params(publication)
    outdated = [f"{key} is now {value}" for key, value in current.items() if logged_params.get(key, value) != value]
    revised = f"Scored again since the parameters were logged: {'; '.join(outdated)}." if outdated else ""
    note = "\n\n".join(filter(None, [revised, publication.note]))
    # MLflow shows the description as Markdown, where these would start links, images and HTML.
    text = re.sub(r"([\\\[<])", r"\\\1", redact(note))[:_LONGEST_VALUE]
    description = "\n\n".join(filter(None, [text, found[_TRACES_TAG]]))
    return found | {"mlflow.runName": run_name(publication), "mlflow.note.content": description}


def tags_by_people(found: Mapping[str, str]) -> dict[str, str]:
    """Return the tags of a run or trace, without those that MLflow and Scoredeck keep for themselves."""
    return {key: value for key, value in found.items() if not key.startswith(("mlflow.", "scoredeck."))}


def gradings_in(run_tags: Mapping[str, str]) -> dict[str, Grading]:
    """Read each scorer's grading back from a run's tags."""
    return msgspec.json.decode(run_tags.get(_SCORERS_TAG, "{}"), type=dict[str, Grading])
