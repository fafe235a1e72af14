"""What a target is given, and what it did."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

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


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: Any = None
    result: Any = None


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


class Response(Struct, frozen=True, gc=False):
    """What the target did for one sample of one case."""

    turns: Annotated[tuple[Turn, ...], Meta(min_length=1)]

    @classmethod
    def of(cls, output: str, **details: Any) -> "Response":
        """A response of one turn. `details` are the other fields of `Turn`."""
        return cls((Turn(output, **details),))

    @property
    def last(self) -> Turn:
        return self.turns[-1]

    @property
    def output(self) -> str:
        """The answer."""
        return self.turns[-1].output

    @property
    def cost(self) -> float | None:
        return _total([turn.cost for turn in self.turns])

    @property
    def latency_ms(self) -> float | None:
        return _total([turn.latency_ms for turn in self.turns])


def _total(amounts: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is."""
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return total
