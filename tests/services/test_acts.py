"""Every change is made in an actor's name, and is on the record."""

import inspect
from importlib import import_module
from pkgutil import iter_modules

import pytest

import scoring.services
from scoring.core.actors import Actor
from scoring.core.cases import Case, Turn
from scoring.core.errors import InputError
from scoring.core.labels import Label
from scoring.core.rules import Rules
from scoring.core.shares import Subject
from scoring.services import (
    acts,
    baseline_files,
    checking,
    datasets,
    deleting,
    editing,
    installation,
    planning,
    results,
    reviews,
    rules,
    running,
    runs,
    scorers,
    settling,
    sharing,
    sources,
)
from scoring.services.comparisons import RunComparison
from tests.store.samples import finished
from tests.support.commands import scoredeck
from tests.support.stored import rows

TESTER = Actor("tester")
CASE = Case("typed", [Turn("A private question?")])


def services_with_an_actor():
    modules = [import_module(f"scoring.services.{found.name}") for found in iter_modules(scoring.services.__path__)]
    return {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if module is not acts and function.__module__ == module.__name__ and not name.startswith("_")
        if "actor" in inspect.signature(function).parameters
    }


def test_each_service_records_its_act_once(tmp_path, postgres):
    called = set()

    def do(service, *arguments):
        called.add(service)
        before = acts.listed()
        result = service(TESTER, *arguments)
        *earlier, new = acts.listed()
        assert earlier == before and new.actor == "tester" and new.subject, service
        return result

    dataset = do(datasets.add, sources.from_python(rows("+-"), "cases"), "cases")
    with sources.from_python(rows("-"), "more").checked() as more:
        do(running.stored, more)
    do(datasets.suggest_scorers, dataset, [])
    do(editing.start, "typed", CASE)
    do(editing.add_case, "cases", CASE)
    do(editing.change_case, "cases", editing.Edit(CASE, changed := Case("typed", [Turn("Another private one?")])))
    do(editing.delete_case, "cases", changed)
    do(editing.tag_cases, dataset, [0], "topic", "private")
    do(editing.restore, dataset)
    check = [scorers.parse("ResponseMatch")]
    lease = do(running.start, planning.plan(dataset, check, "Shop", publish=False))
    do(running.cancel, lease.run)
    lease.release("cancelled")
    running.carry_out(do(running.resume, lease.run))
    run = running.carry_out(do(running.rescore, lease.run, check)).run
    baseline_files.write(run, file := tmp_path / "baseline.jsonl")
    do(baseline_files.store, baseline_files.read(file), dataset, "Shop")
    choices = checking.Choices(check, "Shop", None, None, None, Rules(), 12, True, {"publish": False})
    contest = do(checking.start, checking.plan(dataset, choices), dataset)
    do(settling.cancel, run, contest.new.run)
    contest.new.missing.release("cancelled")
    settling.carry_out(do(settling.begin, settling.plan(RunComparison(run, runs.get(contest.new.run.id)))))
    do(results.save_thresholds, run, {"ResponseMatch": 0.9})
    do(rules.save_pass_marks, [run], {"ResponseMatch": 0.8})
    do(rules.save_rules, "Shop", rules.rules_of("Shop"))
    do(runs.rename, run, "first", "A private note")
    do(runs.pin, run)
    run = do(runs.move, run, "Elsewhere")
    do(running.publish, run)
    do(reviews.give_label, run, label := Label(0, 0, "reviewer", True, "A private comment", "random"))
    do(reviews.take_back, run, label)
    do(sharing.revoke_link, token := do(sharing.create_link, Subject(run=run.id)))
    do(installation.back_up, tmp_path / "backup")
    do(deleting.delete, deleting.of_dataset("cases"))

    installation.copy_to_postgres(TESTER, url := postgres.new_database())
    listed = scoredeck("audit", "--json", env={"SCOREDECK_DATABASE_URL": url}).json
    assert [act["action"] for act in listed] == [*(act.action for act in acts.listed()), "store.copy"]
    assert called | {installation.copy_to_postgres} == services_with_an_actor()
    assert "private" not in str(listed) and token not in str(listed)


def test_a_change_and_its_record_stand_or_fall_together(store, monkeypatch):
    run = finished()
    before = acts.listed()
    with pytest.raises(InputError):
        runs.rename(TESTER, run, "", "")
    assert acts.listed() == before
    monkeypatch.setattr("scoring.store.acts.add", lambda _: 1 / 0)
    for change in (lambda: runs.rename(TESTER, run, "other", ""), lambda: editing.add_case(TESTER, "cases", CASE)):
        with pytest.raises(ZeroDivisionError):
            change()
    assert runs.get(run.id) == run and datasets.listed() == [run.dataset]
