"""OTLP's JSON form."""

import re
from base64 import b64decode
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evalgate.core.convert import MAX_DEPTH, TOO_DEEP, Unquoted
from evalgate.core.errors import Invalid, describe
from evalgate.core.response import Span

Received = tuple[str, Span | Invalid]  # a trace's id, with one of its spans or what is wrong with it

DROPPED = "otel.dropped_attributes_count"
EVENTS = "events"  # the attribute under which a span's events are kept
_HEX = re.compile(r"(?:[0-9a-fA-F]{16})*")
_BROKEN = (AttributeError, KeyError, TypeError, ValueError, OverflowError)


def is_export(value: Any) -> bool:
    return isinstance(value, dict) and ("resourceSpans" in value or "resource_spans" in value)


def read_export(export: Any) -> Iterator[Received]:
    """A span that is broken harms only its own trace. Raises Invalid if the export around the spans is."""
    try:
        for resource in _get(export, "resourceSpans") or ():
            described = (resource.get("resource") or {}).get("attributes") or ()
            service = str(_attributes([a for a in described if a["key"] == "service.name"]).get("service.name", ""))
            for scope in _get(resource, "scopeSpans") or ():
                for span in scope.get("spans") or ():
                    trace_id = _id(_get(span, "traceId"))
                    yield trace_id, _span_or_fault(span, service, trace_id)
    except _BROKEN as error:
        raise Invalid(f"this is not an OTLP export of spans ({describe(error)}).") from None


def _span_or_fault(span: dict[str, Any], service: str, trace_id: str) -> Span | Invalid:
    try:
        return read_span(span, service, trace_id)
    except _BROKEN as error:
        cause = error if isinstance(error, Invalid) else f"it is not OTLP ({describe(error)})."
        return Invalid(f'the span "{str(span.get("name"))[:100]}" cannot be read: {cause}')


def read_span(span: dict[str, Any], service: str, trace_id: str) -> Span:
    attributes = _attributes(span.get("attributes"))
    if events := span.get("events"):
        attributes[EVENTS] = [{"name": str(e.get("name")), **_attributes(e.get("attributes"))} for e in events]
    if dropped := _get(span, "droppedAttributesCount"):
        attributes[DROPPED] = int(dropped)
    status = span.get("status") or {}
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    return Span(
        str(span.get("name", "")),
        service,
        trace_id,
        _id(_get(span, "spanId")),
        _id(_get(span, "parentSpanId")),
        milliseconds(_get(span, "startTimeUnixNano")),
        milliseconds(_get(span, "endTimeUnixNano")),
        attributes,
        str(status.get("message") or "error") if failed else None,
    )


def milliseconds(nanoseconds: Any) -> float | None:
    if not nanoseconds:
        return None
    if not 0 <= (value := float(nanoseconds)) < 2**64:
        raise Invalid(f"{nanoseconds} is not a time.")
    return round(value / 1e6, 3)


def _get(message: dict[str, Any], key: str) -> Any:
    """Protobuf's JSON allows a field's own name as well."""
    return message[key] if key in message else message.get(_snake_case(key))


@lru_cache
def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def _id(text: str | None) -> str:
    """OTLP writes ids in hex, and protobuf's own JSON in base64."""
    if not text:
        return ""
    if text.endswith("=") and not _HEX.fullmatch(text):
        text = b64decode(text).hex()
    return text.lower() if text.strip("0") else ""


def _attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value"), depth) for pair in pairs or ()}


def _value(holder: dict[str, Any] | None, depth: int) -> Any:
    if not holder:
        return None
    [(kind, value)] = holder.items()
    if type(value) is str and kind == "stringValue":
        return value
    if depth > MAX_DEPTH:
        raise Invalid(TOO_DEEP)
    match kind.removesuffix("Value").removesuffix("_value"):
        case "array":
            return [_value(item, depth + 1) for item in value.get("values") or ()]
        case "kvlist":
            return _attributes(value.get("values"), depth + 1)
        case "int":
            return int(value)
        case "string" | "bytes" | "bool" | "double" if not isinstance(value, dict | list):
            return value.value if isinstance(value, Unquoted) else value
    raise Invalid(f'an attribute has an unknown kind of value, "{kind}".')
