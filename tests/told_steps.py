"""Outcomes whose steps are written out by hand, as rows that a run can be made from."""

from scoring.core.cases import Case, ToolCall, Turn
from scoring.core.outcomes import Outcome, Row
from scoring.core.steps import AGENT, CODE, MODEL, RETRIEVAL, TOOL, AgentFailure, Step
from scoring.formats.rows import to_record

START = 1_790_000_000.0
PRO, LITE = "gemini-2.5-pro", "gemini-2.5-flash-lite"
TRACEBACK = """Traceback (most recent call last):
  File "/agents/shop/tools.py", line 12, in refund
    raise ValueError(f"No order {order}")
ValueError: No order A1"""


def model(name=LITE, tokens=1000, said=None, **more):
    return Step(MODEL, output=said, model=name, input_tokens=tokens, output_tokens=50, seconds=0.5, **more)


def tool(name, result=None, steps=(), *, fields=None, **args):
    return Step(TOOL, name, args, result, list(steps), 0.2, **fields or {})


def agent(name, *steps, said=None, **more):
    return Step(AGENT, name, None, said, list(steps), **more)


def timed(step, at=START, author=""):
    """Gives each step its author, and a start at the end of the one before."""
    step.started_at, step.author = at, author
    for inner in step.steps:
        timed(inner, step.started_at if step.side_by_side else at, step.name if step.kind is AGENT else author)
        at = max(at, inner.started_at + inner.seconds)
    step.seconds = at - step.started_at if step.steps else step.seconds or 0.1
    return step


def attempt(case_id, expected, *turns, error=None, source="plugin", questions=("Refund order 7",), setup=None, **root):
    calls = None if expected is None else [ToolCall(name, args) for name, args in expected]
    case = Case(case_id, [Turn(question, "Order 7 is refunded.", calls) for question in questions], setup=setup)
    return Row(case, Outcome(timed(Step(steps=list(turns), error=error, source=source, **root))))


def records(*rows):
    return [to_record(row) for row in rows]


REFUND = [("find_order", {"order": 7}), ("refund", {"order": 7, "amount": 30}), ("send_receipt", {})]


def crashed(case_id="crashed", **more):
    raised = {
        "error": AgentFailure("crash", "ValueError: No order A1"),
        "raised_at": "tools.py, line 12",
        "traceback": TRACEBACK,
    }
    found = tool("find_order", {"days": 4, "total": 30}, order=7, fields={"state_change": {"last_order": 7}})
    billing = agent("billing", model(), tool("refund", order="A1", amount=30, fields=raised), handed_over=True)
    error = AgentFailure("crash", "ValueError: No order A1 (tools.py, line 12)")
    return attempt(case_id, REFUND, agent("shop", model(PRO), found, model(PRO), billing), error=error, **more)


def nested():
    cleaner = agent("cleaner", model("our-own-model"), tool("delete_account", "gone", user="u7"), model(said="Done."))
    search = Step(RETRIEVAL, "google_search", ["refund policy"], "Refunds are given for 30 days.")
    both = agent(
        "research",
        agent("policy", model(retries=2), search),
        agent("sums", model(), Step(CODE, "", "print(10 * 3)", "30")),
        side_by_side=True,
    )
    steps = model(PRO, 9000, cached_tokens=4000), tool("cleaner", "Done.", [cleaner], request="Tidy up"), both
    turn = agent("shop", *steps, model(PRO, said="Order 7 is refunded."), said="Order 7 is refunded.")
    return attempt("nested", [("cleaner", {"request": "Tidy up"})], turn)


def reversed_calls():
    steps = tool("refund", "ok", order=7, amount=30), tool("find_order", {"days": 4}, order=7)
    return attempt("reversed", REFUND, agent("shop", model(), *steps, said="Done."), source="events")


def waiting(**more):
    pay = tool("refund", order=7, amount=30, fields={"approval": "waiting"})
    return attempt("waiting", REFUND[1:2], agent("shop", model(), pay), **more)


def long_case(steps=500, wrong_at=150):
    """A loop of model calls and look-ups with results of 2,000 characters, in which one argument is wrong."""
    looks = range((steps - 2) // 2)
    calls = [
        tool("look_up", {"text": "lorem ipsum " * 170}, page=-1 if page == wrong_at else page, query="refund policy")
        for page in looks
    ]
    loop = agent("reader", *(step for call in calls for step in (model(said="Reading on."), call)))
    expected = [("look_up", {"page": page, "query": "refund policy"}) for page in looks]
    return attempt("long", expected, agent("shop", loop, said="Done."))
