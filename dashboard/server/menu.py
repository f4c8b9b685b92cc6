"""Where the menu's tabs lead, so that they keep the experiment and the runs that the person is looking at."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from dashboard.views.urls import url
from scoring.core.errors import InputError
from scoring.core.runs import Run
from scoring.services import runs

_COMPARED = ("view", "baseline", "candidate", "runs")


@dataclass
class Menu:
    """One browser tab's menu. It outlasts the pages that show no experiment, such as Datasets."""

    _experiment: str = ""
    _compared: dict[str, str] = field(default_factory=dict)
    # When the experiment has a newer run than this, Compare is about that one.
    _newest: str = ""

    def follow(self, page: str, view: Mapping[str, str], marks: Sequence[str]) -> dict[str, str]:
        """Take note of a page's parameters and tried pass marks, and give the address for each tab, by its path."""
        compared = _ranked(view)[0] if view.get("view") == "board" else view.get("candidate", "")
        run = _stored(view.get("run") or view.get("again") or compared)
        named = view.get("experiment", "")
        looked_at = run.spec.experiment if run else ""
        # New run may be filled in from a run of one experiment, and start in another.
        experiment = (named or looked_at if page == "new" else looked_at or named) or self._experiment
        newest = next((finished.id for finished in runs.recent_finished(experiment, 1)), "")
        moved_on = (experiment, newest) != (self._experiment, self._newest)
        if page == "compare":
            self._compared = {name: view[name] for name in _COMPARED if view.get(name)}
        elif run and "run" in view:
            if run.id not in (
                self._compared.get("baseline"),
                self._compared.get("candidate"),
                *_ranked(self._compared),
            ):
                self._compared = {"candidate": run.id}
            elif self._compared.get("candidate") != run.id:
                # A baseline may be from another experiment, which is no reason to leave the comparison's.
                experiment, newest = self._experiment, self._newest
        elif moved_on:
            self._compared = {}
        if not all(_stored(self._compared[side]) for side in ("baseline", "candidate") if side in self._compared):
            self._compared = {}
        self._experiment, self._newest = experiment, newest
        return {
            "/": url("", experiment=experiment),
            "/new": url("new", experiment=experiment),
            "/compare": url(
                "compare", experiment=experiment, threshold=marks, **(self._compared or {"candidate": newest})
            ),
        }


def _ranked(view: Mapping[str, str]) -> list[str]:
    return view.get("runs", "").split(",")


def _stored(run_id: str) -> Run | None:
    with suppress(InputError):
        return runs.get(run_id)
    return None
