"""What a whole trace says that a target did."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

from msgspec.structs import replace

from evalgate.core.errors import Invalid
from evalgate.core.response import Span, ToolCall, Turn, total_usage
from evalgate.core.tool_calls import merge_calls
from evalgate.core.transcript import read_transcript
from evalgate.traces import conventions
from evalgate.traces.tree import Tree, in_order_of_start

T = TypeVar("T")

WRAPPERS = 3  # how far above a span another library's span of the same call may stand

_UNNAMED_TOOLS = (
    "a model may have asked for a tool, and the trace does not say which. Give each tool call a span, or record "
    "messages, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
)


def with_spans(turn: Turn, spans: Sequence[Span]) -> Turn:
    """The turn with its spans, and with the tool calls, sources and tokens that they show."""
    if not spans:
        return replace(turn, spans=())
    try:
        return Trace(spans).added_to(turn)
    except Invalid as error:
        return replace(turn, spans=tuple(spans), evidence_gap=turn.evidence_gap or unreadable(error))


def unreadable(cause: object) -> str:
    return f"the trace cannot be read: {cause}"


class Trace:
    """Its methods raise Invalid."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        self._tree = Tree(spans)
        self._order = in_order_of_start(spans)
        self._kinds = list(map(conventions.kind_of, spans))
        self._models = [index for index in self._order if self._kinds[index] == "model"]
        self._gap: str | None = None

    def _tried(self, read: Callable[..., T], *arguments: Any) -> T | None:
        """An attribute that cannot be read leaves a gap, and hides no other span."""
        try:
            return read(*arguments)
        except Invalid as error:
            self._gap = self._gap or unreadable(error)
            return None

    def added_to(self, turn: Turn) -> Turn:
        replies = {
            index: said for index in self._models if (said := self._tried(conventions.reply, self._spans[index]))
        }
        executed = self._executed()
        calls = merge_calls(merge_calls(executed, self._requested(replies, executed)), turn.tool_calls or ())
        unnamed = turn.tool_calls is None and self._models and self._asks_for_unnamed_tools(replies)
        sources, context = self._tried(self._retrieved) or (None, None)
        usages = {index: usage for index in self._models if (usage := conventions.usage(self._spans[index]))}
        return replace(
            turn,
            spans=tuple(self._spans),
            tool_calls=calls,
            sources=sources if turn.sources is None else turn.sources,
            context=context if turn.context is None else turn.context,
            usage=turn.usage or total_usage([usages[index] for index in self._innermost(list(usages))]),
            evidence_gap=turn.evidence_gap or self._gap or (_UNNAMED_TOOLS if unnamed else None),
        )

    def _asks_for_unnamed_tools(self, replies: dict[int, Turn]) -> bool:
        """Whether a model may have asked for one, and neither its reply nor a span after it says which."""
        spans, kinds = self._spans, self._kinds
        told = [
            i for i, reply in replies.items() if reply.tool_calls or "tool" not in conventions.finish_reason(spans[i])
        ]
        settled = self._tree.with_ancestors(told)
        asking = {index for index in self._innermost(self._models) if index not in settled}
        waiting = 0
        for index in self._order:
            if index in asking:
                waiting += conventions.may_ask_for_tools(spans[index])
            elif kinds[index] == "tool":
                waiting = max(waiting - 1, 0)
        return waiting > 0

    def _innermost(self, indexes: list[int]) -> list[int]:
        """A framework's span and its client library's describe one call twice."""
        outer = {above for index in indexes for above in self._tree.above(index, WRAPPERS)}
        return [index for index in indexes if index not in outer]

    def _executed(self) -> list[ToolCall]:
        calls = {i: conventions.tool_call(self._spans[i], i) for i in self._order if self._kinds[i] == "tool"}
        if calls.keys().isdisjoint(self._tree.parents):  # none has a span under it
            return list(calls.values())
        return [call for index, call in calls.items() if not self._repeats(call, index, calls)]

    def _repeats(self, call: ToolCall, index: int, calls: dict[int, ToolCall]) -> bool:
        """As a tool server's span repeats that of its client."""
        for above in self._tree.above(index, WRAPPERS):
            if outer := calls.get(above):
                alike = outer.name == call.name and call.arguments in (None, outer.arguments)
                return alike and index not in self._tree.above(above, WRAPPERS)
        return False

    def _requested(self, replies: dict[int, Turn], executed: list[ToolCall]) -> list[ToolCall]:
        """The calls that models asked for. Without a span of its own, a call's result is in the next request."""
        asking = self._innermost([index for index, reply in replies.items() if reply.tool_calls])
        following = dict(pairwise(self._innermost(list(replies))))
        calls = []
        for index in asking:
            turns = []
            if index in following and not executed:
                with suppress(Invalid):  # only the results are lost
                    turns = read_transcript(conventions.messages(self._spans[following[index]], "input"))
            results = {call.id: call.result for turn in turns for call in turn.tool_calls or () if call.id}
            calls += [replace(c, result=results.get(c.id or ""), span=index) for c in replies[index].tool_calls or ()]
        return calls

    def _retrieved(self) -> tuple[tuple[str, ...] | None, tuple[str, ...] | None]:
        """The sources and the passages. Each is unknown if a retrieval does not record it."""
        found = {i: conventions.documents(self._spans[i], self._kinds[i]) for i in self._order}
        telling = self._tree.with_ancestors([index for index, documents in found.items() if documents is not None])
        if any(kind == "retrieval" and index not in telling for index, kind in enumerate(self._kinds)):
            return None, None
        documents = [document for listed in found.values() if listed for document in listed]
        sources = tuple(dict.fromkeys(document.source for document in documents if document.source))
        passages = tuple(dict.fromkeys(document.content for document in documents if document.content))
        return (sources or None, passages or None) if documents else ((), ())

    def exchange(self) -> tuple[list[str], Turn | None]:
        """For a trace that is the whole recording: the texts that may be its input, and its answer."""
        inputs: list[str] = []
        answer = None
        for index, _ in self._tree.downward:
            span = self._spans[index]
            if self._kinds[index] not in ("tool", "retrieval") and not inputs:
                inputs = self._tried(self._inputs, span) or []
            said = span.attributes.get("output.value")
            is_text = isinstance(said, str) and span.attributes.get("output.mime_type") != "application/json"
            if is_text and self._tree.parents[index] is None:  # what the application did with its model's reply counts
                answer = Turn(str(said))
        for index in sorted(self._order, key=lambda index: self._spans[index].end_ms or 0)[::-1]:
            if answer is None and (reply := conventions.reply(self._spans[index])) and reply.output:
                cut_off = conventions.finish_reason(self._spans[index]) in ("length", "max_tokens")
                answer = replace(reply, tool_calls=None, cut_off=cut_off)
        times = [time for span in self._spans for time in (span.start_ms, span.end_ms) if time]
        return inputs, answer and replace(answer, latency_ms=round(max(times) - min(times), 3) if times else None)

    def _inputs(self, span: Span) -> list[str]:
        if sent := conventions.messages(span, "input"):
            return [turn.input for turn in read_transcript([*sent, {"role": "assistant"}])[-1:] if turn.input]
        return [text] if isinstance(text := span.attributes.get("input.value"), str) else []
