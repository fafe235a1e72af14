"""Spans as a reply or a recording holds them: OTLP exports, or a plain list."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from evalgate.core.convert import convert, found, plain_json, require_mapping
from evalgate.core.errors import Invalid
from evalgate.core.response import Span
from evalgate.core.text import letters_of
from evalgate.traces.otlp import is_export, read_export

MAX_SPANS = 20_000  # in one turn
TOO_MANY = f"it has over {MAX_SPANS:,} spans."

_FIELD_OF = {letters_of(field): field for field in Span.__struct_fields__}
_FIELD_OF |= {"operation": "name", "servicename": "service", "parentspanid": "parent_id", "signaltype": "signal"}


def read_spans(written: Any) -> tuple[Span, ...]:
    """Raises Invalid."""
    items = [written] if is_export(written) else written
    if not isinstance(items, list):
        raise Invalid(f"spans must be a list or an OTLP export, not {found(written)}.")
    if len(items) > MAX_SPANS:
        raise Invalid(TOO_MANY)
    with suppress(msgspec.ValidationError):
        return tuple(map(_with_plain_attributes, msgspec.convert(items, list[Span], strict=False)))
    spans: list[Span] = []
    for number, item in enumerate(items, 1):
        if is_export(item):
            spans += _of_export(item)
            continue
        try:
            spans.append(_loosely(item))
        except Invalid as error:
            raise error.about(f"span {number}") from None
    if len(spans) > MAX_SPANS:
        raise Invalid(TOO_MANY)
    return tuple(spans)


def _with_plain_attributes(span: Span) -> Span:
    attributes = plain_json(span.attributes)
    return span if attributes is span.attributes else replace(span, attributes=attributes)


def _of_export(export: Any) -> list[Span]:
    spans = []
    for _, span in read_export(export):
        if isinstance(span, Invalid):
            raise span
        spans.append(span)
    return spans


def _loosely(written: Any) -> Span:
    """Its fields may be spelt in any way, and a key that is no field is an attribute."""
    require_mapping("a span", written)
    fields: dict[str, Any] = {}
    others = {}
    for key, value in written.items():
        field = _FIELD_OF.get(letters_of(key))
        if field is None or field in fields:
            others[key] = value
        elif value is not False:
            fields[field] = value
    span = convert(fields, Span)
    return replace(span, attributes=plain_json(others) | span.attributes, signal=span.signal.lower())
