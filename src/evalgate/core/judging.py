"""What is stored about judges: each reply, the reviewers' personas, and calibrations."""

from typing import Literal

from msgspec import Struct

from evalgate.core.case import Spec
from evalgate.core.response import Usage
from evalgate.core.text import letters_of

Severity = Literal["P0", "P1", "P2", "P3"]

DEFAULT_JUDGE, EMBEDDINGS = "judge", "embeddings"  # the names of the two judges that have a key of their own


class Judgement(Struct, frozen=True, omit_defaults=True, gc=False):
    """One reply of a judge, usable or not."""

    check: str
    model: str
    version: str  # of the prompt
    draw: int
    reply: str
    calls: int = 1  # 0 if it came from the cache
    usage: Usage | None = None
    cost: float | None = None
    fault: str | None = None  # why it could not be used


class Persona(Struct, frozen=True, omit_defaults=True):
    name: str
    instructions: str
    judge: str | None = None


def reviewer_key(name: str) -> str:
    """ToolUseReviewer, tool-use-reviewer and "tool use" are one reviewer."""
    return letters_of(name).removesuffix("reviewer")


class Confusion(Struct, frozen=True):
    """A check's verdicts against labels. "True" and "false" say whether the check was right."""

    true_passes: int
    false_failures: int
    false_passes: int
    true_failures: int


class Calibration(Struct, frozen=True):
    check: Spec
    judge: str  # a digest of the judge's model, settings and prompt
    confusion: Confusion
    crowding: float = 1  # how many rows are worth one, since those that share an input tend to err together
    void: bool = False  # in a run: the judge is no longer that one
