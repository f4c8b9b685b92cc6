import asyncio
from contextlib import contextmanager

from scoring.agents import open_agent
from scoring.core.cases import Case, Setup, Turn


def case(*inputs, state=None, **setup):
    return Case("case", [Turn(value) for value in inputs], state=state or {}, setup=Setup(**setup) if setup else None)


class Opened:
    """An open agent for tests that are not async."""

    def __init__(self, runner, agent):
        self.runner = runner
        self.agent = agent

    def play(self, *inputs, **options):
        return self.runner.run(self.agent.run(case(*inputs, **options)))

    def play_together(self, inputs):
        async def together():
            return await asyncio.gather(*(self.agent.run(case(value)) for value in inputs))

        return self.runner.run(together())


@contextmanager
def opened(agent, timeout=60, concurrency=4):
    manager = open_agent(agent if callable(agent) else str(agent), timeout=timeout, concurrency=concurrency)
    with asyncio.Runner() as runner:
        entered = runner.run(manager.__aenter__())
        try:
            yield Opened(runner, entered)
        finally:
            runner.run(manager.__aexit__(None, None, None))


def answer(outcome):
    assert outcome.failure is None
    return outcome.replies[-1].answer


def calls(outcome):
    assert outcome.failure is None
    return [(call.name, call.args) for call in outcome.replies[-1].tool_calls]


def result(outcome):
    assert outcome.failure is None
    return outcome.replies[-1].tool_calls[-1].result


def outline(outcome):
    """A line for each step, indented by its depth, with its error."""

    def lines(step, depth):
        yield f"{' ' * depth}{step.name or step.kind.name.lower()}{f' ! {step.error.message}' if step.error else ''}"
        for inner in step.steps:
            yield from lines(inner, depth + 1)

    return [line for turn in outcome.root.steps for line in lines(turn, 0)]


def step_named(outcome, name):
    return next(step for step in outcome.root.walk() if step.name == name)
