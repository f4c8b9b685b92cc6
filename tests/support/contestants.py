"""Python functions as versions of an agent, whose passes and failures a test spells out."""

import threading
from collections import Counter

RIGHT = "the booking is confirmed"


def cases(count, **tags_by_id):
    expected = {"expected_response": RIGHT}
    return [
        {"id": f"c{n}", "inputs": {"query": f"c{n}"}, "expectations": expected, "tags": tags_by_id.get(f"c{n}", {})}
        for n in range(count)
    ]


def version(log=None, name="", usual="+", **by_id):
    """Each case has a pattern that its tries go round: + passes, - fails, ! crashes and ~ meets an outage."""
    tries, lock = Counter(), threading.Lock()

    def answer(query):
        with lock:
            pattern = by_id.get(query, usual)
            sign = pattern[tries[query] % len(pattern)]
            tries[query] += 1
            if log is not None:
                log.append((name, query))
        if sign == "!":
            raise KeyError(query)
        if sign == "~":
            raise _outage()
        return RIGHT if sign == "+" else "sorry"

    return answer


def _outage():
    from google.genai.errors import ServerError

    return ServerError(503, {"error": {"message": "The model is overloaded.", "status": "UNAVAILABLE"}})
