"""A limit on what a run may spend."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalgate.calls.errors import CallsStopped
from evalgate.core.text import show_cost


class Budget:
    """Lets work start only if it, and the work in flight, could each cost as much as the dearest so far."""

    def __init__(self, limit: float, spent: float) -> None:
        self.limit, self.spent = limit, spent
        self.stop: CallsStopped | None = None
        self._dearest: dict[str, float] = {}  # by the kind of work
        self._in_flight: list[str] = []
        self._settled = asyncio.Condition()

    @asynccontextmanager
    async def reserved(self, kind: str) -> AsyncIterator["Meter"]:
        """Raises CallsStopped, once the work in flight has ended, if there is no room for this."""
        async with self._settled:
            await self._settled.wait_for(lambda: not self._in_flight or self._has_room(kind))
            if not self._has_room(kind):
                self._settled.notify()
                raise self.stopped()
            self._in_flight.append(kind)
        meter = Meter(self)
        try:
            yield meter
        finally:
            if not meter.is_unused:
                self._dearest[kind] = max(self._dearest.get(kind, 0), meter.total)
            self._in_flight.remove(kind)
            async with self._settled:
                self._settled.notify(2)

    def stopped(self, cause: str | None = None) -> CallsStopped:
        usual = f"it has spent {show_cost(self.spent)}, and another call could pass --max-cost {self.limit:g}."
        self.stop = self.stop or CallsStopped(cause or usual)
        return self.stop

    def _has_room(self, kind: str) -> bool:
        if self.stop or not self._dearest.keys() >= set(self._in_flight):  # the first of a kind goes alone
            return False
        committed = sum(self._dearest.get(each, 0) for each in (*self._in_flight, kind))
        return self.spent < self.limit and round(self.spent + committed, 12) <= self.limit


class Meter:
    """The cost of one piece of work, call by call."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.total = self._last = 0.0
        self.is_unused = True

    def add(self, cost: float | None, *, is_priced: bool) -> None:
        if cost is None and is_priced:
            self._budget.stopped("a model gave no token counts, so --max-cost cannot hold.")
        self._last, self.is_unused = cost or 0.0, False
        self.total += self._last
        self._budget.spent += self._last

    def require_room(self) -> None:
        """For one more call like the last."""
        if round(self._budget.spent + self._last, 12) > self._budget.limit:
            raise self._budget.stopped()
