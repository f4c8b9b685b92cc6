"""The ways to add a dataset: a file, MLflow's datasets and traces, and typing."""

import streamlit as st
from cachetools.func import ttl_cache

from dashboard.pages.datasets import case_editor
from dashboard.pages.datasets.uploads import name_and_store, upload_dataset
from dashboard.widgets import address
from dashboard.widgets.numbers import NumberFields
from dashboard.widgets.page import panel, refusals_shown, show
from scoring.core.datasets import Dataset
from scoring.services import datasets, sources
from scoring.wording.figures import distinct

_WAYS = {"file": "Upload a file", "typed": "Type a first case", "mlflow": "MLflow dataset", "traces": "MLflow traces"}
_mlflow_datasets = ttl_cache(1, ttl=10)(sources.mlflow_datasets)
_mlflow_experiments = ttl_cache(1, ttl=10)(sources.mlflow_experiments)


def add_dataset() -> Dataset | None:
    """Draw the chosen way to add a dataset. Returns the dataset, once it is stored."""
    way = address.tabs("Where the cases come from", "add", _WAYS, size="large")
    if way == "typed":
        return _typed()
    with panel("source"), refusals_shown():
        return {"file": upload_dataset, "mlflow": _from_mlflow_dataset, "traces": _from_traces}[way]()
    return None


def _typed() -> Dataset | None:
    name = st.text_input("Dataset name", "My cases", key="typed_name", width=420, persist_state="session").strip()
    with st.container():
        if datasets.versions(name):
            show("basics.notice", "plain", "A dataset has this name already.", "The case will be added to it.")
    return case_editor.new_case(None, name)


def _from_mlflow_dataset() -> Dataset | None:
    with st.spinner("Asking MLflow…"):
        names = dict(_mlflow_datasets())
    if not names:
        show("basics.empty", "MLflow has no evaluation datasets", "Create one in MLflow, or upload a file instead.")
        return None
    chosen = st.selectbox("Evaluation dataset", list(names), format_func=distinct(names).__getitem__)
    return name_and_store(sources.from_mlflow_dataset(chosen, names[chosen]), chosen)


def _from_traces() -> Dataset | None:
    with st.spinner("Asking MLflow…"):
        names = _mlflow_experiments()
    if not names:
        show("basics.empty", "MLflow has no experiments", "Send your agent's traces to it, or upload a file instead.")
        return None
    show("basics.small", "Each trace becomes a case with its recorded answer, and each session a conversation.")
    with st.container(horizontal=True):
        experiment = st.selectbox("Experiment", names)
        wanted = st.text_input("Filter, if any", placeholder="tags.version = 'v2' AND trace.status = 'OK'")
        numbers = NumberFields()
        limit = numbers.ask("Only the newest", None, 1, step=100, placeholder="All", width=170)
    return None if numbers.problem else name_and_store(sources.from_traces(experiment, wanted, limit), experiment)
