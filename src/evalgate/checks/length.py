"""The check for an answer's length."""

from typing import ClassVar, Literal

from evalgate.checks.base import Check, Grade, Subject
from evalgate.core.case import Dimension
from evalgate.core.errors import Invalid
from evalgate.core.response import Count
from evalgate.files.workspace import Workspace


class Length(Check, frozen=True):
    """The answer's length is within the bounds, both included."""

    max: Count | None = None
    min: Count | None = None
    unit: Literal["characters", "words", "lines"] = "characters"

    default_dimension: ClassVar[Dimension] = "format"

    def validate(self, workspace: Workspace) -> None:
        if self.min is None and self.max is None:
            raise Invalid("give min, max or both.")
        if self.max is not None and (self.min or 0) > self.max:
            raise Invalid("min is above max, so no answer can pass.")

    def evaluate(self, subject: Subject) -> Grade:
        text = subject.text.strip()
        length = len(text if self.unit == "characters" else text.split() if self.unit == "words" else text.splitlines())
        if self.min is not None and length < self.min:
            return Grade(False, f"{length:,} {self.unit}, under the minimum of {self.min:,}")
        if self.max is not None and length > self.max:
            return Grade(False, f"{length:,} {self.unit}, over the maximum of {self.max:,}")
        return Grade(True, f"{length:,} {self.unit}")
