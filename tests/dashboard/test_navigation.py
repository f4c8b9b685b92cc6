"""Back, the menu's tabs and addresses that name nothing, in a real browser."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from scoring.store import runs
from tests.support.agents import wait_until
from tests.support.dashboard import choose, settled, visit
from tests.support.shared_dashboard import press, shared_dashboard, shows
from tests.support.stored import stored


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    with shared_dashboard(tmp_path_factory.mktemp("home")) as opened:
        yield opened


@pytest.fixture
def page(visitor):
    with visitor() as opened:
        yield opened


@pytest.fixture
def versions(page, request):
    """Three runs of an experiment that is not the one used last."""
    name = request.node.name[-40:]
    found = [stored(signs, f"v{n}", experiment=name) for n, signs in enumerate(["+---", "++--", "+-+-"], 1)]
    stored("++", "elsewhere", experiment="another")
    return found


def place(page):
    address = urlsplit(page.url)
    return address.path, dict(parse_qsl(address.query))


def back(page):
    page.go_back()
    return settled(page)


def tab(page, name):
    page.get_by_test_id("stTopNavLink").filter(has_text=name).click()
    return settled(page)


def chosen(page, label):
    return page.get_by_role("combobox", name=label).input_value()


def titled(page, words):
    expect(page.get_by_role("heading", name=words, exact=True, level=1)).to_be_visible()
    return settled(page)


def test_back_from_a_trend_point_finds_the_experiment_that_was_on_show(page):
    run = stored("++-", "only", experiment="on show")
    visit(page, "/").locator("g.mark-symbol.role-mark path").first.click()
    titled(page, "only")
    stored("+", experiment="newer")
    assert place(titled(back(page), "on show")) == ("/", {"experiment": "on show"})
    page.go_forward()
    assert place(titled(page, "only")) == ("/run", {"run": run.id})


def test_back_from_a_cell_of_the_leaderboard(page, versions):
    left = {"view": "board", "runs": f"{versions[0].id},{versions[2].id}"}
    visit(page, "/compare?view=board&runs=" + left["runs"]).locator(".sd-map td a").last.click()
    page.wait_for_url("**/case?*")
    assert place(back(settled(page))) == ("/compare", left)


def test_back_from_run_again_run_and_compare_with(page, versions):
    run = versions[1]
    left = "/run", {"run": run.id, "status": "failed"}
    visit(page, f"/run?run={run.id}&status=failed").get_by_role("button", name="More").click()
    press(page, "Compare with…", "menuitem")
    assert chosen(page, "After").startswith("v2")
    assert place(back(page)) == left

    page.get_by_role("button", name="Run again").click()
    choose(titled(page, "New run"), "Experiment", "another")
    press(page, "Run")
    assert place(page)[0] == "/run"
    wait_until(lambda: not runs.unfinished())
    shows(back(page), "Filled in from v2.")
    assert chosen(page, "Experiment") == "another"
    assert place(back(page)) == left


def test_the_tabs_keep_the_experiment_and_the_chosen_runs(page, versions):
    experiment = versions[0].spec.experiment
    choose(visit(page, "/"), "Experiment", experiment)
    tab(page, "Compare")
    assert (chosen(page, "Before")[:2], chosen(page, "After")[:2]) == ("v2", "v3")
    choose(page, "Before", f"v1 · {experiment[:15]}")
    titled(tab(page, "Overview"), experiment)
    assert chosen(tab(tab(page, "Datasets"), "New run"), "Experiment") == experiment
    tab(page, "Compare")
    assert (chosen(page, "Before")[:2], chosen(page, "After")[:2]) == ("v1", "v3")
    titled(back(page), "New run")

    stored("++++", "v4", experiment=experiment)
    assert chosen(tab(tab(page, "Overview"), "Compare"), "After").startswith("v4")
    assert chosen(tab(visit(page, f"/run?run={versions[1].id}"), "Compare"), "After").startswith("v2")


def test_a_phones_menu_keeps_the_experiment_and_closes(page, versions):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, f"/run?run={versions[1].id}").get_by_test_id("stExpandSidebarButton").click()
    page.get_by_test_id("stSidebarNavLink").filter(has_text="Compare").click()
    expect(page.get_by_test_id("stSidebarNavLink").first).not_to_be_in_viewport()
    assert chosen(titled(page, "Compare"), "After").startswith("v2")
    assert all(box.bounding_box()["width"] > 340 for box in page.get_by_test_id("stSelectbox").all())


def test_a_case_or_a_try_that_does_not_exist_is_not_replaced_by_another(page):
    run = stored("+-+", experiment="three cases")
    for number in ("4", "0", "-1", "x"):
        shows(visit(page, f"/case?run={run.id}&case={number}"), "There is no such case")
    shows(visit(page, f"/case?run={run.id}&case=3&repeat=1"), "There is no such try")
    titled(press(page, "Open the case", "link"), "Case case-2")
