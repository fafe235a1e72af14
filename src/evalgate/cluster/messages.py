"""All that passes through Temporal: ids, numbers and fixed words. The rest is in the store."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal[
    "done",
    "halted",  # the worker was told to take no more: by --fail-fast, or by the command that has the run
    "stopped",  # the worker found that the run cannot go on, and the store says why
]
REFUSED, UNFINISHED = "Refused", "Unfinished"  # the types of our failures

RUN_PIECE, RUN_CHORE = "run_piece", "run_chore"  # the activities


def run_queue(suite: str) -> str:
    """Each suite has its own, so that work reaches only the workers that have its files."""
    return f"evalgate/runs/{suite}"


def chore_queue(suite: str) -> str:
    """Apart from runs, so that neither waits for the other."""
    return f"evalgate/chores/{suite}"


@dataclass(frozen=True)
class SittingId:
    project: str
    run: str
    sitting: str  # new for each command that starts or resumes the run


@dataclass(frozen=True)
class PieceId:
    of: SittingId
    stage: int
    number: int


@dataclass(frozen=True)
class Sweep:
    """The pieces of a stage, from `first` on."""

    of: SittingId
    stage: int
    pieces: int
    workers: int
    heartbeat: float  # seconds of silence after which a worker's piece goes to another
    first: int = 0
    stops_early: bool = False  # under --fail-fast


@dataclass(frozen=True)
class Chore:
    """An errand of the web app's or, with no `errand`, a round of `watch` with these options."""

    project: str
    heartbeat: float
    errand: str | None = None
    target: str | None = None
    push: bool = False
    judge_budget: int | None = None
    max_cost: float | None = None
    json: bool = False
    version: str | None = None  # of the EvalGate that asked for it, which the worker must have
