"""A gate's checks as the files that continuous integration shows."""

from collections.abc import Sequence
from xml.etree import ElementTree

from scoring.core.text import printable
from scoring.services.comparisons import RunComparison
from scoring.services.decisions import Check, overall
from scoring.wording import blame, figures, sentences
from scoring.wording.markdown import literal, with_code

_GROUPS_SHOWN = 5
_CHANGES_SHOWN = 10
_MARKS = {"passed": "✅", "failed": "❌", "undecided": "⚠️"}


def junit(comparison: RunComparison, checks: list[Check]) -> bytes:
    """Write the gate's checks as JUnit XML."""
    results = [check.result for check in checks]
    counts = {"tests": len(checks), "failures": results.count("failed"), "errors": results.count("undecided")}
    root = ElementTree.Element("testsuites")
    name = printable(f"{comparison.candidate_name} against {comparison.baseline_name}")
    suite = ElementTree.SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=name)
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="scoredeck", name=printable(check.name))
        message = printable(check.message)
        if check.result == "passed":
            ElementTree.SubElement(case, "system-out").text = message
        else:
            ElementTree.SubElement(case, "failure" if check.result == "failed" else "error", message=message)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def markdown(comparison: RunComparison, checks: list[Check]) -> str:
    """Write the comparison and its gate as a summary for a pull request."""
    rows = [
        ("Check", comparison.baseline_name, comparison.candidate_name, "Change", "Likely range", "Verdict"),
        *(
            (
                compared.scorer.title,
                *figures.percents(float(compared.before.mean()), float(compared.after.mean())),
                figures.points(compared.difference, signed=True),
                figures.likely_change(compared.interval),
                sentences.VERDICT_WORDS[compared.verdict],
            )
            for compared in comparison.result.by_weight
        ),
    ]
    spent = [("Cost and time", comparison.baseline_name, comparison.candidate_name, "Change"), *comparison.spending]
    sections = [
        f"### {_MARKS[overall(checks)]} {literal(comparison.headline)}",
        literal(comparison.spending_change or ""),
        _table(rows),
        _table(spent),
        literal(" ".join(comparison.spending_notes)),
        _bullets(f"Gate: {overall(checks)}", [f"{_MARKS[c.result]} {c.name}: {c.message}" for c in checks]),
        _bullets("Why cases broke", [group.told for group in comparison.break_groups[:_GROUPS_SHOWN]]),
        _bullets(
            "What changed in the agent", [blame.change_sentence(c) for c in comparison.blame.changes[:_CHANGES_SHOWN]]
        ),
        _bullets("Not covered", comparison.cautions),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Nothing, if there is only a header."""
    header, *body = (f"| {' | '.join(map(literal, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body]) if body else ""


def _bullets(heading: str, lines: list[str]) -> str:
    return "\n".join([f"**{heading}**", "", *(f"- {with_code(line)}" for line in lines)]) if lines else ""
