"""Running one check, and turning whatever it does into check results."""

import asyncio
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import cache
from inspect import iscoroutinefunction
from typing import cast

from msgspec.structs import replace

from evalgate.calls.errors import CallsStopped
from evalgate.checks.aim import NothingSelected, parts_of, turns_of
from evalgate.checks.base import CannotCheck, Check, Grade, Grades, Subject, Unsure
from evalgate.core.case import Case, Dimension, OnFail
from evalgate.core.errors import describe
from evalgate.core.response import Response, Span, ToolCall
from evalgate.core.result import CheckResult, Mark, Status
from evalgate.core.secrets import MASK
from evalgate.core.selectors import PATTERN_SECONDS

MAX_MARKS = 100

_SLOW_PATTERNS = ThreadPoolExecutor(1)  # one at a time, since their time-outs count the whole process's time
_WORST_FIRST = {"failed": 0, "error": 1, "passed": 2}


class Step:
    """A check as one case uses it."""

    __slots__ = ("_category", "_is_aimed", "_is_async", "_turn", "check", "dimension", "index", "name", "on_fail")

    def __init__(self, index: int, kind: str, check: Check, case: Case) -> None:
        self.index, self.check, self._category = index, check, case.category
        self.name = check.name or kind
        self._is_async = _is_async(type(check))
        self.dimension: Dimension = check.dimension or check.default_dimension
        self.on_fail = self._on_fail(self.dimension)
        self._is_aimed = check.path is not None or check.pattern is not None
        self._turn = check.turn
        reads_text = check.reads_answer or (check.is_judged and check.negate)
        if case.follow_ups and check.turn is None and reads_text and not self._is_aimed:
            # What must not be said must not be said in any turn.
            self._turn = "each" if check.negate != check.forbids or check.default_dimension == "safety" else None
        elif check.turn and check.turn.isdigit():
            self.name += f" (turn {check.turn})"

    @property
    def can_block(self) -> bool:
        guards = any(getattr(self.check, rule, None) for rule in ("allowed", "order", "reviewers"))
        forbids = "forbidden" in self.check.rules and getattr(self.check, "forbidden", None)
        return self.on_fail == "block" or (not self.check.on_fail and bool(guards or forbids))

    def _on_fail(self, dimension: Dimension) -> OnFail:
        return self.check.on_fail or ("block" if "safety" in (self._category, dimension) else "fail")

    def run(self, subject: Subject) -> list[CheckResult] | None:
        """None if it must wait: it is async, or its pattern is too slow for the event loop."""
        if self._is_async:
            return None
        try:
            return self._run_sync(subject)
        except Exception as error:
            return None if isinstance(error, TimeoutError) else [self._after(error, "")]

    async def run_slowly(self, subject: Subject) -> list[CheckResult]:
        check = self.check
        try:
            if not self._is_async:
                return await asyncio.wrap_future(_SLOW_PATTERNS.submit(self._run_sync, subject))
            async with asyncio.timeout(None if check.times_itself else check.timeout):
                return _worst(
                    [
                        self._placed(await self._graded_async(part, subject), turn, subject.response)
                        for turn, of_turn in turns_of(subject, self._turn)
                        for part in Context().run(parts_of, of_turn, check)
                    ]
                )
        except CallsStopped:
            raise
        except Exception as error:
            too_slow = f"the pattern ran for over {PATTERN_SECONDS:g} s; it may backtrack"
            return [self._after(error, f"no result within {check.timeout:g} s" if self._is_async else too_slow)]

    def _run_sync(self, subject: Subject) -> list[CheckResult]:
        if not self._is_aimed and self._turn is None and len(subject.response.turns) == 1:
            return self._graded(subject, subject)
        return _worst(
            [
                self._placed(self._graded(part, subject, of_turn), turn, subject.response)
                for turn, of_turn in turns_of(subject, self._turn)
                for part in parts_of(of_turn, self.check)
            ]
        )

    async def _graded_async(self, part: Subject, whole: Subject) -> list[CheckResult]:
        try:
            return self._results(await cast(Awaitable[Grades], self.check.evaluate(part)), whole.response)
        except CannotCheck as error:
            return [self.error(str(error))]

    def _graded(self, part: Subject, whole: Subject, answer: Subject | None = None) -> list[CheckResult]:
        """An error is a result here, so that it cannot hide another turn's failure."""
        check = self.check
        try:
            results = self._results(cast(Grades, check.evaluate(part)), whole.response)
        except CannotCheck as error:
            return [self.error(str(error))]
        if check.negate != check.forbids and results[0].status == "passed" and MASK in (answer or whole).text:
            return [self.error("a secret was removed from this recorded answer, and may have been what it forbids")]
        return results

    def _placed(self, results: list[CheckResult], turn: int | None, response: Response) -> list[CheckResult]:
        """In a conversation, what did not pass says in which turn."""
        if len(response.turns) == 1:
            return results
        placed = []
        for result in results:
            if result.status == "failed" and not result.marks and (turn is not None or self.check.reads_answer):
                result = replace(result, marks=(Mark(response.answering if turn is None else turn, "answer"),))
            if result.status != "passed" and turn is not None and self._turn == "each":
                result = replace(result, reason=f"turn {turn + 1}: {result.reason}")
            placed.append(result)
        return placed

    def error(self, reason: str) -> CheckResult:
        return CheckResult(self.name, "error", None, reason, self.dimension, self.on_fail, self.index)

    def skipped(self) -> CheckResult:
        reason = "no judge was asked, since the case is already blocked"
        return CheckResult(self.name, "skipped", None, reason, self.dimension, self.on_fail, self.index)

    def _after(self, error: Exception, too_slow: str) -> CheckResult:
        if isinstance(error, NothingSelected):
            return CheckResult(self.name, "failed", 0, str(error), self.dimension, self.on_fail, self.index)
        if isinstance(error, TimeoutError):
            return self.error(too_slow)
        return self.error(str(error) if isinstance(error, CannotCheck) else describe(error))

    def _results(self, grades: Grades, response: Response) -> list[CheckResult]:
        if isinstance(grades, Grade):
            return [self._result(grades, response)]
        if not isinstance(grades, list | tuple) or not grades or not all(isinstance(g, Grade) for g in grades):
            raise CannotCheck(f"the check gave {grades!r}, not a Grade")
        return [self._result(grade, response) for grade in grades]

    def _result(self, grade: Grade, response: Response) -> CheckResult:
        passed, score, reason = grade.passed, grade.score, str(grade.reason)
        name = self.name if grade.name is None else f"{self.name}: {grade.name}"
        dimension, on_fail = self.dimension, self.on_fail
        if grade.dimension and not self.check.dimension:
            dimension, on_fail = grade.dimension, self._on_fail(grade.dimension)
        if grade.required or (grade.on_fail and not self.check.on_fail):
            on_fail = grade.on_fail or "block"
        if type(grade) is Unsure:
            return CheckResult(name, "error", None, reason, dimension, on_fail, self.index, required=grade.required)
        if passed is not True and passed is not False:
            raise CannotCheck(f"the check gave passed={passed!r}, not True or False")
        if score is not None and (isinstance(score, bool) or not 0 <= score <= 100):
            raise CannotCheck(f"the check gave a score of {score!r}, and scores run from 0 to 100")
        if self.check.negate:
            passed, score, reason = not passed, None, f"{reason} (negated)"
        score = (100.0 if passed else 0.0) if score is None else float(score)
        status: Status = "passed" if passed else "failed"
        marks = _marks(grade.blame, response) if grade.blame and not passed else ()
        return CheckResult(
            name,
            status,
            score,
            reason,
            dimension,
            on_fail,
            self.index,
            marks,
            grade.log,
            False,
            grade.value,
            grade.required,
            detail=grade.detail,
        )


def _worst(candidates: list[list[CheckResult]]) -> list[CheckResult]:
    """Every chosen turn and selected part must pass, so the worst result of each name stands for all."""
    if len(candidates) == 1:
        return candidates[0]
    worst: dict[str, CheckResult] = {}
    for result in (result for results in candidates for result in results):
        worst[result.name] = min(worst.get(result.name, result), result, key=_badness)
    return list(worst.values())


def _badness(result: CheckResult) -> tuple[int, float]:
    return _WORST_FIRST[result.status], result.score or 0


def _marks(blamed: Sequence[ToolCall | Span], response: Response) -> tuple[Mark, ...]:
    """By identity, since two calls can be equal."""
    wanted = set(map(id, blamed[:MAX_MARKS]))
    marks = []
    for turn, part in enumerate(response.parts):
        marks += [Mark(turn, "tool_calls", i) for i, call in enumerate(part.tool_calls or ()) if id(call) in wanted]
        marks += [Mark(turn, "spans", i) for i, span in enumerate(part.spans or ()) if id(span) in wanted]
    return tuple(marks)


@cache
def _is_async(cls: type[Check]) -> bool:
    return iscoroutinefunction(cls.evaluate)
