"""What a model call cost."""

from collections.abc import Callable
from math import isclose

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

    def cost(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.output_tokens,
        )
        return float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)

    try:
        probes = Usage(1000), Usage(0, 1000), Usage(1000, cached_tokens=1000)
        flat = Price(*(round(1000 * cost(probe), 9) for probe in probes))
    except LookupError:
        return lambda _: None
    # The library takes as long as all the rest of a call, so it is asked again only if the price has tiers.
    huge = Usage(10**7, 10**6, 10**6)
    return flat if isclose(flat(huge), cost(huge)) else cost
