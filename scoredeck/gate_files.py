"""A decision as the files that continuous integration shows."""

from collections.abc import Sequence
from xml.etree import ElementTree

from scoring.core.text import printable, shorten
from scoring.services.comparisons import RunComparison
from scoring.services.decisions import Decision
from scoring.wording import blame, figures, sentences, settling
from scoring.wording.markdown import literal, with_code

_GROUPS_SHOWN = 5
_CHANGES_SHOWN = 10
_MARKS = {"passed": "✅", "failed": "❌", "undecided": "⚠️"}


def junit(decision: Decision) -> bytes:
    """Write a decision's checks as JUnit XML."""
    results = [check.result for check in decision.checks]
    counts = {"tests": len(results), "failures": results.count("failed"), "errors": results.count("undecided")}
    root = ElementTree.Element("testsuites", name=printable(decision.headline))
    name = printable(decision.subject)
    suite = ElementTree.SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=name)
    ElementTree.SubElement(
        ElementTree.SubElement(suite, "properties"), "property", name="decision", value=decision.choice
    )
    behind = [decision.headline, *(group.told for group in decision.causes[:_GROUPS_SHOWN]), *decision.outlook]
    for check in decision.checks:
        case = ElementTree.SubElement(suite, "testcase", classname="scoredeck", name=printable(check.name))
        message = printable(check.message)
        if check.result == "passed":
            ElementTree.SubElement(case, "system-out").text = message
        else:
            problem = ElementTree.SubElement(case, "failure" if check.result == "failed" else "error", message=message)
            problem.text = printable("\n".join(behind))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def markdown(decision: Decision) -> str:
    """Write a decision as a summary for a pull request."""
    checks = [f"{_MARKS[check.result]} {check.name}: {check.message}" for check in decision.checks]
    sections = [
        f"### {_MARKS[decision.gate]} {decision.word}: {with_code(decision.fact)}",
        literal(decision.subject),
        _bullets("Why cases broke", [group.told for group in decision.causes[:_GROUPS_SHOWN]]),
        *(_compared(decision, decision.comparison) if decision.comparison else ()),
        _bullets(f"Gate: {decision.gate}", checks),
        _bullets(decision.outlook_heading, decision.outlook),
        _bullets("Notes", decision.cautions),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _compared(decision: Decision, comparison: RunComparison) -> list[str]:
    names = comparison.baseline_name, comparison.candidate_name
    cases = (
        (shorten(case.name, 80), case.words, settling.passes(*case.before), settling.passes(*case.after))
        for case in decision.changed_cases[:_CHANGES_SHOWN]
    )
    rates = (
        (
            compared.scorer.title,
            *figures.percents(float(compared.before.mean()), float(compared.after.mean())),
            figures.points(compared.difference, signed=True),
            figures.likely_change(compared.interval),
            sentences.verdict_words(compared),
        )
        for compared in comparison.result.by_weight
    )
    changes = [blame.change_line(change) for change in comparison.blame.changes[:_CHANGES_SHOWN]]
    return [
        _table([("Case", "Finding", *(f"{name} passed" for name in names)), *cases]),
        literal(decision.effort),
        _table([("Check", *names, "Change", "Likely range", "On cases like these"), *rates]),
        _bullets("What changed in the agent", changes),
        literal(comparison.spending_change or ""),
        _table([("Cost and time", *names, "Change"), *comparison.spending]),
        literal(" ".join(comparison.spending_notes)),
    ]


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Nothing, if there is only a header."""
    header, *body = (f"| {' | '.join(map(literal, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body]) if body else ""


def _bullets(heading: str, lines: list[str]) -> str:
    return "\n".join([f"**{heading}**", "", *(f"- {with_code(line)}" for line in lines)]) if lines else ""
