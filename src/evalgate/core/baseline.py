"""A baseline, and what comparing a run with it found."""

from typing import Literal

from msgspec import Struct

from evalgate.core.rate import Rate

GIT = "git:"  # starts the name of a baseline that is a commit

Draws = Literal["both", "candidate", "neither"]  # which targets can be called again
Finding = Literal["broken", "cleared", "undecided"]


class OldCase(Struct, array_like=True, gc=False):
    """A case as the baseline had it and, if the baseline is a stored one, how it did."""

    id: str
    version: str  # of its content and then, after a dash, of the suite-wide checks and the judges
    can_block: bool
    waived: bool
    outcomes: list[bool | None] = []  # None for an error
    passed: bool = False
    answer: str = ""
    latency_ms: float | None = None
    cost: float | None = None
    error: str = ""  # its first


class Changes(Struct, frozen=True, omit_defaults=True):
    """How the suite differs from the baseline's. The first five hold ids."""

    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    vanished: tuple[str, ...] = ()  # the ones that could block, no longer can, and were not archived
    waived: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()  # of the policy, the suite-wide checks and the judges, in words
    unread: str | None = None  # why the old cases are unknown


class Seen(Struct, frozen=True):
    """The cases in which something happened, and the first time that it did, in words."""

    ids: tuple[str, ...]
    first: str


class Baseline(Struct, frozen=True, kw_only=True):
    name: str  # as it was given
    label: str
    draws: Draws
    changes: Changes
    run: str | None = None  # the linked run of a live one
    commit: str | None = None
    saved: str | None = None  # the hash of a stored one's OldCases
    prompt: str | None = None  # the hash of its text


class Growth(Struct, frozen=True):
    before: float
    after: float


class Comparison(Struct, frozen=True, kw_only=True):
    baseline: str
    regressed: bool
    broken: tuple[str, ...]  # the cases that are confirmed to be
    worse: int  # this and the next count cases, in the first round
    better: int
    p_value: float  # of the sign test on the first round's pairs of samples
    paired: int  # cases
    cleared: tuple[str, ...]
    undecided: tuple[str, ...]
    fixed: tuple[str, ...]
    unpaired_failures: tuple[str, ...]
    suite: Finding
    change: Rate | None  # in pass rate, from -1 to 1, over all looks at the suite
    looks: int
    pairs: int
    samples_to_settle: int | None
    sighted: Seen | None  # a further sample failed a blocking check
    erred: Seen | None  # a further sample of the candidate did
    erred_before: Seen | None  # every first sample of the baseline did
    missing: int  # results that were planned and are not stored
    latency_ms: Growth | None  # medians
    cost: Growth | None  # means
    changes: Changes
