"""How runs are named in a list of choices."""

from collections.abc import Sequence

from scoring.core.runs import Run
from scoring.wording.figures import moment, short_name


def run_labels(runs: Sequence[Run]) -> dict[str, str]:
    """Give runs distinct labels, by their ids."""
    labels: dict[str, str] = {}
    several = len({run.spec.experiment for run in runs}) > 1
    for run in runs:
        state = "" if run.status == "finished" else f" · {run.status}"
        names = short_name(run.spec.version, 40) + f" · {short_name(run.spec.experiment, 40)}" * several
        label = f"{names} · {moment(run.created_at)}{state}"
        labels[f"{label} · {run.id}" if label in labels else label] = run.id
    return {run_id: label for label, run_id in labels.items()}
