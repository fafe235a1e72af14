"""A result: one sample of one case, with its response, checks and scores."""

from typing import Any, Literal

from msgspec import Struct

from evalgate.core.case import Case, Dimension, OnFail
from evalgate.core.judging import Judgement
from evalgate.core.response import Response

Status = Literal["passed", "failed", "error"]
Purpose = Literal["measure", "confirm"]


class Mark(Struct, frozen=True, array_like=True, gc=False):
    """A step of a response that a check found at fault."""

    turn: int
    kind: Literal["answer", "tool_calls", "spans"]
    index: int = 0


class CheckResult(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Stored as an array, which halves the size of a result. A new field goes last, with a default."""

    name: str
    status: Status | Literal["skipped"]
    score: float | None  # 0 to 100; None for an error, and if it was skipped
    reason: str
    dimension: Dimension
    on_fail: OnFail
    step: int = -1  # which of the case's checks gave it; -1 for the rules that every response must meet
    marks: tuple[Mark, ...] = ()
    log: str = ""  # what a command printed
    expected: bool = False  # it failed as the case said that it would, and so counts as a pass
    value: float | None = None  # what was measured, where that is not the score
    required: bool = False  # its error blocks
    steering: str = ""  # words of the answer that seem aimed at the judge
    detail: Any = None  # a reviewer's whole verdict

    @property
    def blocks(self) -> bool:
        return self.status == "failed" and self.on_fail == "block"


class Result(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str  # the case's
    sample: int
    status: Status
    score: float | None = None  # None for an error
    scores: dict[Dimension, float] = {}  # of the dimensions that have checks
    reason: str = ""  # what no check explains: the target's error, or a score under the threshold
    checks: tuple[CheckResult, ...] = ()
    response: Response | None = None
    calls: int = 1  # to the target, retries included
    purpose: Purpose = "measure"
    judgements: tuple[Judgement, ...] = ()

    @property
    def erred(self) -> bool:
        """Whether a step erred. A failed result can have one too."""
        return self.response is None or any(check.status == "error" for check in self.checks)

    @property
    def first_error(self) -> str:
        """In words, for a result that erred."""
        return next((f"{check.name}: {check.reason}" for check in self.checks if check.status == "error"), self.reason)


class CaseResults(Struct, frozen=True, gc=False):
    """A case with one result for each planned sample. A missing result stands here as an error."""

    case: Case
    results: tuple[Result, ...]

    @property
    def status(self) -> Status:
        status: Status = "passed"
        for result in self.results:
            if result.status == "failed":
                return "failed"
            if result.status == "error":
                status = "error"
        return status

    @property
    def score(self) -> float | None:
        """The mean over the samples that could be scored."""
        scores = [result.score for result in self.results if result.score is not None]
        return sum(scores) / len(scores) if scores else None

    @property
    def blocks(self) -> bool:
        return any(check.blocks for result in self.results for check in result.checks)


NO_RESULT = "no result is stored for this sample"


def missing(case: Case, sample: int) -> Result:
    return Result(case.id, sample, "error", reason=NO_RESULT, calls=0)
