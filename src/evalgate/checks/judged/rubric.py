"""A judged check in the user's own words."""

from typing import ClassVar

from msgspec import Struct

from evalgate.checks.base import Grade, Subject
from evalgate.checks.judged.base import Judged
from evalgate.checks.judged.material import Material
from evalgate.core.errors import Invalid
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace
from evalgate.llm.questions import Question


class _Verdict(Struct, gc=False):
    reason: str
    passed: bool


class Rubric(Judged, frozen=True):
    """A judge finds that the answer meets this requirement."""

    value: str

    prompt: ClassVar[str] = (
        "Decide whether the answer meets this requirement, and ignore its other merits and faults.\n"
        "What it forbids is forbidden in the assistant's earlier replies too.\n"
        "Requirement: {}\n"
        'Explain in "reason", in a sentence or two. Then set "passed" to true if it is met, and false if it is not.'
    )

    def validate(self, workspace: Workspace) -> None:
        if not fold(self.value):
            raise Invalid("the rubric is empty.")

    async def evaluate(self, subject: Subject) -> Grade:
        material = Material(subject).text(conduct=bool(subject.response.tool_calls))
        verdict = await self.ask(subject, Question(material, self.prompt.format(self.value), _Verdict))
        return Grade(verdict.passed, verdict.reason)
