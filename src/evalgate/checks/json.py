"""Checks for structured answers."""

from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import UNSET

from evalgate.checks.base import Check, Grade, Subject
from evalgate.core.case import Dimension
from evalgate.core.codec import encode
from evalgate.core.convert import plain
from evalgate.core.selectors import json_in
from evalgate.files.json import parse_json
from evalgate.files.text import read_text
from evalgate.files.workspace import Workspace
from evalgate.files.yaml import read_yaml

if TYPE_CHECKING:
    from evalgate.core.schemas import Schema


class IsJson(Check, frozen=True):
    """The whole answer is JSON (true), or is not (false)."""

    value: bool = True
    allow_fence: bool = False

    default_dimension: ClassVar[Dimension] = "format"

    def evaluate(self, subject: Subject) -> Grade:
        try:
            json_in(subject.text, self.allow_fence)
        except ValueError as error:
            return Grade(not self.value, _not_json(subject.text, error))
        return Grade(self.value, "the answer is JSON")


class JsonSchema(Check, frozen=True):
    """The answer is JSON that meets the schema, which is written in place or names a file."""

    value: str | dict[str, Any]
    allow_fence: bool = False

    default_dimension: ClassVar[Dimension] = "format"

    @classmethod
    def inline(cls, options: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
        return options | {"value": read_schema(options["value"], workspace)} if "value" in options else options

    def validate(self, workspace: Workspace) -> None:
        compiled_schema(self.value)

    def evaluate(self, subject: Subject) -> Grade:
        try:
            data = plain(json_in(subject.text, self.allow_fence) if subject.selected is UNSET else subject.selected)
        except ValueError as error:
            return Grade(False, _not_json(subject.text, error))
        problems = compiled_schema(self.value).departures(data)
        return Grade(not problems, "; ".join(problems) or "the answer meets the schema")


def read_schema(written: Any, workspace: Workspace) -> Any:
    """A schema that is written in place, or the one in the file that it names."""
    if not isinstance(written, str) or "{{" in written:
        return written
    path = workspace.file(workspace.environment.expand(written))
    return plain(parse_json(read_text(path)) if path.suffix.lower() == ".json" else read_yaml(path))


def compiled_schema(schema: Any) -> "Schema":
    from evalgate.core.schemas import compiled

    return compiled(encode(schema))


def _not_json(text: str, error: ValueError) -> str:
    fenced = text.lstrip().startswith("```")
    return f"the answer is not JSON: {'it is in a code fence (see allow_fence)' if fenced else error}"
