"""Running one check, and turning whatever it does into check results."""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import cache
from inspect import iscoroutinefunction
from typing import cast

from evalgate.checks.aim import NothingSelected, parts_of
from evalgate.checks.base import CannotCheck, Check, Grade, Grades, Subject
from evalgate.core.case import Category, Dimension, OnFail
from evalgate.core.errors import describe
from evalgate.core.result import CheckResult, Status
from evalgate.core.secrets import MASK
from evalgate.core.selectors import PATTERN_SECONDS

_SLOW_PATTERNS = ThreadPoolExecutor(1)  # one at a time, since their time-outs count the whole process's time


class Step:
    """A check as one case uses it."""

    __slots__ = ("_is_async", "check", "dimension", "index", "name", "on_fail")

    def __init__(self, index: int, kind: str, check: Check, category: Category) -> None:
        self.index, self.check = index, check
        self.name = check.name or kind
        self._is_async = _is_async(type(check))
        self.dimension: Dimension = check.dimension or check.default_dimension
        self.on_fail: OnFail = check.on_fail or ("block" if "safety" in (category, self.dimension) else "fail")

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
            async with asyncio.timeout(check.timeout):
                parts = Context().run(parts_of, subject, check)
                return self._worst([await cast(Awaitable[Grades], check.evaluate(part)) for part in parts])
        except Exception as error:
            too_slow = f"the pattern ran for over {PATTERN_SECONDS:g} s; it may backtrack"
            return [self._after(error, f"no result within {check.timeout:g} s" if self._is_async else too_slow)]

    def _run_sync(self, subject: Subject) -> list[CheckResult]:
        check = self.check
        if check.path is None and check.pattern is None:
            results = self._results(cast(Grades, check.evaluate(subject)))
        else:
            results = self._worst([cast(Grades, check.evaluate(part)) for part in parts_of(subject, check)])
        if check.negate != check.forbids and results[0].status == "passed" and MASK in subject.text:
            raise CannotCheck("a secret was removed from this recorded answer, and may have been what it forbids")
        return results

    def error(self, reason: str) -> CheckResult:
        return CheckResult(self.name, "error", None, reason, self.dimension, self.on_fail, self.index)

    def _after(self, error: Exception, too_slow: str) -> CheckResult:
        if isinstance(error, NothingSelected):
            return CheckResult(self.name, "failed", 0, str(error), self.dimension, self.on_fail, self.index)
        if isinstance(error, TimeoutError):
            return self.error(too_slow)
        return self.error(str(error) if isinstance(error, CannotCheck) else describe(error))

    def _worst(self, of_parts: list[Grades]) -> list[CheckResult]:
        """Every selected part must pass, so the worst one stands for all."""
        candidates = map(self._results, of_parts)
        return min(candidates, key=lambda results: min((r.status == "passed", r.score or 0) for r in results))

    def _results(self, grades: Grades) -> list[CheckResult]:
        if isinstance(grades, Grade):
            return [self._result(grades)]
        if not isinstance(grades, list | tuple) or not grades or not all(isinstance(g, Grade) for g in grades):
            raise CannotCheck(f"the check gave {grades!r}, not a Grade")
        return list(map(self._result, grades))

    def _result(self, grade: Grade) -> CheckResult:
        passed, score, reason = grade.passed, grade.score, str(grade.reason)
        if passed is not True and passed is not False:
            raise CannotCheck(f"the check gave passed={passed!r}, not True or False")
        if score is not None and (isinstance(score, bool) or not 0 <= score <= 100):
            raise CannotCheck(f"the check gave a score of {score!r}, and scores run from 0 to 100")
        if self.check.negate:
            passed, score, reason = not passed, None, f"{reason} (negated)"
        score = (100.0 if passed else 0.0) if score is None else float(score)
        name = self.name if grade.name is None else f"{self.name}: {grade.name}"
        status: Status = "passed" if passed else "failed"
        return CheckResult(name, status, score, reason, self.dimension, self.on_fail, self.index)


@cache
def _is_async(cls: type[Check]) -> bool:
    return iscoroutinefunction(cls.evaluate)
