import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from scoring.core.actors import COMMAND_LINE
from scoring.core.errors import ServiceError
from scoring.core.scores import Score, Usage
from scoring.runner import execution
from scoring.runner.writer import Writer
from scoring.scorers.text.response_match import ResponseMatch
from scoring.services import running
from scoring.store import database, leases, processes, results, runs
from scoring.store.arrivals import Arrivals
from tests.store.samples import begun, finished, numbered, row_counts

pytestmark = pytest.mark.usefixtures("store")


def change(run, **values):
    with database.writing() as connection:
        runs.change(connection, run, **values)


def at_once(action, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(action, items))


def test_a_finished_run_has_its_results_and_summary():
    run = finished(numbered(1200))
    assert (run.status, run.done, run.summary["ResponseMatch"].passed) == ("finished", 1200, 900)
    assert [attempt.position for attempt in results.attempts(run)] == list(range(1200))
    assert runs.named("Trips/v1") == run


def test_one_of_many_claims_wins():
    run = finished()

    def claim(_):
        with suppress(leases.AlreadyRunning):
            return leases.claim(run)

    assert len(list(filter(None, at_once(claim, range(8))))) == 1


def test_pins_at_once_leave_one_baseline():
    at_once(runs.pin, [finished() for _ in range(6)])
    assert sum(run.pinned for run in runs.listed()) == 1


def test_turns_are_given_in_order_and_never_past_the_limit():
    held = [begun() for _ in range(6)]
    assert at_once(lambda lease: lease.take_turn(2), held) == [True, True, False, False, False, False]
    held[0].release("cancelled")
    assert at_once(lambda lease: lease.take_turn(2), held[2:]) == [True, False, False, False]


def test_a_run_is_interrupted_when_its_process_has_gone():
    lease, waiting = begun(), begun()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        lease.hand_to(process.pid)
        assert runs.get(lease.run.id).status == "queued" and not waiting.take_turn(1)
        process.kill()
    assert runs.get(lease.run.id).status == "interrupted" and waiting.take_turn(1)


def test_a_run_that_ends_while_it_is_being_listed_is_not_interrupted(monkeypatch):
    lease = begun()
    monkeypatch.setattr(processes, "is_alive", lambda *_: lease.release("finished"))
    assert runs.get(lease.run.id).status == "finished"


def test_a_silent_process_loses_its_lease_and_can_write_no_more():
    old = begun()
    change(old.run, process="another-machine 1 0.0")
    assert runs.get(old.run.id).status == "queued"
    change(old.run, heartbeat=time.time() - processes.SILENT_SECONDS)
    assert runs.get(old.run.id).status == "interrupted"
    new, late = leases.claim(old.run), Arrivals(old)
    late.add_score(0, 0, "ResponseMatch", Score("scored", 0.123))
    for action in (late.write, old.beat, lambda: old.release("failed")):
        with pytest.raises(leases.LeaseLost):
            action()
    assert execution.execute(new).summary["ResponseMatch"].mean_score == 0.75


def test_a_process_that_lives_on_without_working_does_not_keep_its_run_for_ever():
    lease = begun()
    change(lease.run, heartbeat=time.time() - 3600)
    assert runs.get(lease.run.id).status == "interrupted"


def test_a_write_whose_answer_was_lost_is_not_made_again(monkeypatch):
    lease, whole = begun(), leases.Lease.writing

    @contextmanager
    def losing_the_answer(self):
        with whole(self) as opened:
            yield opened
        raise ServiceError("The connection broke.")

    async def write_twice():
        writer = Writer(lease, Usage)
        writer.add_score(0, 0, "ResponseMatch", Score("scored", 1.0))
        with monkeypatch.context() as patch, pytest.raises(ServiceError):
            patch.setattr(leases.Lease, "writing", losing_the_answer)
            await writer.keep_writing()
        writer.add_score(1, 0, "ResponseMatch", Score("scored", 1.0))
        with pytest.raises(ServiceError):
            writer.close()

    asyncio.run(write_twice())
    assert runs.get(lease.run.id).done == row_counts()["results"] == 1


def test_a_claim_drops_errors_and_keeps_the_rest():
    lease = begun()
    arrivals = Arrivals(lease)
    for position, score in enumerate([Score("error"), Score("scored", 0.123), Score("agent_error", 0.0)]):
        arrivals.add_score(position, 0, "ResponseMatch", score)
    arrivals.write()
    lease.release("cancelled", "stopped\0")
    run = execution.execute(leases.claim(lease.run))
    values = [(a.scores["ResponseMatch"].state, a.scores["ResponseMatch"].value) for a in results.attempts(run)]
    assert values[:3] == [("scored", 0), ("scored", 0.123), ("agent_error", 0)]
    assert run.done == len(values) == 8


def test_scoring_again_from_an_old_page_keeps_what_another_has_added():
    run = finished()
    for name in ("first", "second"):
        latest = execution.execute(running.rescore(COMMAND_LINE, run, [ResponseMatch(name=name)]))
    assert list(latest.summary) == ["ResponseMatch", "first", "second"]
    assert latest.done == row_counts()["results"] == 24


def test_two_runs_may_file_the_same_judge_reply():
    def file(lease):
        arrivals = Arrivals(lease)
        for key in range(200)[:: 1 if lease.run.number % 2 else -1]:
            arrivals.add_reply("subject", str(key), b"\0\xff")
        arrivals.write()

    at_once(file, [begun() for _ in range(4)])
    assert results.cached_replies(["subject", "other"]) == {"subject": {str(key): b"\0\xff" for key in range(200)}}


def test_one_dashboard_gets_a_publication_that_is_due():
    run = finished()
    runs.postpone_publication(run, -1)
    assert sum(at_once(lambda _: runs.postpone_publication(run, 60, if_due=True), range(6))) == 1
