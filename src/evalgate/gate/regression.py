"""Whether a case broke or the suite slipped, and which samples to draw next. It is a pure function of the samples."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from evalgate.core.baseline import Draws, Finding
from evalgate.core.policy import Policy
from evalgate.gate.paired import fisher_test, sign_test, tango_score, winnings

Outcome = bool | None  # None for an error, which is no evidence

# The 5% of false alarms. What cannot be spent on fresh samples goes to those that exist.
OF_CASES, OF_EXISTING = 0.015, 0.005  # the second is a part of the first
OF_LOOKS = (0.010, 0.011, 0.008, 0.006)

SHIP_Z = (1.95, 2.2, 2.3, 2.35)  # at each look; together, a one-sided 95%
ONE_LOOK_Z = 1.8  # the 1.645 of a single look is too bold for small counts
TO_CLEAR = 3  # fresh pairs that are no worse
MOST_FRESH = 40  # pairs for one case
CANDIDATE_LOOKS = (3, 10, MOST_FRESH)  # where only the candidate can be called


class Paired(Struct, gc=False):
    """A case's outcomes under both targets."""

    position: int
    id: str
    old: list[Outcome]  # those of the first round, then any from other runs of the same version
    new: list[Outcome]
    passed_before: bool
    fresh: list[tuple[Outcome, Outcome]] = []  # drawn for this case
    looks: list[tuple[int, Outcome, Outcome]] = []  # drawn for the whole suite, each with its look's number


class Tally(NamedTuple):
    worse: int
    better: int
    pairs: int


class Round(NamedTuple):
    look: int  # 0 for one that tests single cases
    samples: dict[int, int]  # by position


def call_budget(policy: Policy, cases: int) -> int:
    return max(400, 8 * cases) if policy.call_budget is None else policy.call_budget


class Decision:
    def __init__(self, cases: Sequence[Paired], draws: Draws, policy: Policy) -> None:
        self._cases, self._draws, self._policy = cases, draws, policy
        self._per_pair = 2 if draws == "both" else 1
        self.spent = self._per_pair * sum(len(case.fresh) + len(case.looks) for case in cases)
        budget = call_budget(policy, len(cases))
        self._left = 0 if draws == "neither" else (budget - self.spent) // self._per_pair  # pairs
        self._fresh_possible = draws != "neither" and budget > 0
        self._one_look = not self._fresh_possible or not (
            draws == "both" or any(len(c.old) > len(c.new) for c in cases)
        )
        self._suspects = [case for case in cases if _is_suspect(case)]
        self._wanted: dict[int, int] = {}
        self.findings = {case.id: self._test_case(case) for case in self._suspects}
        self.findings |= {case.id: "broken" for case in cases if self._shown_by_existing(case)}
        self.first = self._tally(0)
        self.looks, self.tally, self.suite = self._test_suite()

    @property
    def regressed(self) -> bool:
        return self.suite == "broken" or "broken" in self.findings.values()

    def next_round(self, could_ship_by_it: bool = True) -> Round | None:
        """Unless clearing the suite could ship the change, it is looked at again only while it looks worse."""
        if self.regressed:
            return None
        samples, left = {}, self._left
        for position, count in self._wanted.items():
            if count <= left:
                samples[position], left = count, left - count
        if samples:
            return Round(0, samples)
        if self.suite != "undecided" or self._one_look or self.looks == len(OF_LOOKS) or not self._cases:
            return None
        if not could_ship_by_it and self.tally.worse <= self.tally.better:
            return None
        count = len(self._cases)
        enough = ceil(SHIP_Z[self.looks] ** 2 / self._policy.max_fall)  # if no pair differed
        each = max(1, self._left // (count * (len(OF_LOOKS) - self.looks)), ceil((enough - self.tally.pairs) / count))
        each = min(each, self._left // count)
        samples = {case.position: each if self._draws == "both" else min(each, _unused(case)) for case in self._cases}
        samples = {position: count for position, count in samples.items() if count > 0}
        return Round(self.looks, samples) if samples else None

    def _shown_by_existing(self, case: Paired) -> bool:
        if len(case.old) + len(case.new) < 4 or False not in case.new:
            return False
        share = OF_EXISTING if self._fresh_possible else OF_CASES
        return fisher_test(*_counts(case.old), *_counts(case.new)) <= share / len(self._cases)

    def _test_case(self, case: Paired) -> Finding:
        finding, wanted = self._bet_on(case) if self._draws == "both" else self._against_stored(case)
        if finding == "undecided" and wanted > 0:
            self._wanted[case.position] = wanted
        return finding

    def _bet_on(self, case: Paired) -> tuple[Finding, int]:
        """With how many more pairs could first settle it."""
        goal = len(self._suspects) / (OF_CASES - OF_EXISTING)
        pairs = [(old, new) for old, new in case.fresh if old is not None and new is not None]
        no_worse = 0
        for count, pair in enumerate(pairs, 1):
            won, no_worse = winnings(pairs[:count]), no_worse + (pair != (True, False))
            if won >= goal:
                return "broken", 0
            if no_worse >= TO_CLEAR and won <= 1:
                return "cleared", 0
        wanted = 1
        while wanted < TO_CLEAR - no_worse and winnings([*pairs, *[(True, False)] * wanted]) < goal:
            wanted += 1
        return "undecided", min(wanted, MOST_FRESH - len(case.fresh))

    def _against_stored(self, case: Paired) -> tuple[Finding, int]:
        """The old samples chose the case and must test it too, so the level is shared among all cases."""
        old, level = _counts(case.old), (OF_CASES - OF_EXISTING) / len(self._cases) / len(CANDIDATE_LOOKS)
        drawn = [new for _, new in case.fresh]
        for look in CANDIDATE_LOOKS:
            passes, total = _counts(drawn[:look])
            if len(drawn) < look:
                hopeless = total >= CANDIDATE_LOOKS[1] and not passes and fisher_test(*old, 0, look) > level
                return "undecided", 0 if hopeless else look - len(drawn)
            if fisher_test(*old, *_counts([*case.new, *drawn[:look]])) <= level:
                return "broken", 0
            if passes >= TO_CLEAR and (
                passes / total >= 0.75 * old[0] / old[1] or fisher_test(*old, passes, total) > 0.25
            ):
                return "cleared", 0
        return "undecided", 0

    def _tally(self, look: int) -> Tally:
        pairs = [pair for case in self._cases for pair in self._pairs(case, look) if None not in pair]
        return Tally(pairs.count((True, False)), pairs.count((False, True)), len(pairs))

    def _pairs(self, case: Paired, look: int) -> list[tuple[Outcome, Outcome]]:
        later = [(old, new) for number, old, new in case.looks if number <= look] if look else []
        if self._draws == "both":
            return [*zip(case.old, case.new, strict=False), *later]
        return list(zip(case.old, [*case.new, *(new for _, new in later)], strict=False))

    def _test_suite(self) -> tuple[int, Tally, Finding]:
        last = max((case.looks[-1][0] for case in self._cases if case.looks), default=0)
        for look in range(last + 1):
            tally = self._tally(look) if look else self.first
            if (finding := self._at_look(tally, look)) != "undecided":
                break
        return look + 1, tally, finding

    def _at_look(self, tally: Tally, look: int) -> Finding:
        level, z = (sum(OF_LOOKS), ONE_LOOK_Z) if self._one_look else (OF_LOOKS[look], SHIP_Z[look])
        if tally.worse > tally.better and sign_test(tally.worse, tally.better) <= level:
            return "broken"
        return "cleared" if tally.pairs and tango_score(*tally, -self._policy.max_fall) >= z else "undecided"

    def samples_to_settle(self) -> int | None:
        """About how many samples of each case, on both targets, would settle it if the rates stay as they were seen."""
        worse, better, pairs = self.tally
        if not pairs:
            return None
        count = len(self._cases)
        for_cases = 2
        while (
            "undecided" in self.findings.values()
            and fisher_test(for_cases, for_cases, 0, for_cases) > OF_EXISTING / count
        ):
            for_cases += 1
        samples = 1
        while samples < 1000 and self.suite == "undecided":
            scale = samples * count / pairs
            if (
                scale > 1
                and self._at_look(Tally(round(worse * scale), round(better * scale), samples * count), 0) != "undecided"
            ):
                break
            samples = ceil(samples * 1.2)
        return min(1000, max(samples, for_cases))


def _counts(outcomes: Sequence[Outcome]) -> tuple[int, int]:
    return outcomes.count(True), len(outcomes) - outcomes.count(None)


def _is_suspect(case: Paired) -> bool:
    """It went from pass to fail, or lost half of its passes."""
    if False not in case.new:
        return False
    (old_passes, old_total), (new_passes, new_total) = _counts(case.old), _counts(case.new)
    return case.passed_before or old_passes / old_total - new_passes / new_total >= 0.5


def _unused(case: Paired) -> int:
    return len(case.old) - len(case.new) - len(case.looks)
