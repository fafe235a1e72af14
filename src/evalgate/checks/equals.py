"""The check for an exact answer."""

from contextlib import suppress
from typing import Any

from msgspec import UNSET

from evalgate.checks.base import Check, Grade, Subject
from evalgate.core.codec import as_text
from evalgate.core.selectors import json_in
from evalgate.core.text import fold


class Equals(Check, frozen=True):
    """The answer is this text or, for a mapping or a list, this JSON."""

    value: str | dict[str, Any] | list[Any]
    case_sensitive: bool = False

    def evaluate(self, subject: Subject) -> Grade:
        wanted = f'"{self.value}"' if isinstance(self.value, str) else as_text(self.value)
        if self._matches(subject):
            return Grade(True, f"equals {wanted}")
        return Grade(False, f'expected {wanted}, got "{subject.text}"')

    def _matches(self, subject: Subject) -> bool:
        if isinstance(self.value, str) and isinstance(subject.selected, str | type(UNSET)):
            return subject.folded(self.case_sensitive) == fold(self.value, self.case_sensitive)
        with suppress(ValueError):
            wanted = json_in(self.value) if isinstance(self.value, str) else self.value
            return same_json(wanted, json_in(subject.text))
        return subject.folded() == fold(as_text(self.value))


def same_json(left: Any, right: Any) -> bool:
    """Equality in which 1 is 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
