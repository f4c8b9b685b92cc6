"""What is left of a run, and whether this process would do it as the part that is done was done."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from scoring.agents.fingerprints import agent_fingerprint, deployed_differs, written_since
from scoring.agents.locations import is_url
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.runner.evaluator import WorkLeft, work_for
from scoring.scorers.base import Scorer
from scoring.store import results


class CodeChanged(InputError):
    """Going on would put two versions' results in one run."""


def work_left(run: Run, scorers: Sequence[Scorer] = (), predict_fn: Callable[..., Any] | None = None) -> WorkLeft:
    """Gather the scorers and the agent that the run, or else its rescoring, still needs. A rescoring needs no agent."""
    spec = structs.replace(run.spec, scorers=run.rescoring.scorers) if run.rescoring else run.spec
    answered, scored = results.count_answered(run), results.count_scores(run)
    attempts = answered if run.rescoring else run.attempts
    unfinished = [scorer for scorer in spec.scorers if scored[scorer.name] < attempts]
    names = [scorer.name for scorer in unfinished]
    work = work_for(spec, names, unanswered=answered < attempts, scorers=scorers, predict_fn=predict_fn)
    for stored in unfinished:
        if not work.scorers[stored.name].spec().measures_like(stored):
            raise CodeChanged(
                f"The scorer {stored.name} has changed since this run began, so its results would not be alike. "
                "Start a new run, or score this one's answers again with the new scorer."
            )
    if work.agent and answered and agent_changed(run, work.agent):
        raise CodeChanged(
            "The agent's code has changed since this run began, so going on would mix two versions. "
            "Start a new run, or put the code back as it was."
        )
    return work


def agent_changed(run: Run, agent: str | Callable[..., Any]) -> bool:
    """Tell whether an agent is no longer what gave a run's stored answers, as far as that can be seen."""
    if isinstance(agent, str) and is_url(agent):
        return deployed_differs(agent, next(a for a in results.attempts(run) if a.answered).outcome.agents)
    if run.agent_fingerprint is None:
        # Format 0001 kept none.
        return isinstance(agent, str) and written_since(agent, run.created_at)
    return run.agent_fingerprint != agent_fingerprint(agent)
