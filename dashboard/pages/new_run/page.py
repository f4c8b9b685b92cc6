"""Setting up a run: the cases, where the answers come from, the checks, and a name."""

from typing import Any

import streamlit as st
from msgspec import structs

from dashboard import hosting
from dashboard.pages.datasets.uploads import upload_dataset, upload_is_waiting
from dashboard.pages.new_run import scorer_form
from dashboard.pages.new_run.experiments import in_mlflow
from dashboard.widgets import address
from dashboard.widgets.numbers import NumberFields, within
from dashboard.widgets.page import Once, actor, folded, go, held, panel, refusals_shown, show
from scoring.core.datasets import Dataset
from scoring.core.identity import digest
from scoring.core.runs import Run
from scoring.core.spec import DEFAULT_EXPERIMENT, DEMO_PREFIX, RunSpec, ScorerSpec
from scoring.core.text import LONGEST_NAME
from scoring.services import agents, datasets, planning, rules, running, runs
from scoring.services.planning import Preflight
from scoring.services.scorers import BUILT_IN, Scorer
from scoring.wording import figures
from scoring.wording.markdown import literal

_RECORDED = "recorded"
_FIRST_CHOICE = ("ToolTrajectory", "ResponseMatch")


def page() -> None:
    """Draw the page."""
    again = runs.get(address.get("again")) if address.get("again") else None
    below = f"Filled in from {again.spec.version}." if again else "Score one version of your agent."
    show("basics.title", "New run", below)
    earlier = [again] if again else runs.listed(address.get("experiment") or None)
    form, side = st.columns([5, 3], gap="medium")
    with form:
        dataset = _dataset(earlier[0] if earlier and (again or address.get("experiment")) else None, again)
        if not dataset:
            return
        # Otherwise Run would score the dataset in the list, and not the file on the screen.
        if upload_is_waiting():
            show("basics.small", f"Use this file to go on, or remove it to run “{dataset.label}”.")
            return
        # The last run on these cases, so that the new one can be compared with it.
        last = again or next((r for r in earlier if r.dataset.same_as(dataset)), None)
        key = f"{again.id if again else ''}_{dataset.id}"
        like = held("form_start", _starting_point(dataset, last), while_shown=f"new_name{key}")
        once = held("form_once", Once(), while_shown=f"new_name{key}")
    # Before the checks, which start from its pass marks.
    with side, (start := panel("start")):
        show("basics.heading", "4. Name it and run")
        experiment = _experiment(dataset, last, key)
    with form:
        numbers = NumberFields()
        settings = _answers(dataset, like, numbers, key)
        # Its field is drawn later, and the checks' estimates of time depend on it.
        settings["concurrency"] = within(st.session_state.get(f"judges{key}", like.concurrency), 1, None)
        marks = rules.rules_of(experiment).pass_marks
        scorers, checks, complete = _checks(dataset, like.scorers, marks, settings, key)
    with start:
        suggested = planning.suggested_version(experiment, settings["agent"])
        version = st.text_input("Version name", placeholder=suggested, max_chars=LONGEST_NAME)
        paid = bool(settings["agent"]) or any(scorer.uses_judge for scorer in scorers)
        settings |= _limits(like, numbers, key, paid=paid)
        if played := planning.agent_preflight(dataset, RunSpec(experiment, "", dataset.id, [], **settings), checks):
            show("basics.notice", "plain", "The agent:", played.forecast)
        lacking = numbers.problem or _lacking(bool(settings["agent"] or dataset.facts.recordings), checks, complete)
        pressed = st.button(
            "Run", type="primary", icon=":material/play_arrow:", width="stretch", disabled=bool(lacking)
        )
        # The click may arrive together with the change that turns the button off.
        if pressed and not lacking:
            with refusals_shown():
                spec = planning.plan(dataset, scorers, experiment, version.strip() or suggested, **settings)
                go("run", run=once.do(lambda: _started(spec)))
        if lacking:
            show("basics.small", lacking)


def _started(spec: RunSpec) -> str:
    lease = running.start(actor(), spec)
    running.detach(lease)
    return lease.run.id


def _lacking(answered: bool, checks: list[Preflight], complete: bool) -> str:
    if not answered:
        return "These cases have no recorded answers, so they need an agent."
    if not complete:
        return "One of the checks needs its settings filled in first."
    if not checks:
        return "Tick at least one check."
    if (scoring := [check for check in checks if check.cases]) and all(c.credentials_problem for c in scoring):
        return (
            "Nothing could be scored, as the credentials are missing. Tick a check that needs none, or have them set."
        )
    return ""


def _starting_point(dataset: Dataset, last: Run | None) -> RunSpec:
    if not last:
        return RunSpec("", "", dataset.id, [])
    # Answers that were added since the last run are there to be scored.
    answered_since = dataset.facts.recordings and not last.dataset.facts.recordings
    return structs.replace(last.spec, agent=None, repeats=1) if answered_since else last.spec


def _dataset(usual: Run | None, again: Run | None) -> Dataset | None:
    with panel("cases"):
        show("basics.heading", "1. Cases")
        stored = {str(dataset.id): dataset for dataset in datasets.listed()}
        chosen = None
        if stored:
            default = next(iter(stored))
            if usual:
                default = str(datasets.latest(usual.dataset.name).id)
            default = address.first_default("dataset", default)
            labels = {number: dataset.label for number, dataset in stored.items()}
            chosen = stored[address.choice("Dataset", "dataset", labels, default, label_visibility="collapsed")]
            show("basics.small", f"{figures.contents(chosen.facts)}.")
            _other_version(chosen, again)
        if (uploading := folded("Upload a file instead", "upload") if stored else st.container()) is not None:
            with uploading:
                if added := upload_dataset():
                    address.put(dataset=str(added.id))
                    st.rerun()
        return chosen


def _other_version(chosen: Dataset, again: Run | None) -> None:
    other = datasets.latest(chosen.name)
    if other.id != chosen.id:
        words = "These cases have been changed since this version."
    elif again and again.dataset.name == chosen.name and again.dataset.id != chosen.id:
        words, other = f"The cases have been changed since {again.spec.version}. These are the latest.", again.dataset
    else:
        return
    action = f"Use version {other.version} instead"
    show("datasets.other_version", words, action, address.here("new", dataset=other.id))


def _answers(dataset: Dataset, like: RunSpec, numbers: NumberFields, key: str) -> dict[str, Any]:
    offered = {_RECORDED: "Recorded answers, from the dataset"} if dataset.facts.recordings else {}
    offered |= {agent: f"Run the agent {label}" for agent, label in agents.agent_labels(hosting.current.agents).items()}
    with panel("answers"):
        show("basics.heading", "2. Answers")
        if not offered:
            advice = "Add a column of answers to it, or start Scoredeck with `scoredeck serve --agents FOLDER`."
            show("basics.notice", "warn", "This dataset has no recorded answers, and no agent is set up.", advice)
            return {"agent": None}
        if like.agent and like.agent not in offered:
            show("basics.small", "The earlier run's agent is not among those that this dashboard was started with.")
        choices = list(offered)
        # An agent's tools act on the world, so one among several is never picked for the user.
        first = 0 if _RECORDED in offered or len(offered) == 1 else None
        start = choices.index(like.agent) if like.agent in offered else first
        with st.container(horizontal=True, vertical_alignment="bottom"):
            agent = st.selectbox(
                "Where they come from",
                choices,
                start,
                lambda c: offered[c],
                key=f"agent{key}",
                placeholder="Choose an agent",
            )
            if agent in (None, _RECORDED):
                return {"agent": None}
            reason = "Trying each case several times shows which ones pass only sometimes."
            repeats = numbers.ask(
                "Tries per case", like.repeats, 1, planning.MOST_REPEATS, key=f"repeats{key}", help=reason, width=150
            )
        return {"agent": agent, "repeats": repeats}


def _checks(
    dataset: Dataset, like: list[ScorerSpec], marks: dict[str, float], settings: dict[str, Any], key: str
) -> tuple[list[Scorer], list[Preflight], bool]:
    """The chosen scorers, their pre-flights, and whether all of them are filled in."""
    kinds = scorer_form.offered()
    earlier = like if address.get("again") else datasets.suggested_scorers(dataset) or like
    # Widgets keep their values under their keys, so a config that is uploaded later needs new ones.
    key = f"{key}_{digest(earlier):x}"
    usual = [kind for kind in _FIRST_CHOICE if dataset.facts.cases_with(BUILT_IN[kind].needs)]
    rows: list[tuple[str, ScorerSpec | None]] = []
    for kind in kinds:
        rows += [(kind, spec) for spec in earlier if spec.kind == kind] or [(kind, None)]
    chosen, complete = [], True
    with panel("checks"):
        show("basics.heading", "3. Checks")
        if lost := [spec.name for spec in like if spec.kind not in kinds]:
            show("basics.small", f"Not offered by this dashboard: {', '.join(lost)}. Name it with `serve --scorer`.")
        for kind, spec in rows:
            row = f"{key}_{kind}_{spec.name if spec else ''}"
            name = scorer_form.name_of(kind, spec)
            label = f"**{literal(kinds[kind])}**" + (f" :gray[{literal(name)}]" if name != kinds[kind] else "")
            ticked = bool(spec) if earlier else kind in usual
            if st.checkbox(label, ticked, key=f"use{row}", help=scorer_form.about(kind)):
                filled = _settings_and_preflight(
                    dataset, kind, scorer_form.start_values(kind, spec, marks), settings, row
                )
                chosen += [filled] if filled else []
                complete &= filled is not None
    return [scorer for scorer, _ in chosen], [check for _, check in chosen], complete


def _settings_and_preflight(
    dataset: Dataset, kind: str, values: dict[str, Any], settings: dict[str, Any], key: str
) -> tuple[Scorer, Preflight] | None:
    with st.container(key=f"indented_{digest(key):x}", gap="xsmall"):
        line = st.container()
        lacking = bool(scorer_form.unfilled(kind, values))
        if (options := folded("Pass mark and settings", f"options{key}", expanded=lacking, type="compact")) is not None:
            with options:
                values = scorer_form.option_form(kind, values, key)
        with line:
            if not (scorer := scorer_form.built(kind, values)):
                return None
            live, repeats = bool(settings["agent"]), settings.get("repeats", 1)
            check = planning.preflight(dataset, scorer, live=live, repeats=repeats, concurrency=settings["concurrency"])
            show("rates.preflight", check)
            return scorer, check


def _experiment(dataset: Dataset, last: Run | None, key: str) -> str:
    used = runs.experiments()
    asked = address.get("experiment") or (last.spec.experiment if last else "")
    # New cases do not join an experiment unasked: its overview and its shared links follow its latest run.
    fits = asked and asked.startswith(DEMO_PREFIX) == dataset.name.startswith(DEMO_PREFIX)
    default = asked if fits else DEFAULT_EXPERIMENT
    names = list(dict.fromkeys([default, *used, *in_mlflow.names()]))
    advice = "An MLflow experiment keeps the versions of one agent together. Type a new name to create one."
    # By this key, pages.js keeps a name that is typed and not confirmed.
    typed = st.selectbox("Experiment", names, accept_new_options=True, key=f"new_name{key}", help=advice)
    experiment = (typed or "").strip() or default
    address.note_subject("experiment", experiment)
    if problem := in_mlflow.problem:
        show(
            "basics.notice", "warn", "MLflow is not answering.", f"The run is saved here and published later. {problem}"
        )
    return experiment


def _limits(like: RunSpec, numbers: NumberFields, key: str, *, paid: bool) -> dict[str, Any]:
    values = {name: getattr(like, name) for name in planning.SETTINGS if name not in ("repeats", "budget")}
    if paid:
        advice = "The run pauses before the agent and the judges cost more. A model of unknown price does not count."
        values["budget"] = numbers.ask(
            "Budget, in dollars",
            like.budget,
            0.0001,
            key=f"budget{key}",
            help=advice,
            placeholder="No limit",
            step=1.0,
            format="%g",
        )
    most = planning.MOST_IN_FLIGHT
    if (more := folded("More settings", f"more{key}", type="compact")) is None:
        return values
    with more:
        values["use_cache"] = st.checkbox("Reuse the judges' earlier replies", like.use_cache, f"cache{key}")
        values["publish"] = st.checkbox("Publish to MLflow", like.publish, f"publish{key}")
        values["concurrency"] = numbers.ask(
            "Judge requests at once, at most", like.concurrency, 1, most, key=f"judges{key}"
        )
        values["agent_concurrency"] = numbers.ask(
            "Agent cases at once", like.agent_concurrency, 1, most, key=f"cases{key}"
        )
        values["timeout"] = numbers.ask(
            "Seconds allowed for each case", float(like.timeout), 0.001, key=f"timeout{key}", step=30.0, format="%g"
        )
    return values
