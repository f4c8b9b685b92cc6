"""Which step each of a turn's agents and workflow nodes is at, and what that step lies within."""

from collections.abc import Sequence

from scoring.core.steps import AGENT, Step


class AgentTree:
    """The turn is the step of its first agent. Any other agent gets a step each time that it runs."""

    def __init__(self, turn: Step) -> None:
        self._turn = turn
        self._latest: dict[str, Step] = {}
        # By ADK's path of a node, such as "flow@1/check@2", whose numbers tell its runs apart.
        self._at_path: dict[str, Step] = {}
        self._parents: dict[int, Step] = {}
        # Steps of agents that were handed the conversation, and have not yet done anything.
        self._awaited: dict[str, Step] = {}

    def step_of(
        self, author: str, path: str, now: float | None, *, anew: bool = False, above: Sequence[str] = ()
    ) -> Step:
        """Find or begin an author's step. `anew` says that it starts another run; `above` names its parents."""
        # A workflow signs for its nodes. An agent that is no node has only the path of the node around it.
        if author in map(_node_name, path.split("/")) and path:
            return self._node(path, now)
        if not author:
            return self._turn
        known = self._latest.get(author)
        if known and author not in self._awaited and (not anew or known is self._turn):
            return known
        if author in self._awaited or not above:
            # An agent that only runs others, such as a sequence, sends no event of its own.
            return self._begin(author, next(reversed(self._awaited.values()), None), now)
        return self._begin(author, self.step_of(above[-1], "", now, above=above[:-1]), now)

    def hand_over(self, giver: Step, target: str, now: float | None) -> None:
        """Begin the target's step within the giver's or, if the conversation goes back up, beside its earlier one."""
        parent: Step | None = giver
        while parent and parent.name != target:
            parent = self._parents.get(id(parent))
        step = Step(AGENT, target, author=giver.name, started_at=now, handed_over=True)
        self.add(self._parents.get(id(parent), self._turn) if parent else giver, step)
        self._awaited[target] = self._latest[target] = step

    def add(self, parent: Step, step: Step) -> Step:
        """Put a step last within another, and return it."""
        parent.steps.append(step)
        self._parents[id(step)] = parent
        return step

    def extend(self, step: Step | None, now: float | None) -> None:
        """Let a step, and all that it lies within, last until now."""
        while step and now is not None:
            if step.started_at is not None:
                step.seconds = max(now - step.started_at, step.seconds or 0)
            step = self._parents.get(id(step))

    def _node(self, path: str, now: float | None) -> Step:
        above, _, last = path.rpartition("/")
        name = _node_name(last)
        if name in self._awaited or path not in self._at_path:
            parent = self._node(above, now) if above and name not in self._awaited else None
            self._at_path[path] = self._begin(name, parent, now)
        return self._at_path[path]

    def _begin(self, name: str, parent: Step | None, now: float | None) -> Step:
        if name in self._awaited:
            step = self._awaited.pop(name)
        elif parent is None and self._turn.name in ("", name):
            step = self._turn
            step.name = name
        else:
            parent = parent or self._turn
            step = self.add(parent, Step(AGENT, name, author=parent.name, started_at=now))
        self._latest[name] = step
        return step


def _node_name(segment: str) -> str:
    return segment.partition("@")[0]
