import asyncio
from statistics import median_low

from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.llm.failures import JudgeError
from scoring.scorers.judges.votes import Vote, hold_poll

ballots = st.integers(1, 3).flatmap(
    lambda width: st.lists(st.none() | st.tuples(*[st.sampled_from([0, 0.25, 0.5, 1])] * width), min_size=1, max_size=9)
)


def poll_of(ballots):
    async def cast(number):
        if ballots[number] is None:
            raise JudgeError("Unreadable.")
        return Vote(ballots[number], "")

    return asyncio.run(hold_poll(len(ballots), cast))


@settings(max_examples=1000)
@given(ballots)
def test_stopping_early_equals_the_full_vote(ballots):
    usable = [ballot for ballot in ballots if ballot]
    full = tuple(map(median_low, zip(*usable, strict=True))) if 2 * len(usable) > len(ballots) else None
    assert poll_of(ballots).result == full


@given(st.integers(1, 25), st.sampled_from([0, 0.5, 1]))
def test_votes_that_agree_stop_at_a_majority(asked, score):
    assert len(poll_of([(score,)] * asked).votes) == asked // 2 + 1
