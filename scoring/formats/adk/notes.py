"""The notes of Scoredeck's plugin (`agents/host/recorder.py`) as the steps of one turn.

They hold ADK's events, and add what those leave out: when each step began, what raised, and what ran within a tool.
"""

from itertools import islice
from typing import Any

from scoring.core.steps import MODEL, TOOL, AgentFailure, Step
from scoring.formats.adk.events import TurnEvents, call_key, node_path, problem_in, read_response


class TurnNotes(TurnEvents):
    """The steps of one run of a Runner. That of a Runner within it, such as an AgentTool's, is another of these."""

    def __init__(self, started_at: float) -> None:
        super().__init__(started_at)
        # These two go by the plugin's numbers, and are shared with the runs within.
        self._runs: dict[int, TurnNotes] = {}
        self._going: dict[int, Step] = {}
        self._outer: tuple[TurnNotes, Step] | None = None
        # Model calls that have begun, each with its agent.
        self._asking: dict[int, tuple[Step, Step]] = {}

    def add_note(self, note: dict[str, Any]) -> None:
        """Take in the next note."""
        at = note["at"]
        if note["note"] == "run":
            self._begin_run(note, at)
        elif run := self._runs.get(note["run"]):
            run._take(note, at)
            while run._outer:
                run, holder = run._outer
                run._tree.extend(holder, at)

    @property
    def has_run(self) -> bool:
        """Whether any Runner has been noted."""
        return bool(self._runs)

    def add_traced(self, traced: Step) -> None:
        """Merge in the steps that a trace holds of the same turn, given as its conversation."""
        turn, [own] = self.turn, traced.steps
        turn.steps = sorted(turn.steps + own.steps, key=lambda step: step.started_at or 0)
        turn.input_tokens, turn.output_tokens, turn.model = traced.input_tokens, traced.output_tokens, traced.model
        for step in (step for outer in own.steps for step in outer.walk() if step.seconds is None):
            self._going[-1 - len(self._going)] = step

    def unfinished(self) -> list[Step]:
        """List the innermost steps that have begun and not ended."""
        going = list(self._going.values())
        ids = set(map(id, going))
        return [step for step in going if not any(id(inner) in ids for inner in islice(step.walk(), 1, None))]

    def _begin_run(self, note: dict[str, Any], at: float) -> None:
        run = self
        outer, call = self._runs.get(note["within"]), note["call"]
        if note["inner"] and not outer:
            # It is on a tool's own thread.
            outer, call = self, max((n for n, step in self._going.items() if step.kind is TOOL), default=0)
        if outer:
            run = TurnNotes(at)
            run._runs, run._going = self._runs, self._going
            holder = self._going.get(call, outer._acting)
            run.turn.author, run._outer = holder.author, (outer, holder)
            outer._tree.add(holder, run.turn)
        self._runs[note["run"]] = run

    def _take(self, note: dict[str, Any], at: float) -> None:
        kind = note["note"]
        if kind == "event":
            self.add(note["event"], at)
            return
        anew, above = kind == "agent", note.get("above", ())
        agent = self._acting = self._tree.step_of(note["agent"], note["path"], at, anew=anew, above=above)
        step: Step | None = agent
        if kind == "agent":
            agent.side_by_side = note["parallel"]
        elif kind == "model":
            step = Step(MODEL, model=note.get("model"), author=agent.name, started_at=at)
            self._going[note["call"]], self._asking[note["call"]] = self._tree.add(agent, step), (agent, step)
        elif kind == "tool":
            step = self._going[note["call"]] = self._begin_call(note, agent, at)
        elif step := self._still_going(note["call"]):
            if kind == "retry":
                step.retries, step.waited = step.retries + 1, at - (step.started_at or at)
            else:
                _end(self._going.pop(note["call"]), note)
                self._asking.pop(note["call"], None)
        self._tree.extend(step, at)
        self._now = at

    def _still_going(self, call: int) -> Step | None:
        if call in self._asking and call not in self._going:
            # It was taken for unsent, as another run of the same agent spoke meanwhile.
            self._going[call] = self._tree.add(*self._asking[call])
        return self._going.get(call)

    def _begin_call(self, note: dict[str, Any], agent: Step, at: float) -> Step:
        if waiting := self._awaiting_results.get(call_key(note)):
            step = next((step for step in waiting if step.seconds is None), waiting[0])
            step.started_at = step.started_at if step.approval else at
            return step
        # A tool that is a workflow's node. No model called it, so ADK's evaluator sees no call.
        agent.input = note["args"]
        return agent

    def _begin_event(self, event: dict[str, Any], author: str, at: float | None) -> Step:
        agent = self._tree.step_of(author, node_path(event), self._now)
        self._now = at
        for call, (asker, unsent) in self._asking.items():
            if asker is agent and self._going.pop(call, None) is not None:
                # A callback answered, or raised, in the model's place.
                agent.steps[:] = (step for step in agent.steps if step is not unsent)
        if (problem := problem_in(event)) and agent.name != author:
            agent.error = AgentFailure("crash", problem)
        return agent

    def _end_call(self, step: Step) -> None:
        """The plugin has timed it: the results of calls that ran at once come together, after the slowest."""
        for number in [number for number, going in self._going.items() if going is step]:
            del self._going[number]


def _end(step: Step, note: dict[str, Any]) -> None:
    if "response" in note:
        read_response(step, note["response"])
    elif "error" not in note:
        # The event that follows has the result as the model got it, unless another call fails first.
        step.output = note.get("result") if step.kind is TOOL and step.approval != "waiting" else step.output
    elif not any(inner.error and inner.error.message == note["error"] for inner in step.walk()):
        step.error = AgentFailure("crash", note["error"])
        step.raised_at, step.traceback = note["raised_at"], note["traceback"]
