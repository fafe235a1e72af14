"""How well a check agrees with labels, and a pass rate that allows for its error."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from math import sqrt
from random import Random
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import astuple

from evalgate.core.judging import Confusion
from evalgate.core.rate import Rate
from evalgate.gate.statistics import Z_95, percentile, wilson

DRAWS = 4000


class Agreement(NamedTuple):
    sensitivity: Rate  # of the rows that should pass, the share that did
    specificity: Rate  # of those that should fail, the share that did
    balanced_accuracy: Rate
    kappa: Rate


def agreement(confusion: Confusion) -> Agreement:
    """The last two intervals are from seeded draws of the four cells' shares, under Jeffreys' prior."""
    cells = true_passes, false_failures, false_passes, true_failures = astuple(confusion)
    dice = Random(0)
    draws = [[dice.gammavariate(count + 0.5, 1) for count in cells] for _ in range(DRAWS)]
    rates = []
    for measure in (_balanced, _kappa):
        value, spread = measure(*cells), sorted(measure(*draw) for draw in draws)
        bounds = min(value, percentile(spread, 0.025)), max(value, percentile(spread, 0.975))
        rates.append(Rate(*(round(each, 6) for each in (value, *bounds))))
    sensitivity = wilson(true_passes, true_passes + false_failures)
    return Agreement(sensitivity, wilson(true_failures, true_failures + false_passes), *rates)


def _balanced(true_passes: float, false_failures: float, false_passes: float, true_failures: float) -> float:
    return (true_passes / (true_passes + false_failures) + true_failures / (true_failures + false_passes)) / 2


def _kappa(a: float, b: float, c: float, d: float) -> float:
    return 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))


def crowding(rows: Sequence[tuple[Hashable, bool, bool]]) -> float:
    """Kish's design effect of the check's errors, from (input, should pass, passed)."""
    rates = {kind: fmean(passed for _, label, passed in rows if label == kind) for kind in {row[1] for row in rows}}
    sums: defaultdict[Hashable, float] = defaultdict(float)
    for group, label, passed in rows:
        sums[group] += passed - rates[label]
    apart = sum((passed - rates[label]) ** 2 for _, label, passed in rows)
    return round(max(1.0, sum(total**2 for total in sums.values()) / apart), 6) if apart else 1.0


def corrected_rate(passes: float, total: float, confusion: Confusion, crowding: float = 1) -> Rate:
    """Rogan and Gladen's estimate. The interval is Lang and Reiczigel's, which counts the calibration's noise too."""
    true_passes, false_failures, false_passes, true_failures = (count / crowding for count in astuple(confusion))
    good, bad = true_passes + false_failures, true_failures + false_passes
    z2 = Z_95**2
    seen, sensitivity, specificity = (
        (passes + z2 / 2) / (total + z2),
        (true_passes + 1) / (good + 2),
        (true_failures + 1) / (bad + 2),
    )
    of_good, of_bad = sensitivity * (1 - sensitivity) / (good + 2), specificity * (1 - specificity) / (bad + 2)
    skill, raw_skill = sensitivity + specificity - 1, true_passes / good + true_failures / bad - 1
    if raw_skill <= 0 or skill <= Z_95 * sqrt(of_good + of_bad):  # it may be no better than chance, and so says nothing
        return Rate(round(passes / total, 6), 0.0, 1.0)
    centre = (seen + specificity - 1) / skill
    half = Z_95 * sqrt(seen * (1 - seen) / (total + z2) + centre**2 * of_good + (1 - centre) ** 2 * of_bad) / skill
    shift = 2 * z2 * (centre * of_good - (1 - centre) * of_bad)
    value = (passes / total + true_failures / bad - 1) / raw_skill
    bounds = value, min(value, centre + shift - half), max(value, centre + shift + half)
    return Rate(*(round(min(1.0, max(0.0, each)), 6) for each in bounds))


def best_threshold(rows: Sequence[tuple[float, bool]]) -> tuple[float, float] | None:
    """From (value, should pass): the least value to pass that gives the best balanced accuracy, and that accuracy."""
    good = sum(label for _, label in rows)
    if len({value for value, _ in rows}) < 2 or good in (0, len(rows)):
        return None
    passed = [0, 0]  # of the bad rows, and of the good
    candidates = []
    for value, group in groupby(sorted(rows, reverse=True), key=lambda row: row[0]):
        for _, label in group:
            passed[label] += 1
        candidates.append(((passed[True] / good + 1 - passed[False] / (len(rows) - good)) / 2, value))
    accuracy, value = max(candidates)
    return value, accuracy
