"""Writing results as they finish, without secrets."""

import asyncio
from collections import Counter
from collections.abc import Callable
from time import monotonic

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evalgate.core.codec import encode, map_text
from evalgate.core.response import Response
from evalgate.core.result import Result, Status
from evalgate.core.secrets import Masker
from evalgate.core.text import shorten
from evalgate.store.database import StoreError
from evalgate.store.store import Store

WRITE_EVERY = 0.02  # seconds; all that a killed process can lose
MAX_REASON = 600  # characters


class Progress(Struct, frozen=True):
    run_id: str
    total: int  # this and the rest count results
    passed: int
    failed: int
    errored: int

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errored


class Recorder:
    """The one writer of a run. It gathers the results of a moment into one transaction."""

    def __init__(
        self,
        store: Store,
        run_id: str,
        total: int,
        masker: Masker,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._store, self._run_id, self._total = store, run_id, total
        self._masker = masker
        self._on_progress = on_progress
        self._pending: dict[tuple[int, int], tuple[int, Result, bytes]] = {}
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self.counts: Counter[Status] = Counter()

    def add(self, position: int, result: Result) -> None:
        evidence = encode(result)
        if self._masker.suspects(evidence) or (len(evidence) > MAX_REASON and _is_wordy(result)):
            result = self._fit_to_store(result)
            evidence = encode(result)
        self._pending[position, result.sample] = position, result, evidence
        if monotonic() >= self._due:
            self.write()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(WRITE_EVERY, self._write_on_time)

    def write(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._pending:
            self._store.add_results(self._run_id, list(self._pending.values()))
            self._pending.clear()
        self._due = monotonic() + WRITE_EVERY
        if self._on_progress:
            counts = self.counts
            self._on_progress(Progress(self._run_id, self._total, counts["passed"], counts["failed"], counts["error"]))

    def _write_on_time(self) -> None:
        try:
            self.write()
        except StoreError:
            self._due = 0.0  # the next result tries again, and stops the run if it fails too

    def _fit_to_store(self, result: Result) -> Result:
        mask = self._masker.mask

        def tidy(reason: str) -> str:
            return shorten(mask(reason), MAX_REASON)  # in this order, so that no secret is cut in two

        response = result.response
        if response is not None:
            response = msgspec.convert(map_text(msgspec.to_builtins(response), mask), Response)
        checks = tuple(replace(check, reason=tidy(check.reason)) for check in result.checks)
        return replace(result, reason=tidy(result.reason), checks=checks, response=response)


def _is_wordy(result: Result) -> bool:
    return len(result.reason) > MAX_REASON or any(len(check.reason) > MAX_REASON for check in result.checks)
