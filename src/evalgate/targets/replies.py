"""From what an application replied to the fields of a turn."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from evalgate.calls.errors import CallError
from evalgate.core.codec import as_text, decode, encode
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Turn
from evalgate.core.selectors import json_path
from evalgate.core.tool_calls import join_pieces, merge_calls, read_call
from evalgate.core.transcript import as_one_turn, is_transcript, read_transcript
from evalgate.llm.messages import read_ending
from evalgate.targets.aievalgate import fields_from_aievalgate
from evalgate.targets.turns import TURN_FIELDS, listed, read_turn

LISTS = ("tool_calls", "sources", "context", "spans", "messages")

_REASONS = ("finish_reason", "stop_reason", "done_reason")
_USUAL_KEYS = TURN_FIELDS | {"messages"}


class Replies:
    """Reads replies by their usual keys, or by JSON paths. Its methods raise CallError."""

    def __init__(self, paths: Mapping[str, str | None], omits_empty: bool) -> None:
        self._paths = {field: json_path(path) for field, path in paths.items() if path}
        self._output = paths["output"]
        self._omits_empty = omits_empty

    def read_text(self, text: str, request: Request) -> Turn:
        """A reply that may be JSON."""
        start = text.lstrip()[:1]
        if not self._paths and start != "{" and not (start == "[" and ('"assistant"' in text or '"ai"' in text)):
            return self.plain(text)
        try:
            data = decode(text)
        except ValueError as error:
            if self._paths:
                raise CallError(f"the reply is not JSON ({error}): {text[:4000]}") from None
            return self.plain(text)
        return self.read_data(data, request, text)

    def plain(self, text: str) -> Turn:
        return Turn(text, tool_calls=(), sources=()) if self._omits_empty else Turn(text)

    def read_data(self, data: Any, request: Request, text: str | None = None) -> Turn:
        """JSON data. With no key or path for the answer, all of it is the answer."""
        fields = {} if self._output else _usual_fields(data)
        if not fields and "messages" not in self._paths:
            fields = {"output": data if text is None else text}
        if self._output not in ("$", "$.error") and (error := reported_error(data)):
            raise self.with_tools(CallError(f"the reply reports an error: {error}"), [data])
        if reason := finish_reason(data):
            fields = ending_fields(reason) | fields
        if self._paths:
            fields |= self.answer([data]) | self.evidence([data])
        return self.turn(fields, request)

    def answer(self, events: list[Any], last: Sequence[Any] = ()) -> dict[str, Any]:
        """The pieces that the answer's path selects, joined.

        A stream's `last` event may repeat the answer, so it gives the answer only if nothing else does.
        """
        if (path := self._paths.get("output")) is None:
            return {}
        for part in (events, last):
            if found := [value for event in part for value in path.select(event) if value is not None]:
                return {"output": "".join(map(as_text, found))}
        if "tool_calls" in self._paths and self.evidence([*events, *last]).get("tool_calls"):
            return {"output": ""}
        raise CallError(f"{path.source} selects nothing in the reply: {as_text([*last, *events][-1])[:4000]}")

    def evidence(self, events: list[Any], names: Sequence[str] = ()) -> dict[str, Any]:
        """What the other paths select. Lists are joined, and of the rest the last counts.

        An event of a stream can also be reached by its name, as if that were a key.
        """
        fields: dict[str, Any] = {}
        for field, path in self._paths.items():
            if field == "output":
                continue
            found = [path.select(event) for event in events]
            for index, name in enumerate(names):
                found[index] = found[index] or path.select({name: events[index]})
            values = [value for selected in found for value in selected if value is not None]
            if field not in LISTS:
                fields[field] = next(reversed(values), None)
            elif any(found) or self._omits_empty or any(map(path.finds_none, events)):
                items = [item for value in values for item in listed(value)]
                fields[field] = join_pieces(items) if names and field == "tool_calls" else items
        return fields

    def with_tools(self, error: CallError, events: list[Any], names: Sequence[str] = ()) -> CallError:
        """The error, with the tools that the reply shows to have been called."""
        with suppress(CallError):
            fields = (events[0] if events and isinstance(events[0], dict) else {}) | self.evidence(events, names)
            turn = read_turn({"output": "", "tool_calls": fields.get("tool_calls"), "spans": fields.get("spans")})
            error.tools = [call.name for call in turn.tool_calls or ()]
        return error

    def turn(self, fields: dict[str, Any], request: Request) -> Turn:
        if (messages := fields.pop("messages", None)) is not None:
            fields = _with_messages(fields, messages, request)
        if self._omits_empty:
            fields |= {name: [] for name in ("tool_calls", "sources") if fields.get(name) is None}
        return read_turn(fields)


def _usual_fields(data: Any) -> dict[str, Any]:
    """Nothing, if the reply is in no shape that we know."""
    if not isinstance(data, dict):
        return {"messages": data} if is_transcript(data) else {}
    if "output" in data or is_transcript(data.get("messages")):
        fields = {key: value for key, value in data.items() if key in _USUAL_KEYS}
        if "messages" in fields and not is_transcript(fields["messages"]):
            del fields["messages"]
        if others := {key: value for key, value in data.items() if key not in fields}:
            fields.setdefault("metadata", others)
        return fields
    try:
        return {name: value for name, value in (fields_from_aievalgate(data) or {}).items() if name != "id"}
    except Invalid as error:
        raise CallError(f"the run result cannot be read: {error}") from None


def _with_messages(fields: dict[str, Any], messages: Any, request: Request) -> dict[str, Any]:
    try:
        turns = _since_input(read_transcript(messages), request)
        if not turns:
            raise Invalid("none answers the input.")
    except Invalid as error:
        gap = f"the reply's messages cannot be read: {error}"
        if fields.get("output") is None:
            raise CallError(gap) from None
        return {"evidence_gap": gap} | fields
    return over_messages(as_one_turn(turns), fields)


def over_messages(said: Turn, fields: dict[str, Any]) -> dict[str, Any]:
    """A reply's own fields stand over what its messages say, but a call in either was made."""
    given = {name: value for name, value in fields.items() if value is not None}
    if "tool_calls" in given:
        with suppress(Invalid):  # read_turn notes the gap
            given["tool_calls"] = merge_calls(said.tool_calls or (), list(map(read_call, listed(given["tool_calls"]))))
    return {
        "output": said.output,
        "reasoning": said.reasoning,
        "refused": said.refused,
        "tool_calls": said.tool_calls,
    } | given


def _since_input(turns: list[Turn], request: Request) -> list[Turn]:
    """An agent with memory returns the whole conversation, and may have reworded the inputs."""
    earlier = request.messages[:-1]
    if asking := [index for index, turn in enumerate(turns) if turn.input == request.input]:
        repeats = sum(message["role"] == "user" and message.get("content") == request.input for message in earlier)
        return turns[asking[min(repeats, len(asking) - 1)] :]
    start = 0
    for answer in (message.get("content") for message in earlier if message["role"] == "assistant"):
        start = next((index + 1 for index in range(start, len(turns)) if turns[index].output == answer), start)
    return turns[start:]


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


def as_data(value: Any) -> Any:
    """A Python object as JSON data. Raises CallError."""
    try:
        builtins = msgspec.to_builtins(value, enc_hook=_model_as_data, str_keys=True, builtin_types=(bytes, bytearray))
        return decode(encode(plain(builtins)))
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise CallError(f"the reply cannot be read: {error}") from None


def _model_as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic's
        return value.model_dump()
    if hasattr(value, "tolist"):  # NumPy's
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not text or JSON data")
