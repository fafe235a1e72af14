"""The process that holds a target as it was at another commit. It reads and writes lines of JSON."""

import asyncio
import os
import sys
from pathlib import Path
from typing import BinaryIO

import msgspec

from evalgate.calls.caller import Caller
from evalgate.calls.errors import CallError, CallsStopped
from evalgate.core.case import Selection
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.engine.conversation import Conversation
from evalgate.engine.elsewhere import Answered, Asked, Opened, Opening
from evalgate.engine.isolation import Isolation
from evalgate.engine.loop import run_to_end
from evalgate.files.workspace import Workspace
from evalgate.suite.file import SuiteFile
from evalgate.suite.load import Suite
from evalgate.suite.target import LoadedTarget, load_target
from evalgate.targets import CALLING_NOTHING
from evalgate.targets.requests import Requests


class Child:
    def __init__(self, opening: Opening, reader: BinaryIO, writer: BinaryIO) -> None:
        self._opening, self._reader, self._writer = opening, reader, writer
        self._isolation = Isolation(Path(opening.suite).parent, Path(opening.copy), Path(opening.repository))

    def _say(self, message: Opened | Answered) -> None:
        self._writer.write(encode(message) + b"\n")
        self._writer.flush()

    def run(self) -> None:
        path = Path(self._opening.suite)
        with Workspace(path.parent) as workspace:
            try:
                file = SuiteFile(path, workspace.environment)
                loaded = load_target(file, workspace, _former_name(file, self._opening.target))
                file.mistakes.raise_any()
                assert loaded
                self._isolation.require(loaded, workspace.environment)
            except EvalGateError as error:
                self._say(Opened(workspace.environment.masker.mask(str(error))))
                return
            self._say(_described(file, workspace, loaded))
            run_to_end(self._serve(loaded))

    async def _serve(self, loaded: LoadedTarget) -> None:
        target, decoder = loaded.target, msgspec.json.Decoder(Asked)
        caller, requests = Caller(target.limits(self._opening.concurrency)), None
        tasks: set[asyncio.Task[None]] = set()
        opening: asyncio.Task[None] | None = None

        async def answer(asked: Asked, conversation: Conversation, opened: asyncio.Task[None]) -> None:
            answered = Answered(asked.number, 0)
            try:
                await opened
                answered.response = await conversation.hold(lambda: None)
                self._isolation.require_modules()
            except CallError as error:
                answered.error = str(error)
            except Exception as error:
                answered.response, answered.stops = None, True
                answered.error = str(error) if isinstance(error, EvalGateError | CallsStopped) else repr(error)
            answered.calls, answered.abandoned = conversation.calls, conversation.abandoned
            self._say(answered)

        try:
            while line := await asyncio.to_thread(self._reader.readline):
                asked = decoder.decode(line)
                requests = requests or Requests(loaded.prompt, frozenset(asked.withheld))
                opening = opening or asyncio.create_task(target.open())
                conversation = Conversation(target, requests, caller, asked.case, asked.sample)
                tasks.add(task := asyncio.create_task(answer(asked, conversation, opening)))
                task.add_done_callback(tasks.discard)
        finally:
            await target.close()


def _former_name(file: SuiteFile, name: str) -> str | None:
    """A suite's only target is the same one under any name."""
    if name not in file.targets and len(file.targets) > 1:
        raise EvalGateError(
            f'It has no target "{name}", only {", ".join(file.targets)}. Rename in a change of its own.'
        )
    return name if name in file.targets else None


def _described(file: SuiteFile, workspace: Workspace, loaded: LoadedTarget) -> Opened:
    secrets, is_local = workspace.environment.masker.known, loaded.spec.kind in CALLING_NOTHING
    opened = Opened(None, loaded.name, loaded.spec, loaded.prompt, loaded.variables, secrets, is_local)
    try:
        suite = Suite(file, workspace, loaded, Selection(), 1)
        opened.cases, opened.policy = suite.inventory(), suite.policy
    except EvalGateError as error:
        opened.unread = workspace.environment.masker.mask(str(error)).splitlines()[0]
    return opened


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output, which from now on only we use."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the target prints must not reach the parent's pipe
    if hasattr(os, "register_at_fork"):  # or the parent would wait for a pool of the target's that outlives us
        os.register_at_fork(after_in_child=lambda: [os.dup2(0, pipe.fileno()) for pipe in pipes])
    return pipes


if __name__ == "__main__":
    pipes = take_pipes()
    Child(msgspec.json.decode(pipes[0].readline(), type=Opening), *pipes).run()
    sys.stdout.flush()
    os._exit(0)  # a target's own threads may never end
