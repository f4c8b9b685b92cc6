"""An agent's steps in words, the same on a page and in a terminal."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from scoring.core.cases import Case, ToolCall
from scoring.core.spending import AgentUsage, Spending, spending_of
from scoring.core.steps import AGENT, CODE, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import backticked, counted, readable, shorten
from scoring.wording import figures, spending

KINDS = {AGENT: "Agent", MODEL: "Model", TOOL: "Tool", RETRIEVAL: "Search", CODE: "Code"}
INPUTS = {AGENT: "Was given", MODEL: "Was given", TOOL: "Arguments", RETRIEVAL: "Searched for", CODE: "The code"}
OUTPUTS = {AGENT: "Answer", MODEL: "Said", TOOL: "Result", RETRIEVAL: "Found", CODE: "Result"}
APPROVALS = {"waiting": "Waiting for approval", "approved": "Approved", "denied": "Denied"}
APPROVAL_NOTES = {
    "waiting": "It did not run: it needs someone's approval, and the case neither gives nor denies that.",
    "approved": "It needs someone's approval, and the case gave that.",
    "denied": "It did not run: it needs someone's approval, and the case denied that.",
}
CALLS = {
    "matched": "Expected call",
    "missing": "Missing",
    "extra": "Extra",
    "out_of_order": "Out of order",
    "wrong_argument": "Wrong argument",
    "ignored": "Ignored",
}
ERRORS = {"crash": "Error", "timeout": "Out of time", "outage": "Outage"}
REPORTED_ERROR = "Its result reports an error"
FAILURES = {
    "crash": "The agent crashed.",
    "timeout": "The agent ran out of time.",
    "outage": "An outage stopped this case, through no fault of the agent's.",
}
AFTER_AN_OUTAGE = "It neither passes nor fails. Resuming the run plays it again."
NOT_RUN, NOT_REACHED, NOT_RECORDED = "Not run", "Not reached", "Not recorded"
CUT_SHORT = " … (cut short)"

_TOOLS_NAMED = 5
_NOUNS = {
    MODEL: ("model call", ""),
    TOOL: ("tool call", ""),
    RETRIEVAL: ("search", "searches"),
    CODE: ("run of code", "runs of code"),
    AGENT: ("agent", ""),
}
_BLIND_SPOTS = {
    "events": "These steps come from the events that the agent sent. Those do not show what happens inside an agent "
    "that is used as a tool, nor the file and line of an error. Times are those at which the events arrived.",
    "spans": "These steps come from a trace, which shows only the parts of the agent that were set up for tracing.",
    "": "These steps come from a record that lists calls and answers. It may not say which agent took each step, "
    "how long that took or what else happened.",
}


def name(step: Step) -> str:
    """Name a step. A model call goes by its model."""
    return (step.model or step.name) if step.kind is MODEL else step.name


def gist(step: Step, length: int, *, evidence: bool = True) -> str:
    """Say in one line what a step was given or said. Without `evidence`, only a tool's arguments are told."""
    if step.kind is AGENT:
        notes = (step.handed_over and "took over", step.side_by_side and "its branches ran at the same time")
        return ", ".join(note for note in notes if note)
    if step.kind is TOOL and isinstance(step.input, dict):
        return shorten(", ".join(f"{key}: {as_json(value, length)}" for key, value in step.input.items()), length)
    if step.kind is TOOL and step.input is None:
        return "arguments not recorded"
    value = step.output if step.kind is MODEL else step.input
    if isinstance(value, list) and all(isinstance(query, str) for query in value):
        value = "; ".join(value)
    return f"“{shorten(_text(value), length)}”" if value and evidence else ""


def as_json(value: Any, length: int) -> str:
    """Write a value on one line, so that 7 and "7" can be told apart."""
    written = json.dumps(value, ensure_ascii=False, default=str)
    return written if len(written) <= length else written[:length] + "…"


def argument(call: ToolCall, key: str, length: int) -> str:
    """Write one argument of a call, which it may lack."""
    return as_json(call.args[key], length) if key in call.args else "(not given)"


def fields(value: Any, length: int) -> list[tuple[str, str]]:
    """Write a value as named lines, or as one with no name, in about `length` characters. A cut is said."""
    if not isinstance(value, dict) or not value:
        return [("", cut(_text(value), length))]
    lines: list[tuple[str, str]] = []
    for key, item in value.items():
        if length <= 0:
            return [*lines, ("", f"… and {len(value) - len(lines):,} more")]
        text = cut(_text(item), max(length // 2, 100) if len(lines) + 1 < len(value) else max(length, 100))
        lines.append((shorten(str(key), 100), text))
        length -= len(text) + len(lines[-1][0])
    return lines


def cut(text: str, length: int) -> str:
    """Cut a text to a length, and say so."""
    return text if len(text) <= length else text[:length] + CUT_SHORT


def took(step: Step, spent: Spending) -> tuple[str, str, str]:
    """Write the time, tokens and cost of a step with all within it. Each is empty if there is nothing to say."""
    time = "" if step.seconds is None else figures.duration(step.seconds)
    if spent.input_tokens is None and spent.output_tokens is None:
        return time, "", "cost unknown" if any(_lacks_tokens(inner) for inner in step.walk()) else ""
    cost = spending.cost(AgentUsage(priced_cost=spent.priced_cost, unpriced_tokens=spent.unpriced_tokens or 0))
    used = counted((spent.input_tokens or 0) + (spent.output_tokens or 0), "token")
    return time, used, "cost unknown" if cost == "unknown" else cost


def totals(root: Step) -> str:
    """Say what a whole conversation took, as far as that was recorded."""
    spent = spending_of(root)
    return " · ".join(part for part in (*took(root, spent), spent.model) if part)


def tokens(step: Step) -> str:
    """Say how many tokens a step itself read and wrote."""
    cached = f" ({step.cached_tokens:,} from the cache)" if step.cached_tokens else ""
    parts = [
        step.input_tokens is not None and f"Read {counted(step.input_tokens, 'token')}{cached}.",
        step.output_tokens is not None and f"Wrote {counted(step.output_tokens, 'token')}.",
    ]
    return " ".join(part for part in parts if part) or ("Its tokens were not recorded." if step.kind is MODEL else "")


def retries(step: Step) -> str:
    """Say how often a model call had to be sent again."""
    times = counted(step.retries, "time")
    waited = f"That took {figures.duration(step.waited)}, which is not counted as the agent's time."
    return f"Sent again {times} after a quota or an outage. {waited}" if step.retries else ""


def stretch(steps: Sequence[Step]) -> str:
    """Sum up steps that are folded away. It names their tools, the rarest first, so that none is overlooked."""
    tools = [name for name, _ in Counter(step.name for step in steps if step.kind is TOOL).most_common()[::-1]]
    named = ", ".join(shorten(name, 40) for name in tools[:_TOOLS_NAMED]) + " and others" * (len(tools) > _TOOLS_NAMED)
    counts = Counter(step.kind for step in steps)
    return ", ".join(
        counted(counts[kind], *noun) + (f" ({named})" if kind is TOOL else "")
        for kind, noun in _NOUNS.items()
        if counts[kind]
    )


def place(step: Step, agent: str) -> str:
    """Say which step is meant, as in "the tool `refund`, in `billing`"."""
    if step.kind is AGENT:
        return f"the agent {backticked(step.name)}" if step.name else "the agent"
    what = f"the tool {backticked(step.name)}" if step.kind is TOOL else f"a {_NOUNS[step.kind][0]}"
    return f"{what}, in {backticked(agent)}" if agent else what


def error(failed: AgentFailure, step: Step) -> str:
    """Give a step's error with the place that raised it."""
    return failed.message if step.raised_at in failed.message else f"{failed.message} ({step.raised_at})"


def failure(failed: AgentFailure, length: int) -> str:
    """Give a conversation's failure in its own words, with what follows from an outage."""
    message = cut(failed.message, length)
    return f"{message}\n{AFTER_AN_OUTAGE}" if failed.kind == "outage" else message


def caveats(root: Step) -> list[str]:
    """Say what a conversation's source cannot show, and what was too much to store."""
    found = [_BLIND_SPOTS[root.source]] if root.steps and root.source in _BLIND_SPOTS else []
    if spending_of(root).input_tokens is not None and (unmeasured := _without_tokens(root)):
        found.append(f"The sums leave out {counted(unmeasured, 'model call')} whose tokens were not recorded.")
    if any(step.retries for step in root.walk()):
        found.append("The steps' times include waits for a quota or an outage. The time in all does not.")
    if root.steps_cut:
        last = counted(root.steps_cut, "step")
        found.append(f"This case is too large to store whole, so the results of its last {last} are left out.")
    if (large := sum(step.values_cut for step in root.walk()) - root.steps_cut) > 0:
        found.append(f"The values of {counted(large, 'step')} were too large, and are stored cut short.")
    return found


def setup(case: Case) -> list[str]:
    """Say how a case's session is set up."""
    if not (given := case.setup):
        return []
    parts = [
        given.user_id and f"The user is {backticked(given.user_id)}.",
        given.events and f"The session starts with {counted(len(given.events), 'earlier event')}.",
        given.approve is not None and f"A tool that asks for approval is {'approved' if given.approve else 'denied'}.",
    ]
    return [part for part in parts if isinstance(part, str) and part]


def earlier_event(event: dict[str, Any]) -> tuple[str, str]:
    """Give the author and the words of one of ADK's events. One without words is given whole."""
    content = event.get("content")
    said = readable({"role": "user"} | content) if isinstance(content, dict) and "parts" in content else ""
    return readable(event.get("author")), said or _text(content or event)


def ordinal(number: int) -> str:
    """Write 1st, 2nd, 3rd, 4th and so on."""
    ending = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def _lacks_tokens(step: Step) -> bool:
    return step.kind is MODEL and not step.error and step.input_tokens is None and step.output_tokens is None


def _without_tokens(step: Step) -> int:
    """Count the model calls whose tokens are not even in the total of a step around them."""
    return 0 if step.input_tokens is not None else _lacks_tokens(step) + sum(map(_without_tokens, step.steps))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
