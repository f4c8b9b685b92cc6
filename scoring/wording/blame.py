"""Where two versions part, what changed in the agent, and what its parts did, in words."""

from collections.abc import Sequence
from typing import Any

from scoring.analysis.agent_changes import AgentChange, Sight
from scoring.analysis.moves import Move
from scoring.analysis.partings import Parting
from scoring.analysis.parts import PartUse, Route
from scoring.core.steps import StepSource
from scoring.core.text import backticked, counted, shorten
from scoring.wording.figures import dollars, duration
from scoring.wording.steps import as_json
from scoring.wording.text_diff import Mark, merged_diff

SAME_STEPS = "took the same steps as before, and scored lower"
_FIELDS_NAMED = 3
_ONLY_RECORDED = " Only what was recorded is counted."
_LONGEST_CHANGE = 3000
_OUT_OF_SIGHT = {
    "whole": "Changes to other code, or to data, are not seen.",
    "told": "Only instructions and tools can be seen here, and not models, settings or code.",
    "none": "These runs do not both record the agent's instructions and tools, so its changes cannot be shown.",
}
_CHANGES = {
    "agent added": "The agent {agent} is new.",
    "agent removed": "The agent {agent} is gone.",
    "instruction": "The instruction of {agent} changed.",
    "model": "The model of {agent} changed.",
    "description": "The description of {agent} changed.",
    "setting": "The setting {name} of {agent} changed.",
    "sub-agents": "The sub-agents of {agent} changed.",
    "tool added": "{agent} gained the tool {name}.",
    "tool removed": "{agent} lost the tool {name}.",
    "tool description": "The description of the tool {name} changed, in {agent}.",
    "tool parameters": "The parameters of the tool {name} changed, in {agent}.",
    "code": "The code of {name} changed, in {agent}.",
}


def broken(cause: str, cases: int) -> str:
    """Say how many broken cases share a cause."""
    return f"{counted(cases, 'case')} {cause}"


def parting_cause(parting: Parting | None) -> str:
    """Name the agent and the step, in a phrase that completes "8 cases …"."""
    return f"broke {_place(parting)}" if parting else SAME_STEPS


def parting_place(parting: Parting) -> str:
    """Say where one case's two versions part."""
    return f"The versions part {_place(parting)}."


def parting_manner(parting: Parting, *, with_values: bool = False) -> str:
    """Say what the new version did differently. Without the values, like cases get the same sentence."""
    old, new = parting.before, parting.after
    if old and new and parting.fields:
        return _other_values(parting, old, new, with_values)
    if new and new.kind == "error":
        return _failure(new, with_values)
    if old and parting.skips:
        return f"It no longer {_did(old, present=True)}."
    if new and parting.repeats:
        before, now = parting.repeats
        return f"It {_did(new)} {now:,} times, not {before:,}." if with_values else f"It {_did(new)} more often."
    if old and new:
        return f"It {_did(new)}, where the old version {_did(old)}."
    return f"It went on, and {_did(new)}." if new else "It stopped early."


def change_sentence(change: AgentChange) -> str:
    """Say what changed, without the old and the new text."""
    if change.kind == "code" and change.name == change.agent:
        return f"The code of {backticked(change.name)} changed."
    return _CHANGES[change.kind].format(agent=backticked(change.agent), name=backticked(change.name))


def change_text(change: AgentChange) -> list[tuple[str, Mark]]:
    """Mark the words that a change took out and put in. A name is replaced whole."""
    if change.kind == "model":
        return [(change.before, "del"), (" ", ""), (change.after, "ins")]
    kept: list[tuple[str, Mark]] = []
    room = _LONGEST_CHANGE
    for text, mark in merged_diff(change.before, change.after):
        kept.append((text[:room], mark))
        if (room := room - len(text)) <= 0:
            return [*kept, (" … (cut short)", "cut")]
    if kept and not any(mark in ("del", "ins") for _, mark in kept):
        return [("Only its spacing changed.", "cut")]
    return kept


def change_line(change: AgentChange) -> str:
    """Write a change as plain text, with [-old words-] and {+new words+} as git does."""
    forms = {"del": "[-{}-]", "ins": "{{+{}+}}"}
    text = "".join(forms.get(mark, "{}").format(text) for text, mark in change_text(change))
    return f"{change_sentence(change)} {shorten(text, 400)}".strip()


def commits(before: str, after: str) -> str:
    """Say between which git commits the agent changed, if both are known."""
    if not (before and after):
        return ""
    modified = " A name that ends in “-modified” had changes that were not committed." * ("-modified" in before + after)
    if before == after:
        return f"Both runs are of the git commit {backticked(after)}.{modified}"
    return f"The git commit went from {backticked(before)} to {backticked(after)}.{modified}"


def about_causes(by_step: bool) -> str:
    """Explain a list of causes."""
    return (
        "By the first step at which the two versions part." if by_step else "A case with two faults is in two groups."
    )


def about_changes(changes: Sequence[AgentChange], sight: Sight) -> str:
    """Explain a list of changes, and say what it cannot show."""
    lead = "Struck-out words were removed, and bold ones added. " if changes else "No change was found. "
    return lead * (sight != "none") + _OUT_OF_SIGHT[sight]


def about_routes(sampled: int | None) -> str:
    """Explain the graph of routes."""
    sample = f" This view is of a random {sampled:,} cases." if sampled else ""
    return f"Round boxes are agents, and square ones tools. A case has passed if it passed every check.{sample}"


def about_parts(source: StepSource) -> str:
    """Explain the table of agents and tools."""
    unseen = {"plugin": "", "events": " What ran inside an agent that is used as a tool cannot be seen."}
    counting = "A tool's errors include those that it returned. Handing over to another agent is not listed."
    return f"Time and cost include whatever ran within it. {counting}{unseen.get(source, _ONLY_RECORDED)}"


def part_figures(use: PartUse) -> tuple[str, str, str]:
    """Write an agent's or a tool's time for one call, its time in all, and its cost."""
    times = ("–", "–") if use.seconds is None else (duration(use.seconds / use.calls), duration(use.seconds))
    if use.unpriced:
        return *times, f"at least {dollars(use.cost)}" if use.cost else "unknown"
    return *times, "–" if use.cost is None else dollars(use.cost)


def route_size(route: Route) -> str:
    """Say how many cases took a route, and in how many tries if that is more."""
    cases, tries = len(set(route.positions)), len(route.positions)
    return counted(cases, "case") + f", {tries:,} tries" * (tries > cases)


def only_route(route: Route) -> str:
    """Say that a list is narrowed to one route."""
    stops = " → ".join(backticked(name) for _, name in route.stops)
    return f"Only the cases that took the route {stops}." if stops else "Only the cases with no recorded step."


def _place(parting: Parting) -> str:
    move = parting.move
    step = backticked(parting.step_name) if parting.step_name else "the answer" * (move.kind == "answer")
    parts = move.agent and f"in {backticked(move.agent)}", step and f"at {step}"
    return ", ".join(filter(None, parts)) or "in the agent"


def _other_values(parting: Parting, old: Move, new: Move, with_values: bool) -> str:
    if new.kind == "answer":
        if with_values and new.value and old.value and new.agent:
            return f"It answered {_shown(new.value, 200)}, where the old version answered {_shown(old.value, 200)}."
        return "It gave a different answer." if new.value else "It gave no answer."
    if new.kind == "approval":
        return f"{backticked(new.name)} {'now asks for approval' if new.value else 'ran without asking for approval'}."
    if new.kind == "error":
        return _failure(new, with_values)
    fields = [field for field in parting.fields if field][: 1 if with_values else _FIELDS_NAMED]
    tool, named = backticked(new.name), " and ".join(map(backticked, fields))
    if new.kind == "call":
        sentence = f"It called {tool} with a different {named or 'input'}"
    elif new.kind == "state":
        sentence = f"{tool} saved a different {named}"
    else:
        sentence = f"{tool} returned a different {named or 'result'}"
    if not with_values:
        return f"{sentence}."
    now, before = (_shown(move.value.get(fields[0]) if fields else move.value) for move in (new, old))
    return f"{sentence}: {now}, not {before}."


def _failure(move: Move, with_values: bool) -> str:
    error, subject = move.step.error, backticked(move.name) if move.name else "It"
    if move.value == "timeout":
        return f"{subject} ran out of time."
    message = error.message if error else ""
    kind = message.partition(":")[0]
    told = message if with_values else kind * kind.isidentifier()
    place = f" ({move.step.raised_at})" if move.step.raised_at else ""
    return f"{subject} failed with {backticked(told)}{place}." if told else f"{subject} failed."


def _did(move: Move, *, present: bool = False) -> str:
    name = backticked(move.name)
    if present:
        return {"call": f"calls {name}", "transfer": f"hands over to {name}"}.get(move.kind, f"runs {name}")
    return {
        "call": f"called {name}",
        "transfer": f"handed over to {name}",
        "run": f"ran {name}",
        "result": f"got a result from {name}",
        "approval": f"called {name}",
        "state": f"ran {name}",
        "error": "failed",
        "answer": "answered",
    }[move.kind]


def _shown(value: Any, length: int = 60) -> str:
    return "nothing" if value is None else as_json(value, length).replace("`", "'")
