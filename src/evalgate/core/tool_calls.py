"""Tool calls, in the shapes that providers and agent frameworks give them."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from evalgate.core.codec import as_text, decode, encode
from evalgate.core.convert import plain_json
from evalgate.core.errors import Invalid
from evalgate.core.response import ToolCall
from evalgate.core.text import letters_of, shorten

_SPELLINGS = {
    "name": ("name", "tool", "tool_name", "toolName"),
    "arguments": ("arguments", "args", "input", "parameters", "params", "kwargs", "tool_input"),
    "result": ("result", "output", "response", "observation", "result_summary", "resultSummary"),
    "id": ("id", "call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId"),
    "error": ("error",),
}
_FIELD_OF = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}


def fields_of(written: dict[str, Any]) -> dict[str, Any]:
    """What a call, a piece of one or its result says, under our names."""
    if isinstance(inner := written.get("function") or written.get("custom"), dict):  # OpenAI's shape
        written = written | inner
    fields = {_FIELD_OF[key]: value for key, value in written.items() if key in _FIELD_OF and value is not None}
    if "call_id" in written:  # beside it, OpenAI's "id" is that of the item
        fields["id"] = written["call_id"]
    return fields


def read_call(written: Any) -> ToolCall:
    """Raises Invalid."""
    if isinstance(written, ToolCall):
        return written
    fields = {"name": written}
    if isinstance(written, dict):
        fields = written if written.keys() <= _SPELLINGS.keys() else fields_of(written)
    name, call_id, error = fields.get("name"), fields.get("id"), fields.get("error")
    if not isinstance(name, str) or not name:
        raise Invalid(f"a tool call has no name: {shorten(as_text(plain_json(written)), 200)}")
    return ToolCall(
        str(name),
        read_arguments(fields.get("arguments")),
        plain_json(fields.get("result")),
        None if call_id is None else str(call_id),
        as_text(plain_json(error)) if error else None,
    )


def as_sent(call: ToolCall) -> dict[str, Any]:
    """In OpenAI's shape, for a conversation's history."""
    arguments = as_text(call.arguments if isinstance(call.arguments, dict) else {})  # servers refuse broken JSON
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def read_arguments(sent: Any) -> Any:
    """Arguments often come as JSON in a text. What a model got wrong is kept as the text that it was."""
    if type(sent) is str:
        with suppress(ValueError):
            sent = decode(sent or "{}")
    return plain_json(sent)


def join_pieces(pieces: Iterable[Any]) -> list[Any]:
    """Whole calls, from a stream in which one event names a call and others add arguments or its result."""
    calls: list[Any] = []
    latest: dict[Hashable, dict[str, Any]] = {}
    for piece in pieces:
        if not isinstance(piece, dict):
            calls.append(piece)
            continue
        fields = {field: value for field, value in fields_of(piece).items() if value != "" or field == "arguments"}
        key = str(fields.get("id", piece.get("index")))
        call = latest.get(key)
        if call is None or ("name" in fields and not _completes(fields, call)):
            calls.append(fields)
            latest[key] = latest[str(piece.get("index"))] = fields
            continue
        if isinstance(more := fields.get("arguments"), str) and ("name" not in fields or not _is_whole(more)):
            fields["arguments"] = f"{call.get('arguments') or ''}{more}"
        call.update(fields)
    return calls


def _is_whole(arguments: str) -> bool:
    return bool(arguments) and isinstance(read_arguments(arguments), dict)


def _completes(fields: dict[str, Any], call: dict[str, Any]) -> bool:
    more = "id" in fields or "result" in fields
    return more and fields["name"] == call.get("name") and "result" not in call and "error" not in call


def merge_calls(seen: Sequence[ToolCall], told: Sequence[ToolCall]) -> tuple[ToolCall, ...]:
    """One list from two accounts of the same turn. A call that is in both counts once, and `seen` gives the order."""
    if not seen or not told:
        return (*seen, *told)
    if [(call.name, call.arguments) for call in seen] == [(call.name, call.arguments) for call in told]:
        return tuple(map(_completed, seen, told))
    twins: dict[int, int] = {}  # from told to seen
    for key in _LIKENESSES:
        free: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        taken = set(twins.values())
        for index, call in enumerate(seen):
            if index not in taken:
                free[key(call)].append(index)
        for index, call in enumerate(told):
            if index not in twins and (alike := free.get(key(call))):
                twins[index] = alike.popleft()
        if len(twins) == min(len(seen), len(told)):
            break
    merged = [[], *([call] for call in seen)]
    place = 0
    for index, call in enumerate(told):
        if index in twins:
            place = twins[index] + 1
            merged[place][0] = _completed(merged[place][0], call)
        else:
            merged[place].append(call)
    return tuple(call for group in merged for call in group)


_LIKENESSES: tuple[Callable[[ToolCall], Hashable], ...] = (  # the surest first
    lambda call: (call.name, call.id or encode(call.arguments)),
    lambda call: (call.name, encode(call.arguments)),
    lambda call: letters_of(call.name),
)


def _completed(seen: ToolCall, told: ToolCall) -> ToolCall:
    # OpenInference records a lone argument without its name.
    named = isinstance(seen.arguments, dict) or told.arguments is None
    return replace(
        seen,
        arguments=seen.arguments if named else told.arguments,
        result=told.result if seen.result is None else seen.result,
        id=seen.id or told.id,
        error=seen.error or told.error,
    )
