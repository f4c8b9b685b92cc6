"""How often is the decision right, and how many tries does it take? Seeded, so the figures repeat exactly.

An agent is each case's chance to pass. The tries are drawn here; all that is decided is decided by the product's code.
"""

import os
from itertools import combinations
from pathlib import Path

import numpy as np

from scoredeck import evaluate
from scoring.analysis import decision, settling, stopping
from scoring.analysis.comparison import compare
from scoring.core.rules import Rules
from scoring.core.settling import DEFAULT_MAX_TRIES
from scoring.core.spec import ScorerSpec
from scoring.core.spending_table import SpendingTable
from scoring.core.tables import CaseIndex, Results, RunScores

SIZES = (1, 5, 20, 60, 200)
CHECK = ScorerSpec("Check", "Check", 1.0)
# The share of cases that are flaky, and the range of their chances to pass. Of the others, nine in ten always pass.
AGENTS = {
    "steady": (0, 0, 0),
    "a fifth flaky": (0.2, 0.2, 0.9),
    "a fifth coin flips": (0.2, 0.5, 0.5),
    "all flaky": (1, 0.6, 0.98),
    "all coin flips": (1, 0.5, 0.5),
}


class Tries:
    """One version's tries so far, as a run would hold them."""

    def __init__(self, random, chances, cases):
        self._random, self._chances, self._cases = random, chances, cases
        self._made = np.zeros((3, 0), int)

    @classmethod
    def of(cls, passes):
        tries = cls(np.random.default_rng(0), passes, case_index(len(passes)))
        tries.play(np.arange(len(passes)), 0)
        return tries

    def __len__(self):
        return self._made.shape[1]

    def play(self, positions, repeats):
        passed = self._random.random(len(positions)) < self._chances[positions]
        self._made = np.hstack((self._made, [positions, np.broadcast_to(repeats, len(positions)), passed]))

    @property
    def scores(self):
        positions, repeats, passed = self._made
        results = Results(positions, repeats, passed * 0, passed * 1.0, passed * 0, [[]])
        return RunScores([CHECK], self._cases, {CHECK.name: results}, SpendingTable(positions[:0], {}, [], []))


def case_index(count):
    keys = np.arange(count, dtype=np.uint64)
    return CaseIndex(keys, keys, keys, np.zeros(count, int), [{}])


def draw_agent(random, cases, kind):
    share, lowest, highest = AGENTS[kind]
    chances = (random.random(cases) < 0.9) * 1.0
    # With one case, a fifth is one agent in five.
    flaky = random.permutation(cases)[: int(share * cases + random.random())]
    chances[flaky] = random.uniform(lowest, highest, len(flaky))
    return chances


def first_tries(random, old, new, repeats=1, stored_tries=None):
    """Play both versions until `check` would stop. Returns their tries, and whether it stopped early."""
    cases = case_index(len(old))
    before, after = Tries(random, old, cases), Tries(random, new, cases)
    for repeat in range(stored_tries or 0):
        before.play(np.arange(len(old)), repeat)
    played = 0
    for wave in stopping.waves(cases, int(random.integers(2**32))):
        for side in (after,) if stored_tries else (before, after):
            for repeat in range(repeats):
                side.play(wave, repeat)
        played += len(wave)
        scores = before.scores, after.scores
        if played < len(old) and stopping.may_stop(compare(*scores), *scores, Rules()):
            return before, after, True
    return before, after, False


def check(random, old, new, repeats=1, stored_tries=None):
    """Returns the decision, the cases confirmed broken, and the new version's tries for each case."""
    before, after, stopped_early = first_tries(random, old, new, repeats, stored_tries)
    scores = before.scores, after.scores
    comparison = compare(*scores)
    fresh = [Tries(random, chances, scores[0].cases) for chances in (old, new)]
    while True:
        made = settling.FreshTries(None if stored_tries else fresh[0].scores, fresh[1].scores, DEFAULT_MAX_TRIES)
        checks = settling.changed_cases(comparison, *scores, made)
        if stopped_early or not (due := settling.next_tries(checks)):
            break
        _, positions, rounds = np.array(due).T
        for side in fresh:
            side.play(positions, rounds)
    choice = decision.choose(list(decision.against_baseline(comparison, checks, Rules())))
    return choice, checks[0].found(settling.Proof.CONFIRMED), (len(after) + len(fresh[1])) / len(old)


def same_agent(cases, kind, trials, **settings):
    """The shares of Don't ship and of Ship, and the mean tries for each case and side."""
    random = np.random.default_rng([cases, list(AGENTS).index(kind)])
    agents = (draw_agent(random, cases, kind) for _ in range(trials))
    choices, _, tries = zip(*(check(random, agent, agent, **settings) for agent in agents), strict=True)
    return choices.count("stop") / trials, choices.count("ship") / trials, float(np.mean(tries))


def one_break(cases, kind, trials, falls_to=0.0, **settings):
    """How often a case that always passed, and now has this chance, is confirmed broken and stops the version."""
    random = np.random.default_rng([cases, list(AGENTS).index(kind), 1])
    caught = 0
    for _ in range(trials):
        old, broken = draw_agent(random, cases, kind), int(random.integers(cases))
        old[broken] = 1
        new = np.where(np.arange(cases) == broken, falls_to, old)
        choice, confirmed, _ = check(random, old, new, **settings)
        caught += choice == "stop" and broken in confirmed
    return caught / trials


def all_fall(cases, trials):
    """The shares of Don't ship and of Hold, when every case goes from passing 9 times in 10 to 6."""
    random = np.random.default_rng([cases, 2])
    choices = [check(random, np.full(cases, 0.9), np.full(cases, 0.6))[0] for _ in range(trials)]
    return choices.count("stop") / trials, choices.count("hold") / trials


def early_verdicts(old, new, orders, *, swapped_at_random=False):
    """For two recorded runs' passes: each order's verdict, and the share of the cases that it used."""
    random = np.random.default_rng(len(old))
    for _ in range(orders):
        swap = random.random(len(old)) < 0.5 * swapped_at_random
        before, after, _ = first_tries(random, np.where(swap, new, old), np.where(swap, old, new))
        yield compare(before.scores, after.scores).verdict, len(after) / len(old)


def workbench_passes(corpus):
    """Which of WorkBench's cases each of its recorded agents passes, as the product scores them."""
    passes = {}
    for name in ("gpt-4_domains", "gpt-4_all", "claude-2_domains", "gpt-3.5_domains"):
        file = Path(corpus, "recorded", f"workbench_{name}.jsonl")
        run = evaluate(file, ["ToolTrajectory:match_type=IN_ORDER"], version=name, publish=False)
        results = sorted((result["case"], result["status"]) for result in run.results())
        passes[name] = np.array([status == "passed" for _, status in results], float)
    return passes


def measure_stopping(orders=1000):
    """Needs SCOREDECK_CORPUS. With the two agents' results swapped at random in each case, neither is better."""
    figures = {}
    for (first, old), (second, new) in combinations(workbench_passes(os.environ["SCOREDECK_CORPUS"]).items(), 2):
        whole = compare(*(Tries.of(passes).scores for passes in (old, new))).verdict
        verdicts, used = zip(*early_verdicts(old, new, orders), strict=True)
        by_luck = [verdict for verdict, _ in early_verdicts(old, new, 2 * orders, swapped_at_random=True)]
        figures[f"{first} to {second}"] = {
            "gap": float(new.mean() - old.mean()),
            "verdict on all cases": whole,
            "same verdict": verdicts.count(whole) / orders,
            "share of cases used": float(np.mean(used)),
            "false verdicts": 1 - by_luck.count("unclear") / len(by_luck),
        }
    return figures


def measure(trials=2000):
    figures = {}
    for cases in SIZES:
        for kind in AGENTS:
            stops, ships, tries = same_agent(cases, kind, trials)
            figures[f"{cases} cases, {kind}"] = {
                "same agent: don't ship": stops,
                "same agent: ship": ships,
                "tries for each case and side": tries,
                "one break caught": one_break(cases, kind, trials // 2),
            }
        stops, ships, _ = same_agent(cases, "a fifth flaky", trials // 2, stored_tries=5)
        figures[f"{cases} cases, harder"] = {
            "5 stored tries, same agent: don't ship": stops,
            "5 stored tries, same agent: ship": ships,
            "5 stored tries: one break caught": one_break(cases, "a fifth flaky", trials // 2, stored_tries=5),
            "5 repeats, coin flips: don't ship": same_agent(cases, "all coin flips", trials // 2, repeats=5)[0],
            "one case falls to half: caught": one_break(cases, "a fifth flaky", trials // 2, 0.5),
            "all fall from 90% to 60%: don't ship, hold": all_fall(cases, trials // 2),
        }
    return figures
