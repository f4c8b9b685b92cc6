"""One HTML file for a run, a comparison or an experiment. It loads nothing and runs no script."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

import vl_convert
from markupsafe import Markup
from msgspec import structs

from dashboard.views import charts
from dashboard.views.blocks import block
from dashboard.views.spending_trends import about_trends, trend_cards
from scoring.core.rules import EVERY_SCORER
from scoring.core.runs import Run
from scoring.core.shares import Subject
from scoring.core.spec import ScorerSpec
from scoring.core.text import counted
from scoring.services import case_views, history, rules, sharing
from scoring.services.best_versions import best_version
from scoring.services.case_pairs import case_pair
from scoring.services.comparisons import RunComparison, ScorerComparison
from scoring.services.decisions import Decision
from scoring.services.results import RunResults
from scoring.wording import blame, figures, sentences, spending
from scoring.wording.rules import listed

_MOST_CASES = 40
_MOST_GROUPS = 10
_MOST_SLICES = 20
# Everything but the cases is bounded by the counts above, and stays far below the rest of 5 MB.
_BYTES_FOR_CASES = 3_000_000
# Narrow enough that its text is still readable on a phone.
_CHART_WIDTH = 350


def render(subject: Subject, included: Sequence[Run]) -> str:
    """Write the report on a subject, from the runs that `sharing.runs_in` lists."""
    run, marks = included[0], dict(subject.thresholds)
    title, below = run.spec.version, f"{run.spec.experiment} · {_about(run)}"
    decision = sharing.decision_in(subject, included)
    if subject.experiment is not None:
        title, below = subject.experiment, f"Latest version: {run.spec.version} · {_about(run)}"
        sections = _experiment(decision, included, subject.with_cases)
    elif subject.baseline:
        title, sections = decision.subject, _decided(decision, subject.with_cases)
    else:
        results = RunResults(run, marks)
        standing = sentences.standing(run.spec.version, results.scorers, results.summary)
        # The baseline is not what is shared, so the grounds that would tell of it are left out.
        lead = block("decisions.bare", decision, standing) if decision.comparison else block("decisions.card", decision)
        sections = [lead, *_run(results, subject.with_cases)]
    if tried := sharing.tried_marks(subject, included):
        sections.insert(0, block("basics.notice", "warn", "What if.", f"This report uses other pass marks. {tried}"))
    return str(block("documents.report", title, below, subject.note, sections, time.time())).lstrip()


def warm_up() -> None:
    """Draw a first chart, which starts a JavaScript engine and takes longer than a whole report."""
    _chart(charts.histogram([(0, 1, 1, 1)], 0.5), "")


def _about(run: Run) -> str:
    return f"{counted(run.dataset.facts.cases, 'case')} · {figures.moment(run.created_at)}"


def _decided(decision: Decision, with_cases: bool) -> list[Markup]:
    card = block("decisions.card", decision)
    if not decision.comparison:
        return [card, *_run(RunResults(decision.run), with_cases)]
    cases = with_cases and decision.was_tried_again and block("decisions.changed_cases", decision)
    tried = _section("Really broken, or flaky?", decision.about_changed_cases, cases or [])
    return [card, tried, *_comparison(decision.comparison, with_cases)]


def _experiment(decision: Decision, included: Sequence[Run], with_cases: bool) -> list[Markup]:
    lead, *rest = _decided(decision, with_cases)
    trends = history.trends(included)[:_MOST_GROUPS]
    cards = [
        block("rates.trend_heading", trend)
        + _chart(charts.trend(trend), f"{trend.scorer.title}: pass rate by version. The table below has the figures.")
        + block("rates.trend_setups", trend)
        for trend in trends
    ]
    spent = spending.run_cells([run.agent_usage for run in included])
    table = block("rates.runs", included, [trend.scorer for trend in trends], spent, linked=False)
    over_time = _section(
        "Over time", "Bars show each pass rate's likely range.", block("documents.cards", cards), table
    )
    points = history.usage_trend(included)
    cards = [
        block("spending.trend_heading", card.tile, card.version) + _chart(card.chart, card.description)
        for card in trend_cards(points)
    ]
    usage = _section("Cost and time by version", about_trends(points), cards and block("documents.cards", cards))
    return [lead, block("rankings.best_version", best_version(included)), over_time, usage, *rest]


def _run(results: RunResults, with_cases: bool) -> list[Markup]:
    run, scores, summary, groups = results.run, results.scores, results.summary, results.failure_groups
    spread = [
        block("rates.scorer_name", scorer)
        + _chart(charts.histogram(results.histogram(scorer), scorer.threshold), f"{scorer.title}: its scores")
        for scorer in scores.scorers[:_MOST_GROUPS]
        if scores.results[scorer.name].graded()
    ]
    usage = results.agent_usage
    spent = block("spending.tiles", spending.tiles(usage), spending.gaps(usage, run.spec))
    facts = spending.facts(usage)
    failed = groups and block("rates.groups", groups[:_MOST_GROUPS], sentences.failure)
    return [
        block("rates.tiles", scores.scorers, summary) + spent,
        _section("What failed", _shown(len(groups), _MOST_GROUPS, "cause"), failed),
        _parts(results),
        _section("Scores", "The dashed line is the pass mark.", spread and block("documents.cards", spread)),
        _section("Cost and time", "", facts and block("basics.facts", None, facts, "Cost and time")),
        _slices(results) if with_cases else Markup(),
        _failed_cases(results) if with_cases else _without_cases(),
        _rules(run, scores.scorers),
        _section("What the words mean", "", block("documents.glossary", scores.scorers, compared=False)),
    ]


def _comparison(comparison: RunComparison, with_cases: bool) -> list[Markup]:
    result = comparison.result
    if not result.scorers:
        return []
    chart = _chart(charts.differences(result), "The change in each pass rate. The table below has the figures.")
    return [
        _blame(comparison),
        _section(
            "How much changed",
            "Each bar is the likely range of the change.",
            block("documents.cards", [chart]),
            block("comparisons.differences", comparison),
        ),
        _section("Cost and time", "", comparison.spending and block("spending.side_by_side", comparison)),
        _slice_changes(comparison, result.by_weight[0]) if with_cases else Markup(),
        _changed_cases(comparison) if with_cases else _without_cases(),
        _rules(comparison.candidate, [compared.scorer for compared in result.scorers]),
        _section("What the words mean", "", block("documents.glossary", [s.scorer for s in result.scorers], True)),
    ]


def _rules(run: Run, used: Sequence[ScorerSpec]) -> Markup:
    """The pass marks that the report's figures are at, and the limits of the run's experiment on those checks."""
    saved, marks = rules.rules_of(run.spec.experiment), {scorer.name: scorer.threshold for scorer in used}
    minimum, drop = (
        {name: limit for name, limit in limits.items() if name in marks or name == EVERY_SCORER}
        for limits in (saved.min_pass_rate, saved.max_drop)
    )
    in_force = structs.replace(saved, pass_marks=marks, min_pass_rate=minimum, max_drop=drop)
    return _section("Pass marks and limits", "", block("rules.listed", listed(in_force, used)))


def _blame(comparison: RunComparison) -> Markup:
    """A report says what changed, but never holds the agent's instructions."""
    groups, changes, commits = comparison.break_groups, comparison.blame.changes, comparison.commits
    causes = groups and block("blame.causes", groups[:_MOST_GROUPS], bool(changes), with_text=False)
    changed = block("blame.changes", changes[:_MOST_GROUPS], commits, with_text=False) if changes or commits else []
    return _section("Why cases broke", _shown(len(groups), _MOST_GROUPS, "cause"), causes) + _section(
        "What changed in the agent", _shown(len(changes), _MOST_GROUPS, "change"), changed
    )


def _parts(results: RunResults) -> Markup:
    if not (found := results.parts).parts:
        return Markup()
    shown = f"{blame.about_parts(found.source)} {_shown(len(found.parts), _MOST_SLICES, 'part')}"
    routes = _section("Routes that the cases took", blame.about_routes(found.sampled), block("blame.routes", found))
    return routes + _section("Each agent and tool", shown, block("blame.parts", found.parts[:_MOST_SLICES]))


def _slices(results: RunResults) -> Markup:
    scorer = results.scorers[0]
    weakest = sorted(results.slices(scorer), key=lambda found: found.pass_rate)
    below = f"{scorer.title}, weakest first. {_shown(len(weakest), _MOST_SLICES, 'slice')} {sentences.EXPLORATORY}"
    return _section("By tag", below, weakest and block("rates.slices", weakest[:_MOST_SLICES]))


def _slice_changes(comparison: RunComparison, compared: ScorerComparison) -> Markup:
    moved = [change for change in comparison.slice_changes(compared) if change.before != change.after]
    below = f"{compared.scorer.title}. {sentences.moved_most(moved)} {sentences.EXPLORATORY}"
    return _section("By tag", below, moved and block("comparisons.slice_changes", comparison, moved[:5]))


def _failed_cases(results: RunResults) -> Markup:
    scores, groups = results.scores, results.failure_groups

    def cards() -> Iterator[Markup]:
        # One from each group in turn, so that every kind of failure has an example.
        in_turn = chain.from_iterable(zip_longest(*(group.positions[:_MOST_CASES].tolist() for group in groups)))
        for position in dict.fromkeys(position for position in in_turn if position is not None):
            attempt = case_views.most_telling(list(results.attempts([position])), scores.scorers)
            view = case_views.attempt_view(attempt, scores.scorers, case_views.IN_BRIEF, marked=False)
            body = block("cases.conversation", view, framed=False) + block("cases.reasons", view, framed=False)
            yield block("cases.folded", attempt.case, "failed", None, body)

    failed = len({position for group in groups for position in group.positions.tolist()})
    return _cases("Cases that failed", cards(), failed, "failed case", len(scores.cases))


def _changed_cases(comparison: RunComparison) -> Markup:
    changed: dict[int, tuple[ScorerComparison, int]] = {}
    # What the verdict rests on comes first.
    for improved in (True, False) if comparison.result.verdict == "better" else (False, True):
        for compared in comparison.result.by_weight:
            for index in compared.changed(improved=improved).tolist():
                changed.setdefault(int(compared.candidate_positions[index]), (compared, index))

    def cards() -> Iterator[Markup]:
        for compared, index in changed.values():
            pair = case_pair(comparison, compared, index)
            state, words = ("passed", "Fixed") if compared.differences[index] > 0 else ("failed", "Broken")
            body = block("basics.small", compared.scorer.title) + block("cases.pair", pair)
            yield block("cases.folded", pair.sides[0].view.attempt.case, state, words, body)

    return _cases("Cases that changed", cards(), len(changed), "changed case", len(comparison.after.cases))


def _cases(heading: str, cards: Iterable[Markup], count: int, noun: str, total: int) -> Markup:
    kept: list[Markup] = []
    room = _BYTES_FOR_CASES
    for _, card in zip(range(_MOST_CASES), cards, strict=False):
        if (size := len(card.encode())) <= room:
            kept.append(card)
            room -= size
    below = f"Showing {len(kept)} of the {counted(count, noun)}. Left out: {total - len(kept):,} of all {total:,}."
    if len(kept) == count:
        below = f"{counted(count, noun)}, of {total:,} in all."
    return block("basics.heading", heading, below) + Markup().join(kept) if count else Markup()


def _without_cases() -> Markup:
    return block("basics.small", "The author left the cases' text out of this report.")


def _shown(count: int, most: int, noun: str) -> str:
    return f"Showing {most} of {counted(count, noun)}." if count > most else ""


def _section(heading: str, below: str, *bodies: Markup | Sequence[object]) -> Markup:
    """Nothing, not even the heading, if there is no body."""
    present = [body for body in bodies if isinstance(body, Markup) and body]
    return block("basics.heading", heading, below) + Markup().join(present) if present else Markup()


def _chart(spec: charts.Spec, label: str) -> Markup:
    sized = spec | {"width": _CHART_WIDTH, "autosize": {"type": "fit", "contains": "padding"}}
    # Vega escapes the text that it draws.
    return block("documents.chart", Markup(vl_convert.vegalite_to_svg(sized, allowed_base_urls=[])), label)
