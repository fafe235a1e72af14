"""The verdict of a run, with its reasons and figures. This is `summary.json`."""

from datetime import date
from typing import Literal

from msgspec import Struct

from evalgate.core.baseline import Comparison
from evalgate.core.case import Category, Dimension
from evalgate.core.rate import Rate
from evalgate.core.response import Usage
from evalgate.core.result import Status

Verdict = Literal["ship", "needs_review", "block"]

VERDICT_NAMES: dict[Verdict, str] = {"ship": "Ship", "needs_review": "Needs Review", "block": "Block"}
EXIT_CODES: dict[Verdict, int] = {"ship": 0, "block": 1, "needs_review": 3}
COULD_NOT_RUN = 2


class Counts(Struct, frozen=True):
    passed: int = 0
    failed: int = 0
    errored: int = 0


class Calls(Struct, frozen=True):
    target: int
    judge: int = 0


class Corrected(Struct, frozen=True):
    """A calibrated check's pass rate, as it was seen and allowing for the check's known error."""

    check: str
    raw: Rate
    corrected: Rate


class Mean(Struct, frozen=True):
    """An average score, and how many cases it is over."""

    score: float
    cases: int


class Latency(Struct, frozen=True):
    p50: float
    p95: float
    max: float


class Waiver(Struct, frozen=True):
    """A case that has a `known_failure`."""

    id: str
    reason: str
    until: date
    status: Status
    applies: bool  # false once it has expired, and under `ai_only`


class Summary(Struct, frozen=True, kw_only=True):
    run_id: str
    suite: str
    target: str
    verdict: Verdict
    reasons: tuple[str, ...]
    simulated: bool
    stopped: str | None  # why the run ended before its work did
    score: float | None  # the average over `scored` cases
    scored: int
    total: int  # this and the next three count cases, known failures included
    passed: int
    failed: int
    errored: int
    calls: Calls
    pass_rate: Rate
    pass_k: dict[str, float]  # the chance that k samples of a case all pass
    dimensions: dict[Dimension, Mean]
    categories: dict[Category, Counts]
    known_failures: tuple[Waiver, ...]
    latency_ms: Latency | None
    usage: Usage | None
    cost: float | None  # None if any response's cost is unknown
    judge_cost: float | None = None  # None if no judge was asked, or a reply's cost is unknown
    corrected: tuple[Corrected, ...] = ()
    notices: tuple[str, ...] = ()  # what a reader should know, that does not decide the verdict
    all_of_k: dict[str, Rate] = {}  # pass_k, with intervals
    any_of_k: dict[str, Rate] = {}  # the chance that at least one of k samples passes
    flaky: tuple[str, ...] = ()  # the cases with samples that passed and samples that failed
    comparison: Comparison | None = None

    @property
    def exit_code(self) -> int:
        return COULD_NOT_RUN if self.stopped else EXIT_CODES[self.verdict]

    @property
    def counts(self) -> str:
        """In words: "1 passed, 1 errored of 2"."""
        parts = [f"{self.passed:,} passed"]
        parts += [f"{n:,} {word}" for n, word in ((self.failed, "failed"), (self.errored, "errored")) if n]
        return f"{', '.join(parts)} of {self.total:,}"
