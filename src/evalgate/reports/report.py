"""What every report is made from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from evalgate.core.baseline import Comparison
from evalgate.core.result import NO_RESULT, CaseResults
from evalgate.core.run import Run
from evalgate.core.summary import VERDICT_NAMES, Summary, Verdict
from evalgate.gate.versions import rules_version
from evalgate.reports.words import problems

Standing = Literal["blocks", "failed", "error", "known failure", "missing", "passed"]
GRAVEST_FIRST: tuple[Standing, ...] = ("blocks", "failed", "error", "known failure", "missing", "passed")


def standing(run: Run, item: CaseResults) -> Standing:
    """What the case means for the verdict."""
    status = item.status
    if status == "failed":
        return "known failure" if run.waives(item.case) else "blocks" if item.blocks else "failed"
    if status == "error":
        return "missing" if all(r.reason == NO_RESULT for r in item.results if r.erred) else "error"
    return "passed"


class Highlights:
    """What a short report shows of the cases, gathered while they pass by."""

    KEPT = 20

    def __init__(self, run: Run, comparison: Comparison | None = None) -> None:
        self._run = run
        self._moves: dict[str, str] = {}
        for move in ("broken", "undecided", "fixed", "cleared") if comparison else ():
            self._moves |= dict.fromkeys(getattr(comparison, move)[: self.KEPT], move)
        self.moved: dict[str, CaseResults] = {}  # the cases whose result differs from the baseline's
        self._kept: dict[Standing, list[CaseResults]] = {name: [] for name in GRAVEST_FIRST[:4]}
        self._causes: set[tuple[str, ...]] = set()
        self.standings: Counter[Standing] = Counter()  # of the cases that did not pass
        self.failing_checks: Counter[str] = Counter()  # how many of those cases each one failed

    def watch(self, items: Iterable[CaseResults]) -> Iterator[CaseResults]:
        for item in items:
            if item.status != "passed":
                self._add(item)
            if item.case.id in self._moves:
                self.moved[item.case.id] = item
            yield item

    def _add(self, item: CaseResults) -> None:
        name = standing(self._run, item)
        self.standings[name] += 1
        self.failing_checks.update({c.name for r in item.results for c in r.checks if c.status == "failed"})
        if name == "error":  # one of each kind is enough
            causes = tuple(str(problem) for result in item.results for problem in problems(result))
            if causes in self._causes or len(self._causes) == self.KEPT:
                return
            self._causes.add(causes)
        kept = self._kept.get(name)
        if kept is not None and len(kept) < self.KEPT:
            kept.append(item)

    def moves(self) -> list[tuple[str, CaseResults]]:
        """The gravest first."""
        return [(move, self.moved[case_id]) for case_id, move in self._moves.items()]

    def worst(self, limit: int = KEPT) -> tuple[list[tuple[Standing, CaseResults]], int]:
        """The gravest cases, and how many more there are like them."""
        shown = [(name, item) for name, items in self._kept.items() for item in items][:limit]
        return shown, sum(self.standings[name] for name in self._kept) - len(shown)


class Before(NamedTuple):
    """The baseline's prompt, and its answers in the cases that moved."""

    prompt: str | None
    answers: dict[str, str]


@dataclass(frozen=True, repr=False)
class Report:
    """A run with its verdict. It is true only if the verdict is Ship."""

    run: Run
    summary: Summary
    prompt: str | None
    highlights: Highlights
    cases: Callable[[], Iterator[CaseResults]]  # streams them from the store
    before: Before | None = None

    @cached_property
    def rules_version(self) -> str:
        return rules_version(self.run.checks, self.run.judges)

    @property
    def verdict(self) -> Verdict:
        return self.summary.verdict

    @property
    def reasons(self) -> tuple[str, ...]:
        return self.summary.reasons

    @property
    def exit_code(self) -> int:
        return self.summary.exit_code

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __repr__(self) -> str:
        simulated = " (simulated)" if self.run.simulated else ""
        return f"<{VERDICT_NAMES[self.verdict]}{simulated}: {self.summary.counts}. {' '.join(self.reasons)}>"
