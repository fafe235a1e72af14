"""The check on a structured output's properties."""

from contextlib import suppress
from typing import ClassVar, Literal

from msgspec import UNSET

from evalgate.checks.base import Grade, Subject
from evalgate.checks.conduct import Conduct, from_findings, require_names
from evalgate.core.case import Dimension
from evalgate.core.errors import Invalid
from evalgate.core.selectors import json_in
from evalgate.files.workspace import Workspace

Kind = Literal["string", "number", "boolean", "bool", "object", "array", "null"]

_KINDS = {str: "string", int: "number", float: "number", bool: "boolean", dict: "object", list: "array"}


class OutputContract(Conduct, frozen=True):
    """The structured output, or else the answer as JSON, has these properties and lacks those."""

    forbidden: list[str] = []  # first, or a mapping of options would be read as the required properties
    required: dict[str, Kind] | None = None
    from_answer: bool = True

    default_dimension: ClassVar[Dimension] = "format"

    def validate(self, workspace: Workspace) -> None:
        if self.required is None and not self.forbidden:
            raise Invalid("give it required or forbidden properties.")
        require_names("forbidden", self.forbidden)

    def evaluate(self, subject: Subject) -> Grade:
        if not (self.required or self.forbidden):
            return Grade(True, "the contract asks for nothing")
        response = subject.response
        given = (part.structured_output for part in response.parts[response.answering :][::-1])
        data = next((value for value in given if value is not UNSET), UNSET)
        if data is UNSET and self.from_answer:
            with suppress(ValueError):
                data = json_in(subject.text)
        if not isinstance(data, dict):
            return Grade(False, "there is no structured output" if data is UNSET else "the output is not an object")
        findings = [f'"{name}" is forbidden' for name in self.forbidden if name in data]
        for name, wanted in (self.required or {}).items():
            if name not in data:
                findings.append(f'"{name}" is missing')
            elif (kind := _KINDS.get(type(data[name]), "null")) != ("boolean" if wanted == "bool" else wanted):
                findings.append(f'"{name}" is of the kind {kind}, not {wanted}')
        return from_findings(findings, "the output meets its contract")
