"""What tokens cost, from the list prices that genai-prices ships."""

from contextlib import suppress

from scoring.core.steps import Step

# How LiteLLM, Gemini and Vertex begin the name of one of Google's models.
_GOOGLE = ("gemini", "vertex_ai", "models", "projects", "publishers")


def price(model: str, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float | None:
    """Price one request in US dollars. `model` may begin with its provider, as in openai/gpt-4o. `None` if unlisted."""
    import genai_prices

    provider, slash, name = model.partition("/")
    if not slash:
        provider, name = "", model
    elif provider in _GOOGLE:
        provider, name = "google", model.rpartition("/")[2]
    cached = min(cached_tokens, input_tokens)
    usage = genai_prices.Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached)
    with suppress(LookupError):
        return float(genai_prices.calc_price(usage, name, provider_id=provider or None).total_price)
    return None


def step_cost(step: Step) -> float | None:
    """Price a step's own tokens by its own model. `None` if it has no tokens, or no model with a known price."""
    if not step.model or (step.input_tokens is None and step.output_tokens is None):
        return None
    return price(step.model, step.input_tokens or 0, step.output_tokens or 0, step.cached_tokens or 0)
