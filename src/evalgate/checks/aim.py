"""Aiming a check at part of the answer."""

from msgspec import UNSET

from evalgate.checks.base import Check, Subject
from evalgate.core import selectors
from evalgate.core.codec import as_text


class NothingSelected(Exception):
    """This fails the check, even one that is negated."""


def parts_of(subject: Subject, check: Check) -> list[Subject]:
    """Everything that the check's path selects, then every match of its pattern in that."""
    parts = [(subject.text, UNSET)]
    if check.path is not None:
        try:
            data = selectors.json_in(subject.text)
        except ValueError:
            raise NothingSelected(f"the answer is not JSON, so {check.path} selects nothing") from None
        parts = [(as_text(value), value) for value in selectors.json_path(check.path).select(data)]
        if not parts:
            raise NothingSelected(f"{check.path} selects nothing")
    if check.pattern is not None:
        pattern = selectors.pattern(check.pattern)
        matches = [m for text, _ in parts for m in pattern.finditer(text, timeout=selectors.patience.get())]
        groups = [next((g for g in m.groups() if g is not None), m[0]) for m in matches if m[0]]
        parts = [(text, UNSET) for text in groups]
        if not parts:
            raise NothingSelected(f"/{check.pattern}/ selects nothing")
    return [Subject(text, subject.case, subject.response, subject.workspace, value) for text, value in parts]
