"""What one span says, in the GenAI and the OpenInference conventions."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from evalgate.core.codec import as_text, decode
from evalgate.core.convert import plain_json
from evalgate.core.errors import Invalid
from evalgate.core.response import Span, ToolCall, Turn, Usage
from evalgate.core.tool_calls import read_arguments
from evalgate.core.transcript import read_transcript
from evalgate.traces.otlp import DROPPED

Kind = Literal["tool", "model", "retrieval"]

_KINDS: dict[str, Kind] = {"execute_tool": "tool", "tool": "tool", "retrieval": "retrieval", "retriever": "retrieval"}
_KINDS |= dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "input.value", "ai.toolCall.args", "tool_arguments")
_RESULTS = ("gen_ai.tool.call.result", "output.value", "ai.toolCall.result", "tool_response")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_TOKENS = (
    ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
    ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
    ("gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning"),
)
_HIDDEN = "__REDACTED__"  # what OpenInference writes for content that it was told to hide
_NUMBERED = re.compile(r"(\d{1,9})\.(?:message\.|message_content\.|tool_call\.|document\.)?(.+)")


class Document(NamedTuple):
    source: str | None
    content: str | None


def kind_of(span: Span) -> Kind | None:
    attributes = span.attributes
    if attributes.get("traceloop.span.kind") == "tool":
        return "tool"
    if declared := attributes.get("gen_ai.operation.name") or attributes.get("openinference.span.kind"):
        return _KINDS.get(str(declared).lower())
    if span.signal != "span":  # a metric about a tool is no call of it
        return None
    if not attributes.keys().isdisjoint(_TOOL_NAMES) or span.name.startswith("execute_tool "):
        return "tool"
    return "model" if "gen_ai.request.model" in attributes else None


def _first(attributes: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in attributes:
            return None if attributes[key] == _HIDDEN else attributes[key]
    return None


def _data(span: Span, key: str) -> Any:
    """An attribute that holds JSON, as data or in a text."""
    value = span.attributes.get(key)
    try:
        return plain_json(decode(value)) if isinstance(value, str) else value
    except ValueError as error:
        raise Invalid(f'{key} of the span "{span.name}" is not whole JSON: {error}') from None


def _numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A list that OpenInference has flattened into attributes."""
    items: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix) and value != _HIDDEN and (match := _NUMBERED.fullmatch(key, len(prefix))):
            items[int(match[1])][match[2]] = value
    return [items[number] for number in sorted(items)]


def tool_call(span: Span, index: int) -> ToolCall:
    attributes = span.attributes
    name, call_id = _first(attributes, (*_TOOL_NAMES, "traceloop.entity.name")), _first(attributes, _CALL_IDS)
    return ToolCall(
        str(name or span.name.removeprefix("execute_tool ")),
        read_arguments(_first(attributes, _ARGUMENTS)),
        _first(attributes, _RESULTS),
        None if call_id is None else str(call_id),
        span.error,
        index,
    )


def messages(span: Span, side: Literal["input", "output"]) -> list[Any]:
    """What a model was sent, or what it replied. Raises Invalid."""
    if (listed := _data(span, f"gen_ai.{side}.messages")) is not None:
        return listed if isinstance(listed, list) else [listed]
    older = "gen_ai.prompt." if side == "input" else "gen_ai.completion."
    return list(map(_message, _numbered(span.attributes, f"llm.{side}_messages.") or _numbered(span.attributes, older)))


def _message(flat: dict[str, Any]) -> dict[str, Any]:
    calls = [{k.removeprefix("function."): v for k, v in call.items()} for call in _numbered(flat, "tool_calls.")]
    if name := flat.get("function_call_name"):
        calls.append({"name": name, "arguments": flat.get("function_call_arguments_json")})
    parts = [part for part in _numbered(flat, "contents.") if "text" in part]
    return {"role": "assistant"} | flat | {"content": flat.get("content") or parts or None, "tool_calls": calls}


def reply(span: Span) -> Turn | None:
    """What a model or an agent said, if the span records it. Raises Invalid."""
    return next(reversed(read_transcript(messages(span, "output"))), None)


def finish_reason(span: Span) -> str:
    reason = _first(span.attributes, ("gen_ai.response.finish_reasons", "llm.finish_reason"))
    return str((reason[0] if reason and isinstance(reason, list) else reason) or "")


def may_ask_for_tools(span: Span) -> bool:
    if reason := finish_reason(span):
        return "tool" in reason or "function" in reason
    offers = any(key.startswith(("llm.tools.", "gen_ai.tool.definitions", DROPPED)) for key in span.attributes)
    return offers and span.error is None


def usage(span: Span) -> Usage | None:
    counts = [_first(span.attributes, keys) for keys in _TOKENS]
    if counts[0] is None or not all(count is None or (type(count) is int and 0 <= count < 10**10) for count in counts):
        return None
    return Usage(*(count or 0 for count in counts))


def documents(span: Span, kind: Kind | None) -> list[Document] | None:
    """What the span retrieved, or None if it does not say. Raises Invalid."""
    attributes = span.attributes
    if (ids := attributes.get("source_ids", attributes.get("sourceIds"))) is not None:
        return [Document(as_text(source), None) for source in (ids if isinstance(ids, list) else [ids])]
    if (listed := _data(span, "gen_ai.retrieval.documents")) is not None:
        return list(map(read_document, listed if isinstance(listed, list) else [listed]))
    if kind != "retrieval" or "openinference.span.kind" not in attributes or attributes.get("output.value") == _HIDDEN:
        return None
    return list(map(read_document, _numbered(attributes, "retrieval.documents.")))


def read_document(written: Any) -> Document:
    """A source's name, or a mapping that describes a retrieved passage."""
    if not isinstance(written, dict):
        return Document(as_text(written), None)
    metadata = written.get("metadata")
    if isinstance(metadata, str):
        with suppress(ValueError):
            metadata = decode(metadata)
    described = (metadata if isinstance(metadata, dict) else {}) | {k: v for k, v in written.items() if v is not None}
    source = _first(described, ("source", "source_id", "id", "doc_id", "url", "uri", "file_name", "title", "name"))
    content = _first(described, ("content", "page_content", "text"))
    return Document(None if source is None else as_text(source), None if content is None else as_text(content))
