"""From the fields that an application or a recording gives to a turn."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from evalgate.calls.errors import CallError
from evalgate.core.codec import as_text, mend
from evalgate.core.convert import convert, plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Turn, Usage
from evalgate.core.tool_calls import read_call
from evalgate.traces.conventions import Document, read_document
from evalgate.traces.evidence import with_spans
from evalgate.traces.spans import read_spans

TURN_FIELDS = frozenset(Turn.__struct_fields__) - {"input"}
MAX_CALLS = 10_000  # in one turn

_USAGE_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
_USAGE_NAMES |= {name: name for name in Usage.__struct_fields__}


def read_turn(fields: Mapping[str, Any]) -> Turn:
    """Raises CallError. Evidence that cannot be read leaves a gap, which harms only the checks that need it."""
    output = fields.get("output")
    if output is None and not (fields.get("refused") or fields.get("tool_calls")):
        raise CallError("the reply's output is null")
    try:
        text = "" if output is None else mend(str(output)) if isinstance(output, str) else as_text(plain(output))
        if len(fields) == 1:
            return Turn(text)
        shaped = {name: value for name, value in fields.items() if name not in _READERS} | {"output": text}
        if isinstance(usage := fields.get("usage"), dict):
            shaped["usage"] = {_USAGE_NAMES[key]: n for key, n in usage.items() if key in _USAGE_NAMES} or None
        turn = convert(shaped, Turn)
    except Invalid as error:
        raise CallError(f"the reply cannot be read: {error}") from None
    for name, add in _READERS.items():
        if (written := fields.get(name)) is not None:
            try:
                turn = add(turn, written)
            except Invalid as error:
                turn = replace(turn, evidence_gap=turn.evidence_gap or f"the {name} cannot be read: {error}")
    return turn


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _with_calls(turn: Turn, written: Any) -> Turn:
    if len(calls := listed(written)) > MAX_CALLS:
        raise Invalid(f"there are over {MAX_CALLS:,}.")
    return replace(turn, tool_calls=tuple(map(read_call, calls)))


def _with_sources(turn: Turn, written: Any) -> Turn:
    items = plain(listed(written))
    documents = list(map(read_document, items))
    sources = tuple(document.source or as_text(item) for document, item in zip(documents, items, strict=True))
    return replace(turn, sources=sources, context=tuple(d.content for d in documents if d.content) or None)


def _with_context(turn: Turn, written: Any) -> Turn:
    items = plain(listed(written))
    documents = [read_document(item) if isinstance(item, dict) else Document(None, None) for item in items]
    passages = tuple(document.content or as_text(item) for document, item in zip(documents, items, strict=True))
    named = tuple(document.source for document in documents if document.source) or None
    return replace(turn, context=passages, sources=named if turn.sources is None else turn.sources)


_READERS: dict[str, Callable[[Turn, Any], Turn]] = {  # spans come last, since they add to the others
    "tool_calls": _with_calls,
    "sources": _with_sources,
    "context": _with_context,
    "spans": lambda turn, written: with_spans(turn, read_spans(written)),
}
