"""The check for a pattern."""

from typing import ClassVar

from evalgate.checks.base import Check, Grade, Subject
from evalgate.core import selectors
from evalgate.core.errors import Invalid
from evalgate.files.workspace import Workspace


class Regex(Check, frozen=True):
    """The pattern matches somewhere in the answer, as the answer was written."""

    value: str
    case_sensitive: bool = True
    whole_word: bool = False

    patterns: ClassVar[tuple[str, ...]] = ("value", "pattern")

    def validate(self, workspace: Workspace) -> None:
        if not self.value:
            raise Invalid("the pattern is empty, and would match every answer.")
        selectors.pattern(self.value, self.case_sensitive)

    def evaluate(self, subject: Subject) -> Grade:
        source = rf"(?<!\w)(?:{self.value})(?!\w)" if self.whole_word else self.value
        match = selectors.pattern(source, self.case_sensitive).search(subject.text, timeout=selectors.patience.get())
        return Grade(True, f"matches /{self.value}/") if match else Grade(False, f"does not match /{self.value}/")
