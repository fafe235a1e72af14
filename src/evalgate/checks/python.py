"""A user's function as a check."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar

from evalgate.calls.errors import CallError
from evalgate.calls.functions import call_function
from evalgate.checks.base import CannotCheck, Check, Grade, Grades, Subject
from evalgate.core.errors import Invalid
from evalgate.core.policy import Score
from evalgate.files.workspace import Workspace

_ARGUMENTS = ("output", "case", "response")


class Python(Check, frozen=True):
    """Calls `function(output, case, response)`, or one that takes only some of these."""

    function: str
    min_score: Score = 70  # what passes, where the function gives only a score

    reads_answer: ClassVar[bool] = False

    def validate(self, workspace: Workspace) -> None:
        _arguments_of(workspace.code.function(self.function))

    async def evaluate(self, subject: Subject) -> Grades:
        function = subject.workspace.code.function(self.function)
        given = {"output": subject.text, "case": subject.case, "response": subject.response}
        try:
            value = await call_function(function, *(given[name] for name in _arguments_of(function)))
        except CallError as error:
            raise CannotCheck(f"{self.function} raised {error}") from None
        return [self._grade(item) for item in value] if isinstance(value, list) else self._grade(value)

    def _grade(self, value: Any) -> Grade:
        if isinstance(value, Grade):
            return value
        if not isinstance(value, dict):
            value = _native(value)
            value = {"passed" if isinstance(value, bool) else "score": value}
            if not isinstance(shown := next(iter(value.values())), Real):
                raise CannotCheck(f"{self.function} returned {shown!r}, not True, False, a score or a dict")
            value["reason"] = f"{self.function} returned {shown}" + ("" if isinstance(shown, bool) else ", of 100")
        passed, score = _native(value.get("passed")), _native(value.get("score"))
        if value.keys() - {"passed", "reason", "score", "name"} or (passed is None and not isinstance(score, Real)):
            raise CannotCheck(f"{self.function} returned {value!r}; give passed or score, and a reason")
        passed = score >= self.min_score if "passed" not in value else passed
        return Grade(passed, str(value.get("reason", "")), score, value.get("name"))


def _native(value: Any) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if getattr(value, "shape", None) == () else value


@lru_cache(maxsize=256)
def _arguments_of(function: Callable[..., Any]) -> tuple[str, ...]:
    """What to pass: each parameter takes the argument of its name, or else of its position."""
    names: list[str] = []
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            return (*names, *_ARGUMENTS[index:])
        if parameter.default is parameter.empty and parameter.kind is parameter.KEYWORD_ONLY:
            raise Invalid(f'"{parameter.name}" is keyword-only, and a check is given its arguments by position.')
        optional = parameter.default is not parameter.empty and parameter.name not in _ARGUMENTS
        if optional or parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            break
        if index == len(_ARGUMENTS) or parameter.name.startswith(("expect", "reference", "ideal")):
            raise Invalid(f'nothing can be passed as "{parameter.name}". A check takes output, case and response.')
        names.append(parameter.name if parameter.name in _ARGUMENTS else _ARGUMENTS[index])
    return tuple(names)
