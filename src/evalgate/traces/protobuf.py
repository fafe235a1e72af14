"""OTLP's binary form."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from evalgate.core.errors import Invalid
from evalgate.core.response import Span
from evalgate.traces.otlp import DROPPED, EVENTS, Received, milliseconds


def read_binary_export(body: bytes) -> Iterator[Received]:
    """Raises Invalid. Protobuf itself limits the nesting."""
    try:
        export = TracesData.FromString(body)  # an export request has the same fields
    except DecodeError:
        raise Invalid("this is not an OTLP export of spans, or it is nested too deeply.") from None
    for resource in export.resource_spans:
        service = next((a.value.string_value for a in resource.resource.attributes if a.key == "service.name"), "")
        for span in (span for scope in resource.scope_spans for span in scope.spans):
            attributes = _attributes(span.attributes)
            if span.events:
                attributes[EVENTS] = [{"name": event.name, **_attributes(event.attributes)} for event in span.events]
            if span.dropped_attributes_count:
                attributes[DROPPED] = span.dropped_attributes_count
            ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
            times = milliseconds(span.start_time_unix_nano), milliseconds(span.end_time_unix_nano)
            error = (span.status.message or "error") if span.status.code == Status.STATUS_CODE_ERROR else None
            yield ids[0], Span(span.name, service, *ids, *times, attributes, error)


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(holder: AnyValue) -> Any:
    match holder.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return list(map(_value, holder.array_value.values))
        case "kvlist_value":
            return _attributes(holder.kvlist_value.values)
        case "bytes_value":
            return b64encode(holder.bytes_value).decode()
        case scalar:
            return getattr(holder, scalar)
