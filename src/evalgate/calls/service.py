"""A service that is started for a run, and ended with it."""

import asyncio
import socket
from asyncio.subprocess import DEVNULL, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from yarl import URL

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.calls.http import HttpClient
from evalgate.calls.process import kill, start

POLL = 0.05  # seconds
GRACE = 3  # for it to end by itself


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return int(listening.getsockname()[1])


class Service:
    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], ready: URL, seconds: float
    ) -> None:
        self._command, self._folder, self._env, self._ready, self._seconds = command, folder, env, ready, seconds
        self._process: Process | None = None

    async def open(self, http: HttpClient) -> None:
        """Returns once its readiness URL answers with a success. Raises CallsStopped."""
        with TemporaryFile() as log:
            cause = f"did not answer at {self._ready} within {self._seconds:g} s"
            try:
                self._process = await start(
                    self._command, self._folder, self._env, stdin=DEVNULL, stdout=log, stderr=log
                )
                async with asyncio.timeout(self._seconds):
                    while self._process.returncode is None:
                        with suppress(CallError):
                            await http.send("GET", self._ready, {}, None)
                            return
                        await asyncio.sleep(POLL)
                cause = f"exited with code {self._process.returncode}"
            except (TimeoutError, CallError) as error:
                cause = str(error) or cause
            log.seek(0)
            said = " ".join(log.read()[-4000:].decode(errors="replace").strip().splitlines()[-3:])
            raise CallsStopped(f"the service {cause}. {said}".strip())

    async def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError, TimeoutError):
                self._process.terminate()
                await asyncio.wait_for(self._process.wait(), GRACE)
            kill(self._process)
            await self._process.wait()
