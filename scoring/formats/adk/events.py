"""ADK's events as the steps of one turn, be they from a running agent or from a file."""

from collections import defaultdict, deque
from typing import Any

from scoring.core.cases import FRAMEWORK_TOOLS, TRANSFER
from scoring.core.steps import CODE, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.core.text import readable
from scoring.formats.adk.agent_tree import AgentTree
from scoring.formats.adk.fields import child, get, objects, total
from scoring.formats.tool_calls import read_tool_calls

APPROVAL_REQUEST = "adk_request_confirmation"


class TurnEvents:
    """Builds `turn` as the events come, so that it holds all that happened before a crash.

    The events of a running agent come with their times, and say in their actions when the conversation is handed over.
    """

    def __init__(self, started_at: float | None = None) -> None:
        self.turn = Step(started_at=started_at)
        # What went wrong, unless the agent has recovered since.
        self.error: str | None = None
        self._live = started_at is not None
        self._tree = AgentTree(self.turn)
        self._now = started_at
        self._acting = self.turn
        # By branch, as parallel agents take turns in the stream: who spoke last, and when.
        self._last_event: dict[str, tuple[str, float | None]] = {}
        self._awaiting_results: dict[tuple[str, str], deque[Step]] = defaultdict(deque)
        # By the id of ADK's request for approval: the call that waits for it.
        self._awaiting_approval: dict[str, tuple[tuple[str, str], Step]] = {}

    def add(self, event: dict[str, Any], at: float | None = None) -> None:
        """Take in the next event."""
        if self._live and "error" in event:
            self._now, self.error = at, str(event["error"]).rstrip(": ")
            return
        author, content = readable(event.get("author")), child(event, "content")
        if self._live and (event.get("partial") or author == "user"):
            return
        parts, actions = objects(content, "parts"), child(event, "actions")
        calls = [call for part in parts if (call := child(part, "function_call"))]
        results = [result for part in parts if (result := child(part, "function_response"))]
        text, problem = readable({"role": "model", "parts": parts}), problem_in(event)

        agent = self._acting = self._begin_event(event, author, at)
        self._add_evidence(agent, child(event, "grounding_metadata"), parts)
        for call in calls:
            self.add_call(call, agent)
        answered = [step for result in results if (step := self.add_result(result))]
        # ADK merges the changes of calls that ran at once.
        _add_state_change(answered[0] if len(answered) == 1 else agent, child(actions, "state_delta"))
        # Callbacks and any tool may hand over too, without a call to `transfer_to_agent`.
        if self._live and (target := get(actions, "transfer_to_agent")):
            self._tree.hand_over(agent, target, at)

        is_final = not (calls or results) or get(actions, "skip_summarization") or get(event, "long_running_tool_ids")
        if text and is_final:
            self.turn.output = agent.output = text
        elif "output" in event and not parts:
            # A workflow's node that is no model answers with a value.
            self.turn.output = agent.output = event["output"]
        if (route := get(actions, "route")) is not None:
            agent.output = {"route": route} | ({} if agent.output is None else {"output": agent.output})
        self.error = None if text or calls or results or "output" in event else problem or self.error
        self._tree.extend(agent, at)

    def add_call(self, fields: dict[str, Any], agent: Step | None = None) -> None:
        """Take in one function call."""
        [call], agent = read_tool_calls([fields], "intermediate_data"), agent or self.turn
        if call.name == APPROVAL_REQUEST and self._live:
            self._hold_for_approval(readable(fields.get("id")), call_key(child(call.args, "original_function_call")))
        if call.name in FRAMEWORK_TOOLS:
            return
        step = Step(TOOL, call.name, call.args, call.result, author=agent.name, started_at=self._now)
        self._awaiting_results[call_key(fields)].append(self._tree.add(agent, step))
        if not self._live and call.name == TRANSFER:
            self._tree.hand_over(agent, readable(call.args.get("agent_name")), None)

    def add_result(self, fields: dict[str, Any]) -> Step | None:
        """Take in one function response, and return its call. Those without ids are matched by name, in order."""
        if not (waiting := self._awaiting_results.get(call_key(fields))):
            return None
        step = waiting.popleft()
        # Until it is approved, the response is only ADK's notice that the tool has not run.
        if step.approval != "waiting":
            step.output = fields.get("response")
        self._end_call(step)
        return step

    def decide_approvals(self, approve: bool) -> list[str]:
        """Approve or deny each call that waits, and return the ids of ADK's requests, which are to be answered."""
        requests, self._awaiting_approval = self._awaiting_approval, {}
        for key, step in requests.values():
            step.approval = "approved" if approve else "denied"
            if all(step is not other for other in self._awaiting_results[key]):
                self._awaiting_results[key].append(step)
        return list(requests)

    def unfinished(self) -> list[Step]:
        """List the innermost steps that have begun and not ended."""
        return [step for steps in self._awaiting_results.values() for step in steps if step.approval != "waiting"]

    def fail(self, failure: AgentFailure, at: float, raised_at: str = "", traceback: str = "") -> None:
        """Put what ended the turn on the step that raised it, or else on those that it cut off."""
        raised = [step for step in self.turn.walk() if step.error and step.error.message == failure.message]
        for step in raised[-1:] or self.unfinished() or [self._acting]:
            step.error = AgentFailure(failure.kind, failure.message)
            step.raised_at, step.traceback = step.raised_at or raised_at, step.traceback or traceback
            if not raised:
                self._tree.extend(step, at)

    def end(self, at: float) -> None:
        """Let the turn last until this moment."""
        self._tree.extend(self.turn, at)

    def _begin_event(self, event: dict[str, Any], author: str, at: float | None) -> Step:
        """Return the author's step. Events do not tell when agents and models start, so that is inferred."""
        branch = readable(event.get("branch"))
        last_author, _ = self._last_event.get(branch, ("", None))
        # A branch waits for the one around it and for those within it, but not for those beside it.
        related = (
            moment
            for other, (_, moment) in self._last_event.items()
            if branch.startswith(other) or other.startswith(branch)
        )
        since = max(filter(None, related), default=self.turn.started_at)
        self._last_event[branch], self._now = (author, at), at
        agent = self._tree.step_of(author, node_path(event), since, anew=author != last_author)
        problem = problem_in(event)
        running = [step for step in self.unfinished() if step.author == agent.name] if problem else []
        if problem and self._live and (running or agent.name != author):
            (running[0] if len(running) == 1 else agent).error = AgentFailure("crash", problem)
        elif problem or _is_from_model(event):
            step = self._tree.add(agent, Step(MODEL, author=agent.name, started_at=since))
            read_response(step, event)
            self._tree.extend(step, at)
        return agent

    def _end_call(self, step: Step) -> None:
        self._tree.extend(step, self._now)

    def _hold_for_approval(self, request: str, key: tuple[str, str]) -> None:
        # Some versions of ADK send the call's provisional response before the request.
        made = (step for step in reversed(list(self.turn.walk())) if step.kind is TOOL and step.name == key[1])
        if step := next(iter(self._awaiting_results[key]), None) or next((s for s in made if not s.approval), None):
            step.approval, step.output = "waiting", None
            self._awaiting_approval[request] = key, step

    def _add_evidence(self, agent: Step, grounding: dict[str, Any], parts: list[dict[str, Any]]) -> None:
        if grounding:
            queries = get(grounding, "web_search_queries") or get(grounding, "retrieval_queries")
            step = Step(RETRIEVAL, "grounding", queries, _passages(grounding), author=agent.name, started_at=self._now)
            self._tree.add(agent, step)
        for part in parts:
            if code := child(part, "executable_code"):
                step = Step(CODE, "code", code.get("code"), author=agent.name, started_at=self._now)
                self._awaiting_results["", ""].append(self._tree.add(agent, step))
            elif (result := child(part, "code_execution_result")) and self._awaiting_results["", ""]:
                step = self._awaiting_results["", ""].popleft()
                step.output = readable(result.get("output"))
                if result.get("outcome", "OUTCOME_OK") != "OUTCOME_OK":
                    step.error = AgentFailure("crash", step.output or result["outcome"])
                self._tree.extend(step, self._now)


def read_response(step: Step, response: dict[str, Any]) -> None:
    """Fill in a model's step from its response, or from the event that holds that."""
    usage, model = [child(response, "usage_metadata")], get(response, "model_version")
    step.input_tokens = _count(usage, "prompt_token_count", "tool_use_prompt_token_count")
    step.output_tokens = _count(usage, "candidates_token_count", "thoughts_token_count")
    step.cached_tokens = _count(usage, "cached_content_token_count") or None
    step.output = readable({"role": "model", "parts": objects(child(response, "content"), "parts")}) or None
    step.model = model.replace("\0", "") if isinstance(model, str) and model else step.model
    step.error = AgentFailure("crash", problem) if (problem := problem_in(response)) else None


def problem_in(event: dict[str, Any]) -> str:
    """Return an event's error code and message, or nothing."""
    return ": ".join(filter(None, (readable(get(event, key)) for key in ("error_code", "error_message"))))


def node_path(event: dict[str, Any]) -> str:
    """Return the path of the workflow node that an event is from, or nothing."""
    return readable(child(event, "node_info").get("path"))


def call_key(fields: dict[str, Any]) -> tuple[str, str]:
    """Return what matches a function call with its response."""
    return readable(fields.get("id")), readable(fields.get("name"))


def _count(usage: list[dict[str, Any]], *keys: str) -> int | None:
    return None if (tokens := total(usage, *keys)) is None else int(tokens)


def _is_from_model(event: dict[str, Any]) -> bool:
    """ADK's own requests, and the results of executed code, also have the role of the model."""
    content = child(event, "content")
    parts = objects(content, "parts")
    from_adk = [
        get(p, "code_execution_result") or child(p, "function_call").get("name") in FRAMEWORK_TOOLS for p in parts
    ]
    spoke = content.get("role") == "model" and not (parts and all(from_adk))
    return bool(spoke or get(event, "usage_metadata") or get(event, "model_version"))


def _add_state_change(step: Step, change: dict[str, Any]) -> None:
    # ADK keeps its own books under names like these.
    if change := {key: value for key, value in change.items() if not key.startswith(("_adk", "_code_exec"))}:
        step.state_change = (step.state_change or {}) | change


def _passages(grounding: dict[str, Any]) -> str:
    """Each source, then each statement that the provider attributes to sources: a web page's text is not given."""
    lines = []
    for number, chunk in enumerate(objects(grounding, "grounding_chunks"), 1):
        source = next((value for value in chunk.values() if isinstance(value, dict)), {})
        said = (readable(source.get(key)) for key in ("title", "uri", "text"))
        lines.append(f"Source {number}: {' '.join(filter(None, said))}")
    for support in objects(grounding, "grounding_supports"):
        numbers = ", ".join(str(n + 1) for n in get(support, "grounding_chunk_indices") or () if isinstance(n, int))
        lines.append(f"Supported by source {numbers}: {readable(child(support, 'segment').get('text'))}")
    return "\n".join(lines)
