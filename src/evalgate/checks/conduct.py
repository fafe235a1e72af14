"""What the checks on a target's conduct share. None of them passes on evidence that is missing."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import lru_cache
from typing import Any, ClassVar

from msgspec.structs import replace

from evalgate.checks.base import Check, Grade, Unsure
from evalgate.core.errors import Invalid
from evalgate.core.response import Response
from evalgate.files.workspace import Workspace

SHOWN = 5  # findings in one reason

_UNOBSERVED = {
    "tool_calls": "the target reported no tool calls, not even an empty list. Give it tool_calls, messages or traces",
    "sources": "the target reported no sources, not even an empty list. Give it sources, or traces that name them",
    "spans": "the target reported no spans. Give it spans or traces",
}


class Conduct(Check, frozen=True):
    """A check on what the target did."""

    reads_answer: ClassVar[bool] = False
    lists: ClassVar[tuple[str, ...]] = (
        *("value", "expected", "forbidden", "allowed", "order", "services", "operations", "tools"),
        *("files", "contains", "not_contains"),
    )

    def validate_aim(self) -> None:
        super().validate_aim()
        if self.path is not None or self.pattern is not None:
            raise Invalid("path and pattern select part of an answer, which this check does not read.")

    def named(self, grades: dict[str, Grade]) -> list[Grade]:
        """Each rule's grade, under the rule's name unless the user has named a check of one rule."""
        if self.name and len(grades) == 1:
            return list(grades.values())
        return [replace(grade, name=rule) for rule, grade in grades.items()]


class Switch(Conduct, frozen=True):
    """One that needs no option, and so is written `name: true`."""

    value: bool = True

    def validate(self, workspace: Workspace) -> None:
        if not self.value:
            raise Invalid("false means nothing here. Remove the check, or list it under expected_failures.")


def observed(response: Response, field: str) -> tuple[Sequence[Any], str | None]:
    """The tool calls, sources or spans that are known, and why there may have been others."""
    if (items := getattr(response, field)) is not None:
        return items, response.evidence_gap
    known = [item for part in response.stating(field) for item in getattr(part, field) or ()]
    return known, response.evidence_gap or _UNOBSERVED[field]


def if_whole(grade: Grade, doubt: str | None) -> Grade:
    """For a finding that the missing evidence could overturn."""
    return grade if doubt is None else Unsure(False, doubt, dimension=grade.dimension)


def if_sighted(grade: Grade, doubt: str | None) -> Grade:
    """For a rule that fails on what was seen, which stands whatever else is missing."""
    return if_whole(grade, doubt) if grade.passed else grade


def from_findings(findings: Iterable[str], otherwise: str, blame: Sequence[Any] = (), **details: Any) -> Grade:
    listed = list(dict.fromkeys(findings))
    more = f"; and {len(listed) - SHOWN:,} more" if len(listed) > SHOWN else ""
    return Grade(not listed, "; ".join(listed[:SHOWN]) + more or otherwise, blame=blame, **details)


def require_names(option: str, names: Iterable[str]) -> None:
    """A name that nothing can have would never be found, and so would forbid nothing."""
    for name in names:
        if not name.strip() or re.search(r"[,;|\n]", name.strip()):
            raise Invalid(f'"{name}" is not one name. Write several as a list: [a, b].', option)
        if "{{" in name or "\\" in name:
            raise Invalid(f'"{name}" is not a name. Use * for any text; only a suite-wide check is a template.', option)


@lru_cache(maxsize=4096)
def same_name(name: str) -> str:
    return name.strip().casefold()


@lru_cache(maxsize=1024)
def any_of(patterns: tuple[str, ...], loosely: bool = False) -> re.Pattern[str]:
    """Matches a whole name in any letter case, with * for any text. `loosely`, a dot, dash and underscore are alike."""
    parts = ["".join(_as_pattern(char, loosely) for char in pattern.strip()) for pattern in patterns]
    return re.compile("|".join(map(translate, parts)) or r"(?!)", re.IGNORECASE)


def _as_pattern(char: str, loosely: bool) -> str:
    return "[._-]" if loosely and char in "._-" else f"[{char}]" if char in "[?" else char
