"""A target that a child process holds, so that it shares no module with this one. `child` is the other end."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Thread

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evalgate.calls.budget import Meter
from evalgate.calls.errors import CallError, CallsStopped
from evalgate.core.baseline import OldCase
from evalgate.core.case import Case, Spec
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.core.policy import Policy
from evalgate.core.response import Response
from evalgate.targets.base import Target

EXIT_WAIT = 10  # seconds


class Opening(Struct):
    suite: str
    target: str
    copy: str  # the top of the old checkout
    repository: str  # the top of today's, from which nothing may be loaded
    concurrency: int


class Opened(Struct):
    error: str | None = None
    name: str = ""
    spec: Spec = Spec("", {})
    prompt: str | None = None
    variables: set[str] = set()
    secrets: list[str] = []
    is_local: bool = False  # it runs no code of its own, so the parent can build it
    cases: list[OldCase] = []
    policy: Policy | None = None
    unread: str | None = None  # why its cases are unknown


class Asked(Struct, array_like=True):
    number: int
    case: Case
    sample: int
    withheld: list[str]


class Answered(Struct):
    number: int
    calls: int
    response: Response | None = None
    error: str = ""
    stops: bool = False
    abandoned: list[str] = []


class Elsewhere(Target):
    def start(self, opening: Opening, folder: Path, env: Mapping[str, str]) -> Opened:
        """Raises EvalGateError. Call `stop` when done, even then."""
        command = [sys.executable, "-P", "-m", "evalgate.engine.child"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, cwd=folder, env=env, stdin=pipe, stdout=pipe, start_new_session=True)
        self._numbers = count()
        self._waiting: dict[int, Future[Answered]] = {}
        self._has_ended = False
        self.withheld: list[str] = []
        self._send(opening)
        assert self._process.stdout
        line = self._process.stdout.readline()
        opened = msgspec.json.decode(line, type=Opened) if line else Opened("its process ended at once.")
        if opened.error:
            raise EvalGateError(opened.error)
        Thread(target=self._listen, daemon=True).start()
        return opened

    def _send(self, message: Struct) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the listener sees that it has ended
            self._process.stdin.write(encode(message) + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(ValueError):
            for line in self._process.stdout:
                answered = msgspec.json.decode(line, type=Answered)
                self._settle(answered)
        self._has_ended = True
        for number in list(self._waiting):
            self._settle(Answered(number, 0, error="the baseline's process ended.", stops=True))

    def _settle(self, answered: Answered) -> None:
        if (future := self._waiting.pop(answered.number, None)) and future.set_running_or_notify_cancel():
            future.set_result(answered)

    async def ask(self, case: Case, sample: int) -> Answered:
        future = self._waiting[number := next(self._numbers)] = Future()
        if self._has_ended:
            raise CallsStopped("the baseline's process ended.")
        self._send(Asked(number, replace(case, checks=()), sample, self.withheld))
        return await asyncio.wrap_future(future)

    def stop(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(EXIT_WAIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class Relayed:
    """A `Conversation` that the child holds."""

    def __init__(self, target: Elsewhere, case: Case, sample: int) -> None:
        self._target, self._case, self._sample = target, case, sample
        self.calls = 0
        self.abandoned: list[str] = []
        self.meter: Meter | None = None

    async def hold(self, on_wait: Callable[[], None]) -> Response:
        answered = await self._target.ask(self._case, self._sample)
        self.calls, self.abandoned = answered.calls, answered.abandoned
        if answered.response is None:
            raise CallsStopped(f"In the baseline, {answered.error}") if answered.stops else CallError(answered.error)
        if self.meter:
            self.meter.add(answered.response.cost, is_priced=False)
        return answered.response
