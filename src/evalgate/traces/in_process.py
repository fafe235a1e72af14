"""Capturing the spans that a Python target makes with OpenTelemetry, with no exporter."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from evalgate.core.codec import mend
from evalgate.core.convert import MAX_DEPTH, TOO_DEEP
from evalgate.core.errors import Invalid
from evalgate.core.response import Span
from evalgate.traces.collector import Collector, OpenTrace
from evalgate.traces.otlp import DROPPED, EVENTS, milliseconds

_CURRENT: ContextVar[OpenTrace | None] = ContextVar("trace", default=None)


class _Processor(SpanProcessor):
    """There is one for all runs, since a provider cannot let go of a processor."""

    def __init__(self) -> None:
        self.collectors: tuple[Collector, ...] = ()
        self._owners: dict[int, OpenTrace] = {}  # of the spans that are running

    def on_start(self, span: ReadableSpan, parent_context: context.Context | None = None) -> None:
        trace_id = f"{span.context.trace_id:032x}"
        known = (owner for collector in self.collectors if (owner := collector.find(trace_id)))
        if owner := next(known, None) or _CURRENT.get():  # a library may start a trace of its own
            self._owners[span.context.span_id] = owner
            owner.running.add(span.context.span_id)

    def on_end(self, span: ReadableSpan) -> None:
        owner = self._owners.pop(span.context.span_id, None)
        received = [(f"{span.context.trace_id:032x}", _read(span))] if self.collectors else []
        for collector in self.collectors:
            collector.add(received, owner.id if owner else None)
        if owner:
            owner.running.discard(span.context.span_id)


_PROCESSOR = _Processor()
_WATCHED: WeakSet[TracerProvider] = WeakSet()


@contextmanager
def capturing(collector: Collector) -> Iterator[None]:
    """Watches every provider that the target has made, global or not. If it made none, it gets one."""
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    for found in gc.get_objects():
        if TracerProvider in type(found).__mro__ and found not in _WATCHED:
            found.add_span_processor(_PROCESSOR)
            _WATCHED.add(found)
    _PROCESSOR.collectors += (collector,)
    try:
        yield
    finally:
        _PROCESSOR.collectors = tuple(other for other in _PROCESSOR.collectors if other is not collector)


@contextmanager
def inside(opened: OpenTrace) -> Iterator[None]:
    """What is called here continues the trace."""
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(int(opened.id, 16), int(opened.parent_id, 16), is_remote=True, trace_flags=sampled)
    ours, theirs = _CURRENT.set(opened), context.attach(trace.set_span_in_context(trace.NonRecordingSpan(parent)))
    try:
        yield
    finally:
        context.detach(theirs)
        _CURRENT.reset(ours)


def _read(span: ReadableSpan) -> Span | Invalid:
    try:
        attributes = _data(span.attributes or {}, 0)
        if span.events:
            attributes[EVENTS] = [{"name": event.name, **_data(event.attributes or {}, 0)} for event in span.events]
        if span.dropped_attributes:
            attributes[DROPPED] = span.dropped_attributes
        return Span(
            mend(str(span.name)),
            str(span.resource.attributes.get("service.name", "")),
            f"{span.context.trace_id:032x}",
            f"{span.context.span_id:016x}",
            f"{span.parent.span_id:016x}" if span.parent else "",
            milliseconds(span.start_time),
            milliseconds(span.end_time),
            attributes,
            None if span.status.is_ok else span.status.description or "error",
        )
    except Invalid as error:
        return error.about(f'the span "{span.name}"')


def _data(value: Any, depth: int) -> Any:
    if isinstance(value, str | bytes):
        return mend(str.__str__(value)) if isinstance(value, str) else value.decode(errors="replace")
    if depth > MAX_DEPTH:
        raise Invalid(TOO_DEEP)
    if isinstance(value, Mapping):
        return {key: _data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [_data(item, depth + 1) for item in value]
    return float(value) if isinstance(value, float) else value  # NumPy's are floats that JSON does not know
