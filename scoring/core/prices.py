"""What tokens cost, from the list prices that genai-prices ships."""

import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from scoring.core.steps import MODEL, MODEL_SEPARATOR, Step

# How LiteLLM, Gemini and Vertex begin the name of one of Google's models.
_GOOGLE = ("gemini", "vertex_ai", "models", "projects", "publishers")
_DAY_SECONDS = 86_400


class _Tier(Struct, gc=False):
    """US dollars for a request with at least `start` input tokens: for the request itself, and for each token."""

    start: int
    request: float
    read: float
    written: float
    cached: float


def price(
    model: str,
    input_tokens: int,
    output_tokens: int,
    cached_tokens: int = 0,
    requests: int | None = 1,
    at: float | None = None,
) -> float | None:
    """Price tokens in US dollars. `model` may begin with its provider, as in openai/gpt-4o. `None` if unlisted.

    A long request pays a higher rate. The tokens of several requests are taken to be spread evenly, and those of an
    unknown number to be from short ones. Prices change, so `at` is when they were used; by default, today.
    """
    each = input_tokens / requests if requests else 0
    for tier in _tiers(model, _day(at)):
        if each >= tier.start:
            cached = min(cached_tokens, input_tokens)
            read = (input_tokens - cached) * tier.read + cached * tier.cached
            return (requests or 1) * tier.request + read + output_tokens * tier.written
    return None


def step_cost(step: Step) -> float | None:
    """Price a step's own tokens by its own model. `None` if it has no tokens, or no model with a known price.

    The tokens of a step that is no model call are a total. It may leave the model to the calls within it.
    """
    if step.input_tokens is None and step.output_tokens is None:
        return None
    model, requests = (step.model, 1) if step.kind is MODEL else _behind_total(step)
    if not model:
        return None
    read, written, cached = step.input_tokens or 0, step.output_tokens or 0, step.cached_tokens or 0
    return price(model, read, written, cached, requests, step.started_at)


def is_priced(model: str) -> bool:
    """Tell whether a model's price is known."""
    return bool(_tiers(model, _day(None)))


def price_changed(model: str, one_time: float, another: float) -> bool:
    """Tell whether a model's list price was another at these two times."""
    return _day(one_time) != _day(another) and _tiers(model, _day(one_time)) != _tiers(model, _day(another))


def load_prices() -> None:
    """Do the slow part of the first pricing, which any thread may do beforehand."""
    is_priced("gemini-2.5-flash")


def _day(at: float | None) -> int:
    """A file's times may be anything."""
    now = time.time()
    return int((at if at and 0 < at < now else now) // _DAY_SECONDS)


def _behind_total(whole: Step) -> tuple[str | None, int | None]:
    """The one model that a total is of, and the number of its requests, as far as the steps tell."""
    models, requests = {whole.model} if whole.model else set(), 0
    within = list(whole.steps)
    for step in within:
        within += step.steps
        if step.kind is MODEL and step.input_tokens is None and step.output_tokens is None:
            requests += 1
            models.update([step.model] if step.model else ())
    return models.pop() if len(models) == 1 else None, requests or None


@lru_cache(maxsize=4096)
def _tiers(model: str, day: int) -> list[_Tier]:
    """A model's rates, those of the longest requests first. Asking the library for each request is 100 times slower."""
    # A list of models would be taken for the first of them.
    if MODEL_SEPARATOR in model:
        return []
    import genai_prices

    provider, slash, name = model.partition("/")
    if not slash:
        provider, name = "", model
    elif provider in _GOOGLE:
        provider, name = "google", model.rpartition("/")[2]
    usage, noon = genai_prices.Usage(input_tokens=1), datetime.fromtimestamp((day + 0.5) * _DAY_SECONDS, UTC)
    try:
        listed = genai_prices.calc_price(usage, name, provider_id=provider or None, genai_request_timestamp=noon)
    except LookupError:
        return []
    steps_up = {tier.start + 1 for rate in vars(listed.model_price).values() for tier in getattr(rate, "tiers", ())}
    return [_measured(listed.model_price, start) for start in sorted({0, *steps_up}, reverse=True)]


def _measured(listed: Any, start: int) -> _Tier:
    """Within a tier the price is a straight line, so four requests give its rates."""
    from genai_prices import Usage

    def cost(read: int, written: int = 0, cached: int = 0) -> Decimal:
        usage = Usage(input_tokens=start + read, output_tokens=written, cache_read_tokens=cached)
        return Decimal(listed.calc_price(usage)["total_price"])

    base = cost(1)
    read = cost(2) - base
    rates = base - (start + 1) * read, read, cost(1, 1) - base, cost(2, 0, 1) - base
    return _Tier(start, *map(float, rates))
