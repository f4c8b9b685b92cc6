"""Seconds for naming causes and adding up routes, on runs whose every try has a tree of steps."""

from benchmarks.features import seconds_of
from benchmarks.harness import fresh_home, scoredeck
from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Outcome, Row
from scoring.core.steps import AGENT, MODEL, TOOL, Step
from scoring.formats.writers import write_dataset

# Cases, and tool calls in each. Every fifth case breaks, at its last call.
SIZES = ((5, 5), (20_000, 5), (200, 250))


def _row(number, calls, breaks):
    expected = [ToolCall(f"tool_{index % 7}", {"order": number, "index": index}) for index in range(calls)]
    asked = Step(MODEL, model="gemini-2.5-flash", input_tokens=900, output_tokens=30)
    steps = [step for call in expected for step in (asked, Step(TOOL, call.name, call.args, {"found": number}))]
    steps[-1].input = {"order": -1} if breaks else steps[-1].input
    turn = Step(AGENT, "desk", output="Done.", steps=[Step(AGENT, f"team_{number % 3}", steps=steps)])
    case = Case(str(number), [Turn(f"Order {number}", "Done.", expected)])
    return Row(case, Outcome(Step(steps=[turn], source="plugin")))


def measure():
    from scoring.services import results, runs

    figures = {}
    for cases, calls in SIZES:
        with fresh_home() as folder:
            ids = []
            for version in ("old", "new"):
                rows = (_row(number, calls, version == "new" and number % 5 == 0) for number in range(cases))
                write_dataset(rows, file := folder / f"{version}.jsonl", version)
                ids.append(scoredeck("run", file, "--scorer", "ToolTrajectory", "--no-publish", "--json").json["run"])
            compared = scoredeck("compare", *ids, "--json", allowed=(0, 1, 3))
            causes = compared.json["scorers"]["ToolTrajectory"]["causes"]
            assert sum(cause["broken"] for cause in causes if cause["agent"]) == cases // 5
            figures[f"{cases:,} cases of {2 * calls} steps"] = {
                "compare": compared.seconds,
                "case": scoredeck("case", ids[1], "0").seconds,
                "routes and parts, in Python": seconds_of(lambda: results.RunResults(runs.get(ids[1])).parts),  # noqa: B023
            }
    return figures
