"""A run: a snapshot of all that produces its results, and the plan of its work."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from evalgate.core.baseline import Baseline
from evalgate.core.case import Case, Selection, Spec
from evalgate.core.judging import Calibration, Persona
from evalgate.core.policy import Policy
from evalgate.core.result import Purpose


class Commit(Struct, frozen=True):
    sha: str
    branch: str | None
    dirty: bool  # tracked files had uncommitted changes


class Run(Struct, frozen=True, kw_only=True):
    """The snapshot. It holds no secret: `${NAME}` stays unexpanded in `target` and `checks`."""

    id: str
    created_at: datetime
    suite: str
    target_name: str
    target: Spec
    simulated: bool = False
    prompt: str | None = None  # the hash of its text, which is its version
    checks: tuple[Spec, ...] = ()  # applied to every case
    withheld: tuple[str, ...] = ()  # columns that hold expectations, so the target is not given them
    judges: dict[str, dict[str, Any]] = {}  # by name; none if no check needs one
    personas: tuple[Persona, ...] = ()
    calibrations: tuple[Calibration, ...] = ()
    policy: Policy
    samples: int = 1
    filter: Selection = Selection()  # from the command line
    baseline: Baseline | None = None
    uncompared: str | None = None  # why it lacks the baseline that it was to have, in a sentence or more
    is_baseline: bool = False  # it also holds the results that another run's comparison planned
    fail_fast: bool = False
    cases: int
    results: int  # as many as the first round has
    archived: int = 0
    commit: Commit | None = None
    fingerprints: dict[str, str] = {}  # what must be unchanged to resume, by the words that name it
    version: str  # EvalGate's

    def waives(self, case: Case) -> bool:
        """Whether `known_failure` keeps the case out of this run's verdict."""
        known = case.known_failure
        return known is not None and not self.policy.ai_only and self.created_at.date() <= known.until


class Planned(Struct, frozen=True, array_like=True, gc=False):
    """The samples of one case that a round asks for."""

    position: int  # the case's number in the run
    id: str
    hash: str
    samples: int
    first_sample: int = 0


class Batch(Struct, frozen=True):
    """The unit of work: a few hundred planned results of one round."""

    round: int
    number: int
    purpose: Purpose
    cases: tuple[Planned, ...]
    look: int = 0  # which look at the whole suite its confirming samples are for; 0 if they test single cases
