"""Reports for other people's eyes, and the links that lead to them."""

from collections.abc import Sequence

from scoring.core.actors import Actor
from scoring.core.errors import InputError
from scoring.core.rules import Rules, at_marks
from scoring.core.runs import Run
from scoring.core.shares import Share, Subject
from scoring.core.text import shorten
from scoring.services.acts import acting
from scoring.services.decisions import Decision
from scoring.services.history import RECENT_RUNS
from scoring.services.leads import usual_baseline
from scoring.store import runs, shares
from scoring.store.shares import listed as links
from scoring.store.shares import subject_of
from scoring.wording.figures import moment
from scoring.wording.rules import exact, what_if

__all__ = [
    "create_link",
    "decision_in",
    "drawn_on",
    "exposure",
    "lifetime",
    "links",
    "revoke_link",
    "runs_in",
    "subject_of",
    "tried_marks",
]


def create_link(actor: Actor, subject: Subject, days: float | None = None) -> str:
    """Make a link to a report, and return its token, which is not stored."""
    with acting(actor, "link.create") as act:
        # Within the lock, so that no link is left behind by a deletion.
        if subject.experiment is not None and subject.experiment not in runs.experiments():
            raise InputError(f"No run belongs to an experiment named “{subject.experiment}”.")
        about = subject.experiment or " against ".join(run.label for run in runs_in(subject))
        token = shares.create(subject, days)
        act.subject = f"{shares.id_of(token)} to {about}"
    return token


def revoke_link(actor: Actor, token_or_id: str) -> None:
    """End a link, named by its token, its whole address or its id."""
    with acting(actor, "link.revoke") as act:
        act.subject = shares.revoke(token_or_id)


def runs_in(subject: Subject) -> list[Run]:
    """List every run that a report may draw on: newest first for an experiment, else the run and its baseline."""
    if subject.experiment is None:
        return [runs.get(run) for run in (subject.run, subject.baseline) if run]
    found = runs.recent_finished(subject.experiment, RECENT_RUNS)
    if not found:
        raise InputError(f"The experiment “{subject.experiment}” has no finished run yet.")
    return found


def tried_marks(subject: Subject, included: Sequence[Run]) -> str:
    """List the pass marks that a report tries in place of its runs' own. Empty if they are the same by now."""
    marks, saved = dict(subject.thresholds), [scorer for run in included for scorer in run.spec.scorers]
    return what_if(marks, saved) if at_marks(saved, marks) != saved else ""


def _baseline_in(subject: Subject, included: Sequence[Run]) -> Run | None:
    """Find the run that a report's decision is against: the one that the page uses, even if it is not shared."""
    return included[1] if subject.baseline else usual_baseline(included[0], runs.listed(included[0].spec.experiment))


def decision_in(subject: Subject, included: Sequence[Run]) -> Decision:
    """Make the decision that a report leads with."""
    marks, baseline = Rules(dict(subject.thresholds)), _baseline_in(subject, included)
    return Decision(included[0], baseline, marks, with_cases=subject.with_cases)


def drawn_on(subject: Subject, included: Sequence[Run]) -> list[Run]:
    """List the runs that a report changes with: those in it, its baseline, and the fresh tries between the two."""
    baseline = _baseline_in(subject, included)
    return [*included, *filter(None, (baseline, *runs.fresh_tries(baseline, included[0])) if baseline else ())]


def exposure(subject: Subject) -> tuple[str, str]:
    """Say what a link is about, and what its reader gets to see."""
    if subject.experiment is not None:
        about = f"The experiment {subject.experiment}, with its future runs"
    else:
        about = " against ".join(_run_name(run) for run in (subject.run, subject.baseline) if run)
    shown = "Figures, and the cases' questions, answers and tool calls." if subject.with_cases else "Figures only."
    if subject.thresholds:
        shown += f" Pass marks of its own: {', '.join(f'{name} {exact(mark)}' for name, mark in subject.thresholds)}."
    return about, shown + (f" Note: {shorten(subject.note, 120)}" if subject.note else "")


def lifetime(share: Share) -> str:
    """Say when a link was made, and when it ends."""
    ends = f"{'expired' if share.expired else 'expires'} {moment(share.expires_at)}" if share.expires_at else "no end"
    return f"Made {moment(share.created_at)}; {ends}."


def _run_name(run_id: str) -> str:
    try:
        spec = runs.get(run_id).spec
    except InputError:
        return "a deleted run"
    return f"{spec.version} ({spec.experiment})"
