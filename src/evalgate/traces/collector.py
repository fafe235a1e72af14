"""The traces of a live run: one for each request, filled from any thread until it is whole."""

import asyncio
import os
from collections.abc import Iterable
from threading import Lock
from time import monotonic, time

from msgspec.structs import replace

from evalgate.core.codec import encode
from evalgate.core.errors import Invalid
from evalgate.core.response import Span, Turn
from evalgate.traces.conventions import kind_of
from evalgate.traces.evidence import unreadable, with_spans
from evalgate.traces.otlp import Received
from evalgate.traces.spans import MAX_SPANS, TOO_MANY
from evalgate.traces.tree import Tree

MAX_BYTES = 64 * 2**20  # of one trace, and of one export
MARK = "e7a16a7e"  # starts the id of each trace of ours, so that another run's is not taken for a stray
POLL = 0.05  # seconds


class OpenTrace:
    def __init__(self, prefix: str) -> None:
        digits = prefix + os.urandom(16).hex()
        self.id, self.parent_id = digits[:32], digits[32:]
        self.fault: str | None = None
        self.doubt: str | None = None
        self.running: set[int] = set()  # the spans that have started in this process and not ended
        self._spans: dict[bytes, Span] = {}  # an exporter may send one twice
        self._bytes = 0
        self._lock = Lock()

    @property
    def traceparent(self) -> str:
        return f"00-{self.id}-{self.parent_id}-01"

    def add(self, span: Span | Invalid) -> None:
        if isinstance(span, Invalid):
            self.fault = unreadable(span)
            return
        encoded = encode(span)
        with self._lock:
            self._bytes += len(encoded)
            if len(self._spans) == MAX_SPANS or self._bytes > MAX_BYTES:
                self.fault = unreadable(f"it is over {MAX_BYTES // 2**20} MB." if self._bytes > MAX_BYTES else TOO_MANY)
            else:
                self._spans[encoded] = replace(span, parent_id="") if span.parent_id == self.parent_id else span

    def spans(self) -> list[Span]:
        with self._lock:
            return sorted(self._spans.values(), key=lambda span: span.start_ms or 0)

    def lack(self) -> str | None:
        """What shows that more of it should come."""
        if self.running:
            return "a span of the trace never ended"
        tree = Tree(self.spans())
        if orphans := tree.orphans():
            return f'the trace is not whole: the parent of "{orphans[0].name}" in {orphans[0].service} never arrived'
        return None if tree.spans else "no span of the trace arrived"


class Collector:
    def __init__(self, wait: float, max_wait: float, advice: str) -> None:
        """Spans are taken for `wait` seconds after the last reply, and up to `max_wait` while some are lacking."""
        self.wait, self._max_wait, self._advice = wait, max_wait, advice
        self._prefix = MARK + os.urandom(4).hex()
        self._started_ms = time() * 1000
        self._open: dict[str, OpenTrace] = {}
        self._sessions: dict[str, list[OpenTrace]] = {}
        self._abandoned: dict[str, list[OpenTrace]] = {}  # by session; they stay open until they are salvaged
        self.too_late: str | None = None

    def open(self, session_id: str) -> OpenTrace:
        trace = OpenTrace(self._prefix)
        self._open[trace.id] = trace
        self._sessions.setdefault(session_id, []).append(trace)
        return trace

    def find(self, trace_id: str) -> OpenTrace | None:
        return self._open.get(trace_id)

    def add(self, received: Iterable[Received], sender: str | None = None) -> None:
        """`sender` is the trace that all of them belong to, where that is known."""
        for trace_id, span in received:
            if trace := self._open.get(sender or trace_id):
                trace.add(span)
            elif isinstance(span, Span) and kind_of(span) == "tool":
                self._note_stray(sender or trace_id, span)

    def _note_stray(self, trace_id: str, span: Span) -> None:
        call = f'the tool call "{span.name}" in {span.service}'
        if trace_id.startswith(self._prefix):
            self.too_late = f"{call} arrived after its case was checked. Raise traces.wait, and start a new run."
        elif not trace_id.startswith(MARK) and (span.start_ms or 0) >= self._started_ms:
            for trace in list(self._open.values()):  # it may be of any of them
                trace.doubt = f"{call} belongs to no case's trace. Pass the trace's context to every thread and service"

    def abandon_turn(self, session_id: str) -> None:
        """For a request that got no reply."""
        if traces := self._sessions.get(session_id):
            self._abandoned.setdefault(session_id, []).append(traces.pop())

    def abandon(self, session_id: str) -> None:
        if traces := self._sessions.pop(session_id, None):
            self._abandoned.setdefault(session_id, []).extend(traces)

    async def salvage(self, session_ids: list[str]) -> list[str]:
        """The tools in the abandoned traces of these sessions."""
        await asyncio.sleep(self.wait)
        traces = [self._open.pop(t.id) for session_id in session_ids for t in self._abandoned.pop(session_id, ())]
        return [call.name for trace in traces for call in with_spans(Turn(""), trace.spans()).tool_calls or ()]

    async def complete(self, session_id: str, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
        """The session's turns, each with its trace."""
        traces, started = self._sessions[session_id], monotonic()
        await asyncio.sleep(self.wait)
        while monotonic() - started < self._max_wait and any(not t.fault and t.lack() for t in traces):  # noqa: ASYNC110
            await asyncio.sleep(POLL + (monotonic() - started) / 20)
        for trace in self._sessions.pop(session_id):
            del self._open[trace.id]
        untraced = len(turns) - len(traces)  # a function may answer one request with several turns
        return (*turns[:untraced], *map(self._traced, turns[untraced:], traces))

    def _traced(self, turn: Turn, trace: OpenTrace) -> Turn:
        spans, lack = trace.spans(), trace.lack()
        gap = trace.fault or (lack if spans else f"{lack}. {self._advice}") or trace.doubt
        turn = replace(turn, evidence_gap=turn.evidence_gap or gap)
        return with_spans(turn, [*(turn.spans or ()), *spans]) if spans else turn
