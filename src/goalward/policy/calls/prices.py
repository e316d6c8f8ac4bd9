"""What a call costs, where its agent reports only tokens."""

from goalward.policy.records import Usage

CACHED_SHARE = 0.1  # of the price of input: what Anthropic, OpenAI and Google ask for a token from their cache


def dollars(usage: Usage, price_in: float, price_out: float, price_cached: float | None = None) -> float:
    """The cost at these prices, which are for a million tokens."""
    if price_cached is None:
        price_cached = price_in * CACHED_SHARE
    tokens_in = usage.tokens_in or 0
    cached = min(usage.cached or 0, tokens_in)
    millionths = (tokens_in - cached) * price_in + cached * price_cached + (usage.tokens_out or 0) * price_out
    return millionths / 1e6
