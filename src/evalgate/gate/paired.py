"""Tests and intervals for two systems' passes on the same cases. docs/baselines.md gives the method."""

from math import exp, inf, lgamma, log, sqrt

from evalgate.core.rate import Rate
from evalgate.gate.statistics import Z_95

# What a broken case may look like: (its share of the stake, the old pass rate, the new one).
_FALLS = ((0.5, 0.98, 0.04), (0.5, 0.98, 0.45))


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def sign_test(worse: int, better: int) -> float:
    """The exact one-sided p-value of so many changes for the worse."""
    changed = worse + better
    return min(1.0, sum(exp(_log_comb(changed, k) - changed * log(2)) for k in range(worse, changed + 1)))


def fisher_test(old_passes: int, old_total: int, new_passes: int, new_total: int) -> float:
    """The exact one-sided p-value of so few new passes."""
    passes, everything = old_passes + new_passes, _log_comb(old_total + new_total, old_passes + new_passes)
    fewer = range(max(0, passes - old_total), new_passes + 1)
    return min(1.0, sum(exp(_log_comb(new_total, k) + _log_comb(old_total, passes - k) - everything) for k in fewer))


def tango_score(worse: float, better: float, pairs: float, change: float) -> float:
    """Tango's (1998) z for the hypothesis that the pass rate changed by `change`. It is positive if it did better."""
    linear = -worse - better + (2 * pairs - better + worse) * change
    root = sqrt(max(0.0, linear**2 + 8 * pairs * worse * change * (1 - change)))
    variance = pairs * (2 * (root - linear) / (4 * pairs) + change * (1 - change))
    gap = better - worse - pairs * change
    return gap / sqrt(variance) if variance > 0 else gap and gap * inf


def tango_interval(worse: int, better: int, pairs: int) -> Rate:
    """The change in pass rate, from -1 to 1, with its 95% interval."""
    value, bounds = (better - worse) / pairs, []
    for outside in (-1.0, 1.0):
        inside = value
        for _ in range(40):
            middle = (inside + outside) / 2
            inside, outside = (
                (middle, outside) if abs(tango_score(worse, better, pairs, middle)) <= Z_95 else (inside, middle)
            )
        bounds.append(inside)
    return Rate(*(round(each, 6) for each in (value, *bounds)))


def winnings(pairs: list[tuple[bool, bool]]) -> float:
    """What a stake of 1 on "the case broke" has become after these (old, new) passes.

    Each bet is the likelihood of a fall over that of no change at its midpoint. Unless the case got worse, a bet's
    expectation is at most 1, so the winnings ever reach 1/a with a chance of at most a.
    """
    total = 0.0
    for stake, before, after in _FALLS:
        middle = (before + after) / 2
        for old, new in pairs:
            stake *= before / middle if old else (1 - before) / (1 - middle)
            stake *= after / middle if new else (1 - after) / (1 - middle)
        total += stake
    return total
