"""From what an application replied to a response."""

from collections.abc import Mapping
from typing import Any

import msgspec

from evalgate.calls.errors import CallError
from evalgate.core.codec import as_text, decode, encode, mend
from evalgate.core.convert import convert, plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Response, ToolCall, Turn, Usage
from evalgate.core.selectors import json_path
from evalgate.files.workspace import Workspace
from evalgate.targets.base import Target

TURN_FIELDS = frozenset(Turn.__struct_fields__)

_USAGE_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
_USAGE_NAMES |= {name: name for name in Usage.__struct_fields__}


class Application(Target, kw_only=True):
    """A target that replies with text or JSON. Each of these options is a JSON path into the reply."""

    output: str | None = None
    usage: str | None = None
    cost: str | None = None

    def load(self, workspace: Workspace) -> None:
        paths = {"output": self.output, "usage": self.usage, "cost": self.cost}
        self._paths = {field: json_path(path) for field, path in paths.items() if path}

    def read_text(self, text: str) -> Response:
        """A reply that may be JSON."""
        if not self._paths and not text.lstrip().startswith("{"):
            return Response((Turn(text),))
        try:
            data = decode(text)
        except ValueError as error:
            if self._paths:
                raise CallError(f"the reply is not JSON ({error}): {text[:4000]}") from None
            return Response((Turn(text),))
        return self.read_data(data, text)

    def read_data(self, data: Any, text: str | None = None) -> Response:
        """JSON data. With no `output` key or path, all of it is the answer."""
        if self.output is None and isinstance(data, dict) and "output" in data:
            fields = {key: value for key, value in data.items() if key in TURN_FIELDS}
            if others := {key: value for key, value in data.items() if key not in TURN_FIELDS}:
                fields.setdefault("metadata", others)
        else:
            fields = {"output": data if text is None else text}
        if self.output != "$" and isinstance(data, dict) and data.get("error"):
            raise CallError(f"the reply reports an error: {as_text(data['error'])}")
        fields |= self.select([data])
        return Response((read_turn(fields),))

    def select(self, events: list[Any]) -> dict[str, Any]:
        """What the paths select. The pieces of the answer are joined; of the others, the last counts."""
        fields: dict[str, Any] = {}
        for field, path in self._paths.items():
            found = [value for event in events for value in path.select(event) if value is not None]
            if field == "output" and not found:
                raise CallError(f"{path.source} selects nothing in the reply: {as_text(events[-1])[:4000]}")
            if found:
                fields[field] = "".join(map(as_text, found)) if field == "output" else found[-1]
        return fields


def read_turn(fields: Mapping[str, Any]) -> Turn:
    """A turn from its fields as an application gives them. Raises CallError."""
    output = fields.get("output")
    if output is None and not (fields.get("refused") or fields.get("tool_calls")):
        raise CallError("the reply's output is null")
    try:
        text = "" if output is None else mend(str(output)) if isinstance(output, str) else as_text(plain(output))
        if len(fields) == 1:
            return Turn(text)
        shaped = {**fields, "output": text}
        if isinstance(usage := fields.get("usage"), dict):
            shaped["usage"] = {_USAGE_NAMES[key]: n for key, n in usage.items() if key in _USAGE_NAMES} or None
        if isinstance(sources := fields.get("sources"), list):
            shaped["sources"] = [as_text(plain(source)) for source in sources]
        if isinstance(calls := fields.get("tool_calls"), list):
            shaped["tool_calls"] = [_tool_call(call) for call in calls]
        return convert(shaped, Turn)
    except Invalid as error:
        raise CallError(f"the reply cannot be read: {error}") from None


def _tool_call(call: Any) -> Any:
    if not isinstance(call, dict):
        return {"name": call}
    call = call.get("function") if isinstance(call.get("function"), dict) else call  # OpenAI's shape
    return {key: value for key, value in call.items() if key in ToolCall.__struct_fields__}


def as_data(value: Any) -> Any:
    """A Python object as JSON data. Raises CallError."""
    try:
        return decode(
            encode(
                plain(
                    msgspec.to_builtins(value, enc_hook=_model_as_data, str_keys=True, builtin_types=(bytes, bytearray))
                )
            )
        )
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise CallError(f"the reply cannot be read: {error}") from None


def _model_as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic's
        return value.model_dump()
    if hasattr(value, "tolist"):  # NumPy's
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not text or JSON data")
