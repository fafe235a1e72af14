"""A limit on what a run may spend."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evalgate.calls.errors import CallsStopped
from evalgate.core.text import show_cost

T = TypeVar("T")


class Budget:
    """Lets a call start only if it, and those in flight, could each cost as much as the dearest so far."""

    def __init__(self, limit: float, spent: float) -> None:
        self._limit, self.spent = limit, spent
        self.stop: CallsStopped | None = None
        self._dearest: dict[str, float] = {}  # by the kind of call
        self._in_flight: list[str] = []
        self._settled = asyncio.Condition()

    async def spend(self, kind: str, call: Callable[[], Awaitable[T]], cost_of: Callable[[T], float | None]) -> T:
        """Raises CallsStopped, once the calls in flight have ended, if there is no room for this one."""
        async with self._settled:
            await self._settled.wait_for(lambda: not self._in_flight or self._has_room(kind))
            if not self._has_room(kind):
                self._settled.notify()
                cause = f"it has spent {show_cost(self.spent)}, and another call could pass --max-cost {self._limit:g}."
                self.stop = CallsStopped(cause)
                raise self.stop
            self._in_flight.append(kind)
        try:
            value = await call()
            cost = cost_of(value) or 0.0
            self.spent += cost
            self._dearest[kind] = max(self._dearest.get(kind, 0), cost)
            return value
        finally:
            self._in_flight.remove(kind)
            async with self._settled:
                self._settled.notify(2)

    def _has_room(self, kind: str) -> bool:
        if not self._dearest.keys() >= set(self._in_flight):  # the first of a kind goes alone, to learn its cost
            return False
        committed = sum(self._dearest.get(each, 0) for each in (*self._in_flight, kind))
        return self.spent < self._limit and round(self.spent + committed, 12) <= self._limit
