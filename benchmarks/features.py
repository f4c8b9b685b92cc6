"""Each feature's seconds from the command line and from Python, on small, large and awkward inputs."""

import time

from msgspec.structs import replace

from benchmarks.harness import FREE_SCORERS, fresh_home, scoredeck
from benchmarks.workload import write_cases

INPUTS = {
    "200 cases": (200, {}),
    "100,000 cases": (100_000, {}),
    "2,000 long Japanese cases with 40 tool calls": (2000, {"japanese": True, "words": 1000, "calls": 40}),
}


def seconds_of(action):
    start = time.perf_counter()
    action()
    return round(time.perf_counter() - start, 2)


def _command_line(folder, files):
    runs = [scoredeck("run", file, *FREE_SCORERS, "--no-publish", "--json") for file in files]
    old, new = (run.json["run"] for run in runs)
    commands = {
        "inspect": ["inspect", files[0]],
        "show, with failure groups": ["show", new],
        "compare": ["compare", old, new],
        "report": ["report", new, "--baseline", old, "-o", folder / "report.html"],
        **{f"export {kind}": ["export", new, "-o", folder / f"results.{kind}"] for kind in ("jsonl", "csv", "xlsx")},
    }
    return {"run": runs[1].seconds} | {
        name: scoredeck(*line, allowed=(0, 1, 3) if name == "compare" else (0,)).seconds
        for name, line in commands.items()
        for name, line in commands.items()
    }


def _store_bytes():
    from scoring.store import database

    with database.reading() as connection:
        pages, size = (connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("page_count", "page_size"))
    return pages * size


def _python(files):
    """In a process that has already imported Scoredeck."""
    from scoredeck import compare, evaluate
    from scoring.core.actors import COMMAND_LINE
    from scoring.services import datasets, deleting, editing
    from scoring.store import contents, runs, searching

    old, new = runs.listed()[::-1]
    [case] = datasets.cases_at(new.dataset, [new.dataset.facts.cases // 2])
    edit, before = editing.Edit(case, replace(case, tags={"edited": "yes"})), _store_bytes()
    # As in a dashboard that has not shown this dataset yet.
    contents.manifest_of.cache_clear()
    return {
        "save one edit": seconds_of(lambda: editing.change_case(COMMAND_LINE, new.dataset.name, edit)),
        "bytes that it added, and the store's": [_store_bytes() - before, before],
        "evaluate": seconds_of(lambda: evaluate(files[0], FREE_SCORERS[1::2], dataset="again", publish=False)),
        "compare": seconds_of(lambda: compare(old.id, new.id)),
        "search": seconds_of(lambda: searching.search(new, "wrong_answer")),
        "delete a run": seconds_of(lambda: deleting.delete(COMMAND_LINE, deleting.of_run(old))),
        "delete a dataset and its run": seconds_of(lambda: deleting.delete(COMMAND_LINE, deleting.of_dataset("again"))),
    }


def measure():
    figures = {}
    for name, (count, shape) in INPUTS.items():
        with fresh_home() as folder:
            files = [write_cases(folder / f"{version}.jsonl", count, version, 11, **shape) for version in ("v1", "v2")]
            figures[name] = {"command line": _command_line(folder, files), "Python": _python(files)}
    return figures
