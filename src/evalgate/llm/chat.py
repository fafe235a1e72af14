"""What a provider's client can do. Retries, limits and the cache stand above it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from evalgate.core.case import Message
from evalgate.core.response import Turn
from evalgate.llm.cost import Pricing


class Form(NamedTuple):
    """What a judge asks of a reply, beyond the messages."""

    schema: dict[str, Any] | None
    draw: int = 0
    shared: int = 0  # how many characters of the first user message other requests will repeat


class Embedded(NamedTuple):
    vectors: Sequence[Sequence[float]]
    tokens: int


class Chat(Protocol):
    """Each method makes one attempt, and raises CallError."""

    address: str
    pricing: Pricing

    async def complete(self, messages: Sequence[Message], form: Form | None = None) -> Turn: ...

    async def embed(self, texts: list[str]) -> Embedded: ...

    async def close(self) -> None: ...
