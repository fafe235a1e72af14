"""From what an application replied to a response."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from evalgate.calls.errors import CallError
from evalgate.core.codec import as_text, decode, encode, mend
from evalgate.core.convert import convert, plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Response, ToolCall, Turn, Usage
from evalgate.core.selectors import json_path
from evalgate.files.workspace import Workspace
from evalgate.llm.messages import read_ending
from evalgate.targets.base import Target

TURN_FIELDS = frozenset(Turn.__struct_fields__)

_REASONS = ("finish_reason", "stop_reason", "done_reason")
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
        if self.output not in ("$", "$.error") and (error := reported_error(data)):
            raise CallError(f"the reply reports an error: {error}")
        if reason := finish_reason(data):
            fields = ending_fields(reason) | fields
        fields |= self.select([data])
        return Response((read_turn(fields),))

    def select(self, events: list[Any], last: Sequence[Any] = ()) -> dict[str, Any]:
        """What the paths select. The pieces of the answer are joined; of the others, the last counts.

        A stream's `last` event may repeat the answer, so it gives the answer only if nothing else does.
        """
        fields: dict[str, Any] = {}
        for field, path in self._paths.items():
            found, late = (
                [v for event in part for v in path.select(event) if v is not None] for part in (events, last)
            )
            if field != "output":
                fields[field] = next(reversed(found + late), None)
            elif found or late:
                fields[field] = "".join(map(as_text, found or late))
            else:
                raise CallError(f"{path.source} selects nothing in the reply: {as_text([*last, *events][-1])[:4000]}")
        return fields


def reported_error(data: Any) -> str | None:
    """What a reply's `error` key says, unless it is one of the ways of saying that there was none."""
    error = data.get("error") if isinstance(data, dict) else None
    if not error or (isinstance(error, dict) and not any(error.values())):
        return None
    text = as_text(plain(error))
    return None if text.strip().lower() in ("false", "0", "no", "none", "null") else text


def finish_reason(data: Any) -> Any:
    """Why the model stopped, where the reply or event is a provider's: OpenAI's, Anthropic's or Ollama's."""
    if not isinstance(data, dict):
        return None
    choices = data.get("choices")
    parts = [data, data.get("delta"), *(choices if isinstance(choices, list) else ())]
    return next((part[key] for part in parts if isinstance(part, dict) for key in _REASONS if part.get(key)), None)


def ending_fields(reason: Any) -> dict[str, bool]:
    return dict(zip(("cut_off", "refused"), read_ending(reason), strict=True))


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
