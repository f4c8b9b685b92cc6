import asyncio
from contextlib import contextmanager

from scoring.agents import open_agent
from scoring.core.cases import Case, Turn


def case(*inputs, state=None):
    return Case("case", [Turn(value) for value in inputs], state=state or {})


class Opened:
    """An open agent for tests that are not async."""

    def __init__(self, runner, agent):
        self.runner = runner
        self.agent = agent

    def play(self, *inputs, state=None):
        return self.runner.run(self.agent.run(case(*inputs, state=state)))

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
