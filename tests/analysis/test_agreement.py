"""Agreement with labels, and the queues that the labels come from."""

import numpy as np
import pytest

from scoredeck import ResponseEvaluation
from scoring.analysis.agreement import Confusion, agreement, consensus
from scoring.core.labels import Label
from scoring.core.tables import ERROR, SCORED, Results
from scoring.services import reviews
from scoring.store import labels
from scoring.wording.agreement import strength
from tests.support.model_server import model_server, validity
from tests.support.stored import row, rows, stored


def in_order(queue):
    keys = []
    while key := queue.first_except(keys):
        keys.append(key)
    return keys


def test_kappa_of_a_known_table():
    table = Confusion(true_passes=679, true_fails=582, false_passes=89, false_fails=137)
    assert (round(table.kappa, 3), strength(table.kappa)) == (0.695, "good")
    # The large-sample interval: 1.96 standard errors of 0.0186 on either side.
    assert table.interval == pytest.approx((0.659, 0.732), abs=0.004)


def test_few_labels_claim_little():
    assert (Confusion(9, 0, 0, 0).kappa, Confusion(0, 0, 0, 0).interval) == (None, None)
    low, high = Confusion(3, 3, 0, 0).interval
    assert low < 0.4 and high == 1


@pytest.mark.parametrize("size", [15, 60])
def test_the_interval_covers_the_true_kappa(size):
    shares = [45, 35, 8, 12]
    tables = np.random.default_rng(1).multinomial(size, np.array(shares) / 100, 300)
    intervals = [Confusion(*table).interval for table in tables.tolist()]
    assert np.mean([low <= Confusion(*shares).kappa <= high for low, high in intervals]) >= 0.92


def test_the_nearest_threshold_that_agrees_best_is_suggested():
    values, states = np.array([0.2, 0.6, 0.7, 0.9, np.nan]), np.array([SCORED] * 4 + [ERROR])
    results = Results(np.arange(5), np.zeros(5, int), states, values, np.zeros(5, int), [[]])
    verdicts = {(position, 0): position > 1 for position in range(5)}
    found = agreement(results, 0.5, verdicts)
    assert (found.confusion, found.disagreements) == (Confusion(2, 1, 1, 0), [(1, 0)])
    assert (found.better_threshold, found.agreed_there) == (0.61, 4)
    assert agreement(results, 0.65, verdicts).better_threshold is None


def test_reviewers_who_are_evenly_split_are_left_out():
    assert consensus({(0, 0): [True, False], (1, 0): [False, True, False]}) == {(1, 0): False}


def test_the_queues():
    run = stored([*rows("+" * 20 + "--"), row(0), row(0, right=False), row(22, agent_error="Crashed.")])
    sample = in_order(reviews.queue(run, "random"))
    assert sorted(position for position, _ in sample) == list(range(22)) and sample != sorted(sample)
    reviews.queue.cache_clear()
    assert in_order(reviews.queue(run, "random")) == sample
    assert set(in_order(reviews.queue(run, "failures"))) == {(0, 2), (20, 0), (21, 0)}
    assert not len(reviews.queue(run, "split"))


def test_split_votes(monkeypatch):
    with model_server() as judge:
        for name, value in judge.env.items():
            monkeypatch.setenv(name, value)
        judge.script.append(validity("invalid"))
        run = stored("+++", scorers=[ResponseEvaluation(num_samples=3)], concurrency=1)
    assert in_order(reviews.queue(run, "split")) == [(0, 0)]


def test_the_sample_holds_the_failures_that_the_random_queue_passed_over():
    run = stored("-" * 10)
    order = in_order(reviews.queue(run, "random"))
    for place, queue in {0: "random", 1: "failures", 3: "random", 7: "failures"}.items():
        labels.put(run, Label(*order[place], "support", False, "", queue))
    found = reviews.findings(run, labels.of_run(run), sample_only=True)
    assert (found.sampled, found.picked, found.skipped) == (3, 1, 1)
    assert set(found.verdicts) == {order[0], order[1], order[3]}
    assert reviews.findings(run, labels.of_run(run)).scorers[0][1].confusion == Confusion(0, 4, 0, 0)
