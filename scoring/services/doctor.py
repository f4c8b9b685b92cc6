"""Checks everything that a run depends on, and says how to fix what is wrong."""

import asyncio
import os
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct, structs

from scoring import agents
from scoring.core import settings
from scoring.core.errors import InputError, ScoredeckError, ServiceError
from scoring.core.redaction import redact
from scoring.core.settings import public_url
from scoring.core.spec import DEFAULT_EXPERIMENT, DEFAULT_TIMEOUT
from scoring.core.text import counted
from scoring.llm.client import Judges
from scoring.runner.cluster import connection
from scoring.scorers import registry
from scoring.store import database, runs
from scoring.tracking.connection import without_credentials
from scoring.tracking.readiness import check_mlflow

_LEAST_FREE_BYTES = 100 * 2**20
_EXPERIMENTS_CHECKED = 10
_JUDGE_SECONDS = 30
_GEMINI_SETTINGS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")


class Finding(Struct, frozen=True):
    subject: str
    status: Literal["ok", "not set up", "not tried", "problem"]
    message: str


def examine(agent_locations: Sequence[str], scorers: Sequence[str]) -> list[Finding]:
    """Check the settings, the disk, the store, MLflow, and the judges and agents here or on the cluster."""
    checks = {"Settings": _settings, "Disk": _disk, "Store": _store, "MLflow": _mlflow}
    findings = [_checked(subject, check) for subject, check in checks.items()]
    if address := settings.cluster_address():
        return findings + asyncio.run(_cluster(address, agent_locations, scorers))
    return findings + _this_machine(agent_locations, scorers)


def _checked(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", redact(check()))
    except (ScoredeckError, OSError) as error:
        return Finding(subject, "problem", redact(str(error)))


def _settings() -> str:
    address = public_url()
    at_once = f"Up to {counted(settings.most_runs_at_once(), 'run')} at once."
    return f"{at_once} The dashboard's public address is {address}." if address else at_once


def _disk() -> str:
    try:
        home = settings.home()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Set SCOREDECK_HOME to a folder of yours.") from error
    if not os.access(home, os.W_OK):
        raise InputError(f"{home} cannot be written. Set SCOREDECK_HOME to a folder of yours.")
    if (free := shutil.disk_usage(home).free) < _LEAST_FREE_BYTES:
        raise ServiceError(f"Only {free // 2**20} MB are free in {home}. Free some space, or move SCOREDECK_HOME.")
    return f"{free / 2**30:,.1f} GB are free in {home}."


def _store() -> str:
    address = database.address_of(settings.database_url())
    place = address.database if address.drivername == "sqlite" else without_credentials(str(address.set(query={})))
    try:
        database.ping()
    except ServiceError as error:
        advice = (
            "If the file is damaged, restore a backup."
            if address.drivername == "sqlite"
            else "Check that PostgreSQL is running, and SCOREDECK_DATABASE_URL."
        )
        raise ServiceError(f"{place}: {error} {advice * bool(error.__cause__)}".strip()) from error
    found = runs.listed()
    sentences = [f"{place} holds {counted(len(found), 'run')}."]
    if stopped := [run for run in found if run.status == "interrupted"]:
        sentences.append(f"{len(stopped):,} interrupted: `scoredeck resume {stopped[0].id}` finishes the newest.")
    if behind := [run for run in found if run.publishing_pending]:
        sentences.append(f"{len(behind):,} not in MLflow yet: `scoredeck publish {behind[0].id}` sends the newest.")
    return " ".join(sentences)


def _mlflow() -> str:
    used: list[str] = []
    # A store that cannot be read has a finding of its own.
    with suppress(ScoredeckError):
        used = runs.experiments()[:_EXPERIMENTS_CHECKED]
    return check_mlflow(used or [DEFAULT_EXPERIMENT])


def _this_machine(agent_locations: Sequence[str], scorers: Sequence[str]) -> list[Finding]:
    findings = [_scorer(f"Scorer {spec}", spec) for spec in scorers] if scorers else list(_usual_judges())
    for location in agent_locations:
        try:
            findings += [_agent(agent) for agent in agents.discover([location])]
        except InputError as error:
            findings.append(Finding("Agent", "problem", redact(str(error))))
    return findings


def _usual_judges() -> Iterator[Finding]:
    """One that the operator has made no attempt to set up is no problem."""
    for subject, kind, attempted in (
        ("Gemini judges", "ResponseEvaluation", any(map(os.environ.get, _GEMINI_SETTINGS))),
        ("Safety judge", "Safety", all(map(os.environ.get, ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION")))),
    ):
        missing = None if attempted else registry.parse(kind).credentials_problem()
        yield Finding(subject, "not set up", missing) if missing else _scorer(subject, kind)
    example = "ResponseEvaluation:model=openai/NAME"
    missing = registry.parse(example).credentials_problem()
    attempted = any(map(os.environ.get, ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE")))
    if missing:
        yield Finding("OpenAI judges", "problem" if attempted else "not set up", missing)
    else:
        yield Finding("OpenAI judges", "not tried", f"Name a model to try one: --scorer {example}")


def _scorer(subject: str, spec: str) -> Finding:
    async def check() -> str:
        scorer = registry.parse(spec)
        async with Judges(1) as judges:
            session = judges.session({}, lambda *_: None)
            if problem := scorer.credentials_problem() or await _in_time(scorer.check(session)):
                raise ServiceError(problem)
        return "The judge answered a small request." if scorer.uses_judge else "It loads."

    return _checked(subject, lambda: asyncio.run(check()))


async def _in_time(asking: Awaitable[str | None]) -> str | None:
    try:
        return await asyncio.wait_for(asking, _JUDGE_SECONDS)
    except TimeoutError:
        return f"The judge gave no answer in {_JUDGE_SECONDS} seconds. Check the base URL and your quota."


def _agent(agent: str) -> Finding:
    async def check() -> str:
        async with agents.open_agent(agent, timeout=DEFAULT_TIMEOUT, concurrency=1):
            return "It loads. It was not asked anything."

    return _checked(f"Agent {agents.agent_label(agent)}", lambda: asyncio.run(check()))


async def _cluster(address: str, agent_locations: Sequence[str], scorers: Sequence[str]) -> list[Finding]:
    """Judges and agents are checked on the workers, since that is where runs use them."""
    try:
        async with connection.connected(address) as client:
            workers = await connection.workers_of(client, 0)
            for worker in workers:
                await connection.check_release(client, worker)
            replies = await client.run(_on_worker, agent_locations, scorers, workers=workers, on_error="return")
    except ScoredeckError as error:
        return [Finding("Cluster", "problem", redact(str(error)))]
    findings = [Finding("Cluster", "ok", f"{redact(address)} has {counted(len(workers), 'worker')}.")]
    alike: dict[Finding, list[str]] = defaultdict(list)
    for worker, reply in replies.items():
        if isinstance(reply, Exception):
            findings.append(
                Finding(
                    "Cluster", "problem", redact(f"The worker {worker} could not be checked ({reply}). See its log.")
                )
            )
        else:
            for found in reply:
                alike[found].append(worker)
    for found, where in alike.items():
        place = "every worker" if len(where) == len(workers) else ", ".join(where)
        findings.append(structs.replace(found, subject=f"{found.subject} on {place}"))
    return findings


async def _on_worker(agent_locations: Sequence[str], scorers: Sequence[str]) -> list[Finding]:
    return await asyncio.to_thread(_this_machine, agent_locations, scorers)
