"""Small datasets and runs, and a whole store as plain values."""

from sqlalchemy import select

from scoring.core.actors import COMMAND_LINE
from scoring.core.cases import Case, Turn
from scoring.core.outcomes import Reply, Row, outcome_of
from scoring.runner import execution
from scoring.scorers.text.response_match import ResponseMatch
from scoring.services import planning, running
from scoring.store import database, saving, schema


def row(question, answer="yes", expected="yes", id="", place="", **case):
    outcome = None if answer is None else outcome_of([Reply(answer)])
    return Row(Case(id, [Turn(question, expected)], **case), outcome, place)


def numbered(count):
    return [row(f"question {number}", "no" if number % 4 == 0 else "yes") for number in range(count)]


def begun(rows=None, experiment="Trips", name="cases", **settings):
    dataset = saving.add(name, rows or numbered(8))
    return running.start(COMMAND_LINE, planning.plan(dataset, [ResponseMatch()], experiment, publish=False, **settings))


def finished(rows=None, **settings):
    return execution.execute(begun(rows, **settings))


def every_row(url=None):
    """Every row of every table, less the record of acts and the marks of the process that last worked on a run."""
    found = {}
    with database.engine(url).connect() as connection:
        for table in schema.metadata.sorted_tables:
            marks = ("owner", "process", "heartbeat") if table is schema.runs else ()
            kept = [column for column in table.columns if column.name not in marks]
            found[table.name] = sorted(map(tuple, connection.execute(select(*kept))))
    del found["acts"]
    return found


def row_counts():
    return {name: len(rows) for name, rows in every_row().items() if rows}
