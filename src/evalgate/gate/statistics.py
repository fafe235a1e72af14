"""The statistics of a summary."""

from collections.abc import Mapping, Sequence
from math import ceil, comb, sqrt

from evalgate.core.rate import Rate

Z_95 = 1.959963984540054


def wilson(successes: float, total: int) -> Rate:
    """A share with Wilson's score interval, which stays sound for small counts and at 0 or 1."""
    if not total:
        return Rate(0.0, 0.0, 1.0)
    share, z2 = successes / total, Z_95**2
    centre = (successes + z2 / 2) / (total + z2)
    half = Z_95 * sqrt(total * max(0.0, share * (1 - share)) + z2 / 4) / (total + z2)
    return Rate(round(share, 6), round(max(0.0, centre - half), 6), round(min(1.0, centre + half), 6))


def all_of_k(cases: Mapping[tuple[int, int], int]) -> dict[str, Rate]:
    """The chance that k samples of a case all pass, from the count of cases by (samples, passes).

    A case is one observation. Its estimate varies no more than a pass or a failure does, so Wilson's interval holds.
    """
    fewest = min((samples for samples, _ in cases), default=0)
    return {
        str(k): wilson(sum(n * comb(p, k) / comb(s, k) for (s, p), n in cases.items()), sum(cases.values()))
        for k in range(1, fewest + 1)
    }


def any_of_k(cases: Mapping[tuple[int, int], int]) -> dict[str, Rate]:
    """The chance that at least one of k does."""
    none = all_of_k({(samples, samples - passes): count for (samples, passes), count in cases.items()})
    return {k: Rate(*(round(1 - share, 6) for share in (r.value, r.high, r.low))) for k, r in none.items()}


def percentile(ordered: Sequence[float], share: float) -> float:
    """By nearest rank, so that it is always a value that was seen."""
    return ordered[max(0, ceil(share * len(ordered)) - 1)]
