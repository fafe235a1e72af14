"""The one way to ask a judge: the cache, a call, a strict reading, one corrected retry, then an error."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from math import hypot
from operator import mul
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

from msgspec import Meta, Struct

from evalgate.calls.budget import Budget
from evalgate.calls.caller import Caller, Limits, per_second
from evalgate.calls.errors import CallError
from evalgate.core.codec import digest, encode
from evalgate.core.errors import Invalid
from evalgate.core.judging import Judgement
from evalgate.core.response import Turn, Usage
from evalgate.core.text import shorten
from evalgate.llm.chat import Form
from evalgate.llm.cost import Price
from evalgate.llm.model import connect
from evalgate.llm.questions import CORRECTION, Question

T = TypeVar("T")

KEPT_REPLY = 50_000  # characters, of a reply that could not be used


class Unusable(CallError):
    """The question has no usable answer, and asking it again would not give one."""


class JudgeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A model that checks ask, named as provider:name."""

    model: str
    base_url: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = {}
    price: Price | None = None
    repeats: Annotated[int, Meta(ge=1, le=15)] = 1
    constrained: bool = True  # the request holds the reply's schema
    concurrency: Annotated[int, Meta(ge=1, le=4096)] | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 120
    retries: Annotated[int, Meta(ge=0, le=20)] = 2
    retry_for: Annotated[float, Meta(ge=0, le=86_400)] = 90
    rate_limit: str | None = None


class Replies(Protocol):
    """The cache of usable replies."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, reply: str) -> None: ...


class Asker(NamedTuple):
    """Who asks, and where the replies are noted."""

    check: str
    version: str
    draw: int
    notes: list[Judgement]


class Judge:
    """Its questions raise CallError, or CallsStopped when the run must end."""

    def __init__(
        self,
        settings: JudgeSettings,
        environment: Mapping[str, str],
        concurrency: int,
        cache: Replies | None,
        budget: Budget | None,
    ) -> None:
        """It makes no call. Raises Invalid."""
        self.settings = s = settings
        self.client = connect(
            s.model,
            environment,
            base_url=s.base_url,
            api_key=s.api_key,
            headers=s.headers,
            params=s.params,
            price=s.price,
        )
        self.caller = Caller(
            Limits(
                concurrency=s.concurrency or concurrency,
                timeout=s.timeout,
                retries=s.retries,
                retry_for=s.retry_for,
                per_second=per_second(s.rate_limit),
            )
        )
        self.caller.breaker.whose = f" to the judge {s.model}"
        self.identity = digest(encode([s.model, s.params, s.constrained, s.repeats]))
        self._scope = digest(encode([s.model, s.params, s.constrained, self.client.address]))
        self._cache, self._budget = cache, budget
        self._asking: dict[str, asyncio.Event] = {}
        self._unusable: dict[str, str] = {}  # so that the run's last try does not pay for these again

    async def ask(self, question: Question[T], asker: Asker) -> T:
        messages = question.messages()

        async def afresh() -> tuple[T, str]:
            schema = question.schema if self.settings.constrained else None
            form = Form(schema, asker.draw, len(question.material) if question.shared else 0)
            for _ in range(2):
                turn, calls = await self._call(lambda: self.client.complete(messages, form), asker)
                try:
                    value = question.read(turn)
                except Invalid as error:
                    fault = str(error)
                    self._note(
                        asker, Turn(shorten(turn.output, KEPT_REPLY), usage=turn.usage, cost=turn.cost), calls, fault
                    )
                    messages.append({"role": "assistant", "content": turn.output[:KEPT_REPLY].strip() or "(nothing)"})
                    messages.append({"role": "user", "content": CORRECTION.format(fault=fault)})
                else:
                    self._note(asker, turn, calls)
                    return value, turn.output
            raise Invalid(f"the judge's reply could not be used, twice: {fault}")

        return await self._once(messages, asker, afresh, lambda reply: question.read(Turn(reply)))

    async def similarity(self, texts: list[str], asker: Asker) -> float:
        """The cosine of two texts' embeddings."""

        async def embed() -> Turn:
            vectors, tokens = await self.client.embed(texts)
            if len(vectors) != 2 or len(vectors[0]) != len(vectors[1]) or not all(map(any, vectors)):
                raise CallError("the reply does not hold two embeddings of one size")
            cosine = sum(map(mul, *vectors)) / hypot(*vectors[0]) / hypot(*vectors[1])
            usage = Usage(tokens) if tokens else None
            return Turn(f"{cosine:.6f}", usage=usage, cost=self.client.pricing(usage) if usage else None)

        async def afresh() -> tuple[float, str]:
            turn, calls = await self._call(embed, asker)
            self._note(asker, turn, calls)
            return float(turn.output), turn.output

        return await self._once(texts, asker._replace(draw=0), afresh, float)

    async def converse(self, send: Callable[[], Awaitable[Turn]], notes: list[Judgement]) -> Turn:
        """Another call to its model, under its limits and with no cache."""
        asker = Asker("agent", "", 0, notes)
        turn, calls = await self._call(send, asker)
        self._note(asker, turn, calls)
        return turn

    async def _once(
        self, request: object, asker: Asker, afresh: Callable[[], Awaitable[tuple[T, str]]], read: Callable[[str], T]
    ) -> T:
        """A request that is cached, or is being made, is not made again."""
        key = digest(encode([self._scope, request, asker.draw]))
        while asking := self._asking.get(key):
            await asking.wait()
        if key in self._unusable:
            raise Unusable(self._unusable[key])
        if self._cache and (reply := self._cache.get(key)) is not None:
            with suppress(ValueError):
                value = read(reply)
                self._note(asker, Turn(reply, cost=0.0), 0)
                return value
        self._asking[key] = asyncio.Event()
        try:
            value, reply = await afresh()
        except Invalid as error:
            self._unusable[key] = str(error)
            raise Unusable(str(error)) from None
        finally:
            self._asking.pop(key).set()
        if self._cache:
            self._cache.put(key, reply)
        return value

    async def _call(self, send: Callable[[], Awaitable[Turn]], asker: Asker) -> tuple[Turn, int]:
        calls = 0

        def attempt(_: None) -> Awaitable[Turn]:
            nonlocal calls
            calls += 1
            return send()

        try:
            async with self._budget.reserved(self.settings.model) if self._budget else nullcontext() as meter:
                turn = (await self.caller.call(attempt, None)).value
                if meter:
                    meter.add(turn.cost, is_priced=not turn.refused)
        except CallError as error:
            self._note(asker, Turn("", cost=0.0), calls, str(error))
            raise CallError(f"the judge gave no reply: {error}") from None
        return turn, calls

    def _note(self, asker: Asker, turn: Turn, calls: int, fault: str | None = None) -> None:
        check, version, draw, notes = asker
        notes.append(
            Judgement(check, self.settings.model, version, draw, turn.output, calls, turn.usage, turn.cost, fault)
        )
