"""The datasets, one dataset with its cases and versions, and one case to edit."""

from collections.abc import Sequence

import streamlit as st

from dashboard.pages.datasets import case_editor
from dashboard.pages.datasets.downloads import export_menu
from dashboard.pages.datasets.news import announce_saved
from dashboard.pages.datasets.sources import add_dataset
from dashboard.pages.deletion import confirm_deletion
from dashboard.pages.run.case_table import tag_id
from dashboard.views.urls import url
from dashboard.widgets import address
from dashboard.widgets.page import actor, go, refusals_shown, show
from scoring.core.datasets import Dataset
from scoring.core.errors import InputError
from scoring.core.text import counted, shorten
from scoring.services import datasets, deleting, editing
from scoring.wording import figures

_ROWS_A_PAGE = 20
_TRAIL = [("Datasets", url("datasets"))]


def page() -> None:
    """Draw the page."""
    if address.get("dataset"):
        dataset = datasets.get(address.get_number("dataset", 0, 0, 2**31 - 1))
        (_case if address.get("case") else _dataset)(dataset)
    elif address.get("add") or not (stored := datasets.listed()):
        below = "A dataset is a list of questions for your agent, with what you expect back."
        show("basics.title", "Add a dataset", below, _TRAIL if address.get("add") else ())
        _open(add_dataset())
    else:
        _listing(stored)


def _open(saved: Dataset | None, *, last_page: bool = False) -> None:
    if saved:
        page = str(-(-saved.facts.cases // _ROWS_A_PAGE)) if last_page else address.get("page")
        filters = {"search": None, "tag": None} if last_page else {}
        address.put(dataset=str(saved.id), case=None, add=None, view=None, page=page, **filters)
        st.rerun()


def _listing(stored: list[Dataset]) -> None:
    heading, actions = st.columns([3, 1], vertical_alignment="bottom")
    with heading:
        show("basics.title", "Datasets", "The cases that your agent is tested on. Every save makes a new version.")
    with actions, st.container(horizontal=True, horizontal_alignment="right"):
        st.button("Add a dataset", type="primary", icon=":material/add:", on_click=lambda: address.put(add="file"))
    newest: dict[str, Dataset] = {}
    for dataset in stored:
        if dataset.name not in newest or dataset.version > newest[dataset.name].version:
            newest[dataset.name] = dataset
    text = address.search("Search by name") if len(newest) > _ROWS_A_PAGE or address.get("search") else ""
    found = [dataset for name, dataset in newest.items() if address.has_words(name, text)]
    if not found:
        show("basics.empty", "No dataset matches", "Try other search words.", "Show all datasets", url("datasets"))
        return
    pages = address.Pages(len(found), _ROWS_A_PAGE)
    show("datasets.listing", found[pages.shown])
    pages.controls()


def _dataset(dataset: Dataset) -> None:
    versions = datasets.versions(dataset.name)
    heading, actions = st.columns([3, 2], vertical_alignment="bottom")
    with heading:
        show("basics.title", dataset.name, f"Version {dataset.version} · {figures.contents(dataset.facts)}", _TRAIL)
    with actions, st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Delete", icon=":material/delete:", key="delete_dataset"):
            confirm_deletion(deleting.of_dataset(dataset.name), "datasets")
        export_menu(dataset)
        if st.button("New run", type="primary", icon=":material/play_arrow:"):
            go("new", dataset=str(dataset.id))
    with st.container():
        if dataset.id != versions[0].id:
            _earlier_version(dataset, versions[0])
    views = {"cases": "Cases", "versions": f"Versions ({len(versions):,})"}
    if address.tabs("View", "view", views, size="large") == "cases":
        _cases(dataset)
    else:
        pages = address.Pages(len(versions), _ROWS_A_PAGE)
        show("datasets.versions", versions[pages.shown], dataset)
        pages.controls()


def _earlier_version(dataset: Dataset, latest: Dataset) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        show("datasets.earlier", latest)
        restoring = st.button("Make this the latest", icon=":material/history:")
    if restoring:
        with refusals_shown(), st.spinner("Saving…"):
            announce_saved(saved := editing.restore(actor(), dataset), latest)
            _open(saved)


def _cases(dataset: Dataset) -> None:
    tags = {tag_id(*pair): pair for pair in datasets.tags(dataset)}
    with st.container(horizontal=True):
        text = address.search("Search questions, expectations and tags")
        labels = {"": "Any tag"} | {key: shorten(": ".join(pair), 60) for key, pair in tags.items()}
        tag = address.choice("Tag", "tag", labels, label_visibility="collapsed", width=200) if tags else ""
        positions = datasets.matching(dataset, text, tags.get(tag))
        if st.button(f"Tag {counted(len(positions), 'case')}", icon=":material/sell:", disabled=not positions):
            _tag(dataset, positions)
        st.button("Add a case", icon=":material/add:", on_click=lambda: address.put(case="new"))
    if not positions:
        everything = url("datasets", dataset=dataset.id)
        show("basics.empty", "No case matches", "Try another tag or other search words.", "Show all cases", everything)
        return
    pages = address.Pages(len(positions), _ROWS_A_PAGE)
    found = zip(datasets.cases_at(dataset, positions[pages.shown]), positions[pages.shown], strict=True)
    show("datasets.cases", [(case, address.here("datasets", case=at + 1)) for case, at in found])
    pages.controls()


@st.dialog("Tag these cases")
def _tag(dataset: Dataset, positions: Sequence[int]) -> None:
    advice = "To tag fewer, search first. A tag of the same name is replaced."
    show("basics.small", f"The tag goes on {counted(len(positions), 'case')}. {advice}")
    with st.form("tag", border=False):
        tag = st.text_input("Tag name", placeholder="Such as topic")
        value = st.text_input("Tag value", placeholder="Such as billing")
        if st.form_submit_button("Save", type="primary"):
            with refusals_shown(), st.spinner("Saving…"):
                announce_saved(saved := editing.tag_cases(actor(), dataset, positions, tag, value), dataset)
                _open(saved)


def _case(dataset: Dataset) -> None:
    trail = [*_TRAIL, (dataset.label, address.here("datasets", case=None))]
    if address.get("case") == "new":
        show("basics.title", "Add a case", "Only the question is needed.", trail)
        _open(case_editor.new_case(dataset, dataset.name), last_page=True)
        return
    if (position := address.get_index("case", 1, dataset.facts.cases)) is None:
        raise InputError(f"{dataset.label} has no such case. The Datasets page lists its cases.")
    [case] = datasets.cases_at(dataset, [position])
    newest = datasets.latest(dataset.name)
    below = "Saving makes a new version. Earlier runs keep theirs."
    if newest.id != dataset.id:
        below = f"This is version {dataset.version}. What you change is applied to the latest, {newest.version}."
    show("basics.title", f"Case {shorten(case.id, 80)}", below, trail)
    _open(case_editor.stored_case(dataset, case, datasets.count_recordings(dataset, position)))
