"""Aiming a check at some turns of a conversation, and at part of an answer."""

from msgspec import UNSET
from msgspec.structs import replace

from evalgate.checks.base import CannotCheck, Check, Subject
from evalgate.core import selectors
from evalgate.core.codec import as_text
from evalgate.core.response import Response
from evalgate.core.text import plural


class NothingSelected(Exception):
    """This fails the check, even one that is negated."""


def turns_of(subject: Subject, which: str | None) -> list[tuple[int | None, Subject]]:
    """Each chosen turn as a response of its own, with its index. With no choice, the whole conversation."""
    response = subject.response
    count = len(response.turns)
    if which is not None and which.isdigit() and int(which) > count:
        raise CannotCheck(f"the conversation has only {plural(count, 'turn')}")
    if which is None or count == 1:
        return [(None, subject)]
    chosen = range(count) if which == "each" else [count - 1 if which == "last" else int(which) - 1]
    gap = response.whole and response.whole.evidence_gap
    turns = {
        index: replace(response.turns[index], evidence_gap=gap) if gap else response.turns[index] for index in chosen
    }
    return [
        (i, replace(subject, text=turn.output, response=Response((turn,)), earlier=response.turns[:i], _folded={}))
        for i, turn in turns.items()
    ]


def parts_of(subject: Subject, check: Check) -> list[Subject]:
    """Everything that the check's path selects, then every match of its pattern in that."""
    if check.path is None and check.pattern is None:
        return [subject]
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
    return [replace(subject, text=text, selected=value, _folded={}) for text, value in parts]
