"""What every check has, what it is given, and what it gives."""

import re
from collections.abc import Awaitable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from msgspec import UNSET, Meta, Struct

from evalgate.core import selectors
from evalgate.core.case import Case, Dimension, OnFail
from evalgate.core.errors import Invalid
from evalgate.core.response import Response, Span, ToolCall, Turn
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace

if TYPE_CHECKING:
    from evalgate.checks.judged.base import Hearing


class Subject(Struct, gc=False):
    """What a check looks at: the answer, or the part of it that the check is aimed at."""

    text: str
    case: Case
    response: Response
    workspace: Workspace
    selected: Any = UNSET  # the JSON value, when a path selected it
    _folded: dict[bool, str] = {}
    earlier: tuple[Turn, ...] = ()  # the turns before the one that the check is aimed at
    hearing: "Hearing | None" = None  # for a judged check

    def folded(self, case_sensitive: bool = False) -> str:
        """The text in the form in which terms are matched."""
        if case_sensitive not in self._folded:
            self._folded[case_sensitive] = fold(selectors.unescaped(self.text), case_sensitive)
        return self._folded[case_sensitive]


class Grade(Struct, frozen=True, gc=False):
    """A check's finding. `reason` states what was seen, so that it still holds if the check is negated."""

    passed: bool
    reason: str = ""
    score: float | None = None  # 0 to 100; by default 100 for a pass and 0 for a failure
    name: str | None = None  # tells apart several grades from one check
    dimension: Dimension | None = None  # where it differs among them
    blame: Sequence[ToolCall | Span] = ()  # the response's steps that are at fault, for reports to mark
    log: str = ""
    value: float | None = None  # what was measured, where that is not the score
    on_fail: OnFail | None = None  # where the finding itself decides it, and the check does not
    required: bool = False  # its failure or its error blocks, whatever the check says
    detail: Any = None


class Unsure(Grade, frozen=True, gc=False):
    """An error in place of one of a check's grades, so that the others still stand."""


Grades = Grade | Sequence[Grade]


class CannotCheck(Exception):
    """The evidence that a check needs is not there. This is an error, never a pass or a failure."""


class Check(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """One test of a response. A subclass declares its options as fields, and defines `evaluate`."""

    name: str | None = None
    on_fail: OnFail | None = None
    dimension: Dimension | None = None
    negate: bool = False
    path: str | None = None
    pattern: str | None = None
    turn: str | None = None  # of a conversation: its number, each or last
    if_present: bool = False  # for a suite-wide check: skip the cases that lack what it reads
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60  # for a check that is async

    default_dimension: ClassVar[Dimension] = "quality"
    forbids: ClassVar[bool] = False  # it passes on the absence of something
    reads_answer: ClassVar[bool] = True  # and not, or not only, what the target did
    reads_abandoned: ClassVar[bool] = False  # the tools of attempts that failed
    is_judged: ClassVar[bool] = False
    rules: ClassVar[tuple[str, ...]] = ()  # options that each stand alone
    times_itself: ClassVar[bool] = False  # so that running out of time is its own finding
    lists: ClassVar[tuple[str, ...]] = ()  # options in which one template may give several items
    patterns: ClassVar[tuple[str, ...]] = ("pattern",)  # options in which a case's values are escaped

    @classmethod
    def inline(cls, options: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
        """The options with any file that they name read in, since a run stores all that it needs."""
        return options

    @classmethod
    def without(cls, options: dict[str, Any], absent: set[str]) -> dict[str, Any] | None:
        """What is left to check in a case that lacks what some options read."""
        left = {name: value for name, value in options.items() if name not in absent}
        return left if absent.issubset(cls.rules) and left.keys() & cls.rules else None

    def validate(self, workspace: Workspace) -> None:
        """Raise `Invalid` if the options cannot work. It runs before any call."""

    def evaluate(self, subject: Subject) -> Grades | Awaitable[Grades]:
        """Make it async if it waits for anything. Raise `CannotCheck` if there is no evidence."""
        raise TypeError(f"{type(self).__name__} does not define evaluate")

    def validate_aim(self) -> None:
        if self.turn not in (None, "each", "last") and not re.fullmatch(r"[1-9][0-9]{0,3}", self.turn or ""):
            raise Invalid(f'turn must be a number from 1, each or last, not "{self.turn}".', "turn")
        if self.path is not None:
            selectors.json_path(self.path)
        if self.pattern is not None:
            selectors.pattern(self.pattern)
