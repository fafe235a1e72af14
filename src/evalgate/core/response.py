"""What a target is given, and what it did."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct
from msgspec.structs import astuple

from evalgate.core.case import Message

Count = Annotated[int, Meta(ge=0, le=10**15)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]  # the bounds also keep out NaN and infinity


class Request(Struct, frozen=True, gc=False):
    """What a target is given. It never holds the case's expectations."""

    id: str
    input: str
    vars: dict[str, Any]
    context: list[str]
    prompt: str | None  # the target's system prompt, filled in for this case
    messages: list[Message]  # the conversation so far, ending with `input`
    session_id: str
    sample: int = 0

    def __getitem__(self, name: str) -> Any:
        """`request["input"]` works too, as it does on the JSON that a command reads."""
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    input_tokens: Count = 0  # cached ones included
    output_tokens: Count = 0  # reasoning included
    cached_tokens: Count = 0
    reasoning_tokens: Count = 0


class ToolCall(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    arguments: Any = None  # None if they were not recorded
    result: Any = None
    id: str | None = None
    error: str | None = None
    span: int | None = None  # which of its turn's spans shows it


class Span(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One step of a trace, or another item of telemetry."""

    name: str
    service: str = ""
    trace_id: str = ""
    span_id: str = ""
    parent_id: str = ""
    start_ms: Amount | None = None
    end_ms: Amount | None = None
    attributes: dict[str, Any] = {}
    error: str | None = None
    signal: str = "span"  # or metric, or log
    id: str = ""  # by which an answer cites it as evidence

    @property
    def place(self) -> str:
        return f"{self.name} in {self.service}" if self.service else self.name


class Turn(Struct, frozen=True, omit_defaults=True, gc=False):
    """One reply of the target. `None` means not observed; empty means observed to be none."""

    output: str
    reasoning: str | None = None
    refused: bool = False  # flagged as a refusal by the provider
    cut_off: bool = False
    tool_calls: tuple[ToolCall, ...] | None = None
    sources: tuple[str, ...] | None = None
    usage: Usage | None = None
    cost: Amount | None = None  # US dollars
    latency_ms: Amount | None = None
    metadata: dict[str, Any] | None = None
    context: tuple[str, ...] | None = None  # the passages that were retrieved
    spans: tuple[Span, ...] | None = None
    structured_output: Any = UNSET
    evidence_gap: str | None = None  # why its tool calls, sources and spans may not be all that there were
    input: str | None = None  # what it answers, in a conversation
    step_limit: int | None = None  # the limit at which it was stopped, still calling tools


class Response(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the target did for one sample of one case."""

    turns: Annotated[tuple[Turn, ...], Meta(min_length=1)]
    whole: Turn | None = None  # what a recording says of the whole conversation, and not of any one turn
    abandoned: tuple[str, ...] = ()  # the tools that were called in attempts that then failed

    @classmethod
    def of(cls, output: str, **details: Any) -> "Response":
        """A response of one turn. `details` are the other fields of `Turn`."""
        return cls((Turn(output, **details),))

    @property
    def last(self) -> Turn:
        return self.turns[-1]

    @property
    def parts(self) -> tuple[Turn, ...]:
        return self.turns if self.whole is None else (*self.turns, self.whole)

    @property
    def output(self) -> str:
        return self.turns[-1].output or self.turns[self.answering].output

    @property
    def answering(self) -> int:
        """The index of the turn that holds the answer: the last, unless that only calls tools."""
        said = [index for index, turn in enumerate(self.turns) if turn.output or not turn.tool_calls]
        return said[-1] if said else len(self.turns) - 1

    @property
    def cost(self) -> float | None:
        return _total([turn.cost for turn in (self.turns if self.whole is None else self.stating("cost"))])

    @property
    def latency_ms(self) -> float | None:
        return _total([turn.latency_ms for turn in (self.turns if self.whole is None else self.stating("latency_ms"))])

    @property
    def usage(self) -> Usage | None:
        """Of the parts that state theirs."""
        return total_usage([part.usage for part in self.stating("usage") if part.usage])

    @property
    def tool_calls(self) -> tuple[ToolCall, ...] | None:
        return self._joined("tool_calls")

    @property
    def sources(self) -> tuple[str, ...] | None:
        return self._joined("sources")

    @property
    def context(self) -> tuple[str, ...] | None:
        return self._joined("context")

    @property
    def spans(self) -> tuple[Span, ...] | None:
        return self._joined("spans")

    @property
    def evidence_gap(self) -> str | None:
        return next((turn.evidence_gap for turn in self.parts if turn.evidence_gap), None)

    def stating(self, field: str) -> tuple[Turn, ...]:
        """The parts from which a field's total is taken."""
        return self.turns if self.whole is None or getattr(self.whole, field) is None else (self.whole,)

    def _joined(self, field: str) -> tuple[Any, ...] | None:
        """Those of all turns, which are unknown if any turn's are."""
        if len(self.turns) == 1 and self.whole is None:
            return getattr(self.turns[0], field)  # type: ignore[no-any-return]
        parts = [getattr(turn, field) for turn in self.stating(field)]
        return None if None in parts else tuple(chain.from_iterable(parts))


def _total(amounts: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is."""
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total


def total_usage(usages: Sequence[Usage]) -> Usage | None:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True))) if usages else None
