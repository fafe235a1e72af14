"""What a model call cost."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from evalgate.core.response import Amount, Usage

Pricing = Callable[[Usage], float | None]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None

    def __call__(self, usage: Usage) -> float:
        cached = self.input if self.cached_input is None else self.cached_input
        fresh = usage.input_tokens - usage.cached_tokens
        return (fresh * self.input + usage.cached_tokens * cached + usage.output_tokens * self.output) / 1e6


def listed_price(provider: str, model: str) -> Pricing:
    """By the provider's price list. The cost of a model that is not on it is unknown, not zero."""
    import genai_prices

    @lru_cache(maxsize=4096)
    def cost(usage: Usage) -> float | None:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.output_tokens,
        )
        return float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)

    try:
        cost(Usage())
    except LookupError:
        return lambda _: None
    return cost
