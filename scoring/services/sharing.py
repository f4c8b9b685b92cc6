"""What a share link exposes, in words."""

from scoring.core.errors import InputError
from scoring.core.text import shorten
from scoring.store import runs
from scoring.store.shares import Share, Subject
from scoring.wording.figures import moment


def exposure(subject: Subject) -> tuple[str, str]:
    """What it is about, and what a reader gets to see."""
    if subject.experiment is not None:
        about = f"The experiment {subject.experiment}, with its future runs"
    else:
        about = " against ".join(_run_name(run) for run in (subject.run, subject.baseline) if run)
    shown = "Figures, and the cases' questions, answers and tool calls." if subject.with_cases else "Figures only."
    return about, shown + (f" Note: {shorten(subject.note, 120)}" if subject.note else "")


def lifetime(share: Share) -> str:
    ends = f"{'expired' if share.expired else 'expires'} {moment(share.expires_at)}" if share.expires_at else "no end"
    return f"Made {moment(share.created_at)}; {ends}."


def _run_name(run_id: str) -> str:
    try:
        spec = runs.get(run_id).spec
    except InputError:
        return "a deleted run"
    return f"{spec.version} ({spec.experiment})"
