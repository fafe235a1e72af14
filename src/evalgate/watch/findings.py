"""A failure seen in the logs, and all that was done about it."""

import re
from typing import Literal

from msgspec import Struct

from evalgate.core.case import Message

KEPT_IDS = 10_000
KEPT_MARKS = 100_000  # of a finding's rows, by which one that is read again is known

Stage = Literal["found", "rule", "fixed", "unfixed", "not reproduced"]


class Citation(Struct, frozen=True):
    source: str
    quotation: str


class Example(Struct, frozen=True):
    """A row of the finding, without secrets or personal data."""

    input: str
    output: str
    messages: list[Message] = []
    context: list[str] = []
    tools: list[str] | None = None


class Trial(Struct, frozen=True):
    """One edit of the prompt, and how it fared."""

    edit: str
    passed: bool
    outcome: str


class Finding(Struct, kw_only=True):
    id: str
    problem: str
    check: str | None = None  # the suite-wide check that found it; with none, the judge did
    citations: list[Citation] = []
    example: Example
    log_ids: list[str] = []
    rows: int = 0
    stage: Stage = "found"
    rule: dict[str, object] | None = None  # a case, as it is written in a file
    trials: list[Trial] = []
    prompts: tuple[str, str] | None = None  # the one that it was gated against, and the one that passed
    branch: str | None = None
    pull_request: str | None = None
    obstacle: str | None = None  # why its last step could not be done


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower()))


def are_alike(one: Finding, other: Finding) -> bool:
    """For the judge's: their answers share most of their words, or many and a cited source."""
    if one.id == other.id:  # an answer such as "Yes." has no word to share
        return True
    ours, theirs = words_of(one.example.output), words_of(other.example.output)
    shared = len(ours & theirs) / max(len(ours | theirs), 1)
    same_source = not {each.source for each in one.citations}.isdisjoint(each.source for each in other.citations)
    return one.check is None is other.check and shared >= (0.4 if same_source else 0.75)
