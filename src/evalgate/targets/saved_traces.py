"""The traces in OTLP files. Their spans wait on disk, since one trace may be spread over a whole file."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from evalgate.core.codec import encode
from evalgate.core.errors import Invalid
from evalgate.core.response import Span
from evalgate.files.spool import Spool
from evalgate.traces.evidence import unreadable
from evalgate.traces.otlp import read_export
from evalgate.traces.spans import MAX_SPANS, TOO_MANY
from evalgate.traces.tree import ORPHANED

_SPANS = msgspec.json.Decoder(list[Span])


class SavedTraces:
    """All exports are added before any trace is read."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._parts: dict[str, list[int]] = {}
        self._faults: dict[str, str] = {}

    def add(self, export: Any) -> None:
        """Raises Invalid."""
        traces = defaultdict(list)
        for trace_id, span in read_export(export):
            self._parts.setdefault(trace_id, [])
            if isinstance(span, Invalid):
                self._faults.setdefault(trace_id, str(span))
            else:
                traces[trace_id].append(span)
        for trace_id, spans in traces.items():
            self._parts[trace_id].append(self._spool.add(encode(spans)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def read(self, trace_id: str) -> tuple[list[Span], str | None]:
        """Its spans, and why they are not all there."""
        if trace_id not in self._parts:
            return [], f'no saved trace has the id "{trace_id}"'
        spans: dict[bytes, Span] = {}  # an exporter may write one twice
        for index in self._parts[trace_id]:
            spans |= {encode(span): span for span in _SPANS.decode(self._spool[index])}
            if len(spans) > MAX_SPANS:
                return list(spans.values())[:100], unreadable(TOO_MANY)
        listed, fault = list(spans.values()), self._faults.get(trace_id)
        # The top span's parent may be a caller that saved nothing.
        tops = {span.parent_id for span in listed} - {span.span_id for span in listed}
        return listed, unreadable(fault) if fault else ORPHANED if len(tops) > 1 else None

    def close(self) -> None:
        self._spool.close()
