"""The process in which a worker does the pieces of one sitting.

A target thus shares no module, variable or event loop with another run or with the heartbeats, and cannot crash the
worker. The process ends with the sitting, or when its standard input does.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from threading import Timer
from typing import BinaryIO, Literal

import msgspec
from msgspec.structs import replace

from evalgate.calls.errors import CallsStopped
from evalgate.cluster.ledger import Stage, Terms, stage_name, terms_name
from evalgate.cluster.pooled import Pooled
from evalgate.cluster.rebuild import Side, rebuild, require_version
from evalgate.cluster.relay import OTHER_STORE, Answer, Do, Drain, Opening
from evalgate.cluster.sitting import Sitting
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError, describe_with_place
from evalgate.core.run import Batch
from evalgate.engine.child import take_pipes
from evalgate.engine.executor import Executor
from evalgate.engine.loop import run_to_end
from evalgate.engine.redact import redact_reason
from evalgate.files.environment import Environment
from evalgate.store.database import PROJECT_VARIABLE, StoreError
from evalgate.store.leases import Lapsed
from evalgate.store.progress import read_batch
from evalgate.store.store import Damaged, NoSuchRun, store_at

EXCHANGE_EVERY = 0.2  # seconds
EXIT_WAIT = 2.0  # seconds for a target's own threads and processes, which may never end


class Runner:
    def __init__(self, opening: Opening, reader: BinaryIO, writer: BinaryIO) -> None:
        self._opening, self._reader, self._writer = opening, reader, writer
        self._path = Path(opening.suite)
        self._environment = Environment(self._path.parent)
        self._sides: list[Side] = []
        self._executors: dict[str, Executor] = {}  # by run
        self._stage: tuple[int, Stage] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._dealing = asyncio.Lock()
        self._is_draining = self._is_halted = False

    def _say(self, answer: Answer) -> None:
        with suppress(OSError):  # the worker has died
            self._writer.write(encode(answer) + b"\n")
            self._writer.flush()

    def _masked(self, text: str) -> str:
        for side in self._sides:
            text = side.suite.workspace.environment.masker.mask(text)
        return redact_reason(text, self._environment.masker)

    def run(self) -> None:
        """An answer with no ticket is the last, and is that to every piece."""
        with ExitStack() as closing:
            if (last := self._open(closing)) is None:
                run_to_end(self._serve())
                last = Answer(-1, "halted" if self._is_halted else "unfinished", "its work was cancelled.")
        self._say(last)

    def _open(self, closing: ExitStack) -> Answer | None:
        of = self._opening.of
        values = self._environment.values | {PROJECT_VARIABLE: of.project}
        try:
            self._store = store = closing.enter_context(store_at(self._path.parent, values, create=True))
            self._sitting = Sitting(store, of)
            try:
                run = store.run(of.run).run
            except NoSuchRun:
                return Answer(-1, "refused", OTHER_STORE)
            if self._sitting.ledger().order != "work":
                return Answer(-1, "halted")
            require_version(run)
            self._terms = self._sitting.leases.read(terms_name(of), Terms)
            self._sides = rebuild(self._path, store, run, self._terms, closing)
            (run, suite), holder = self._sides[0], f"{self._opening.worker}/{os.urandom(4).hex()}"
            environment = suite.workspace.environment
            self._pooled = Pooled(store, run, environment, self._terms.concurrency, self._sitting, holder)
        except Lapsed:
            return Answer(-1, "halted")
        except EvalGateError as error:
            why = self._masked(str(error))
            if isinstance(error, StoreError) and not isinstance(error, Damaged):
                return Answer(-1, "unfinished", why)
            with suppress(EvalGateError, AttributeError), self._sitting.changing() as (ledger, _):
                ledger.refusals[self._opening.worker] = why
            return Answer(-1, "refused", why)
        return None

    async def _serve(self) -> None:
        async with AsyncExitStack() as self._closing:
            self._closing.push_async_callback(self._pooled.close)
            both = [asyncio.create_task(self._listen()), asyncio.create_task(self._keep_in_touch())]
            ended, _ = await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            for task in (every := [*both, *self._tasks]):
                task.cancel()
            await asyncio.wait(every)
            with suppress(StoreError):
                self._pooled.exchange()
            ended.pop().result()

    async def _listen(self) -> None:
        decoder = msgspec.json.Decoder(Do | Drain)
        while line := await asyncio.to_thread(self._reader.readline):
            if isinstance(asked := decoder.decode(line), Drain):
                self._drain()
            else:
                self._tasks.add(task := asyncio.create_task(self._answer(asked)))
                task.add_done_callback(self._tasks.discard)

    def _drain(self) -> None:
        self._is_draining = True
        for executor in self._executors.values():
            executor.is_draining = True

    async def _keep_in_touch(self) -> None:
        """Until the sitting is over."""
        while not (self._is_halted and not self._tasks):
            try:
                if self._exchange() == "halt":
                    return
            except Lapsed:
                self._is_halted = True
                return
            except StoreError:
                pass  # it may come back
            await asyncio.sleep(EXCHANGE_EVERY)

    def _exchange(self) -> str:
        if late := self._sides[0].suite.target.target.late_evidence():
            self._pooled.late_evidence = self._masked(late)
        order = self._pooled.exchange().order
        if order != "work":
            self._is_halted = True
            self._drain()
        return order

    async def _answer(self, asked: Do) -> None:
        try:
            try:
                executor = await self._do(asked)
            except Exception as error:
                if isinstance(error, StoreError) and not isinstance(error, Damaged):
                    raise
                told = str(error) if isinstance(error, EvalGateError) else f"it failed: {describe_with_place(error)}"
                is_the_runs = error is (self._pooled.budget and self._pooled.budget.stop)
                where = "" if is_the_runs else f"On worker {self._opening.worker}, "
                self._pooled.stopped = self._pooled.stopped or self._masked(where + told)
            self._exchange()
        except StoreError as error:
            self._say(Answer(asked.ticket, self._after(error), self._masked(str(error))))
            return
        if self._pooled.stopped:
            self._say(Answer(asked.ticket, "stopped"))  # why may quote a case, so only the ledger has it
        elif self._is_halted or executor.is_blocked:
            self._say(Answer(asked.ticket, "halted"))
        elif self._is_draining:
            self._say(Answer(asked.ticket, "unfinished", "the worker is shutting down."))
        else:
            self._say(Answer(asked.ticket, "done"))

    def _after(self, error: StoreError) -> Literal["halted", "unfinished"]:
        """A run that one process has finished meanwhile takes no more results, however often they are sent."""
        with suppress(StoreError):
            if isinstance(error, Lapsed) or self._store.run(self._opening.of.run).summary:
                return "halted"
        return "unfinished"

    async def _do(self, asked: Do) -> Executor:
        """A piece starts when the last call of the one before it has, so that pieces end in turn and no slot idles."""
        await self._dealing.acquire()
        is_dealing = True

        def make_way() -> None:
            nonlocal is_dealing
            if is_dealing:
                is_dealing = False
                self._dealing.release()

        def deal(batch: Batch) -> Iterator[Batch]:
            yield batch
            make_way()

        try:
            if self._pooled.stopped:
                raise CallsStopped(self._pooled.stopped)
            stage = self._read_stage(asked.stage)
            number, start, end = stage.pieces[asked.piece]
            batch = read_batch(self._store, stage.plan, number)
            executor = await self._executor(stage)
            await executor.attempt(deal(replace(batch, cases=batch.cases[start:end])), again=stage.again)
        finally:
            make_way()
        return executor

    def _read_stage(self, number: int) -> Stage:
        if self._stage is None or self._stage[0] != number:
            self._stage = number, self._sitting.leases.read(stage_name(self._opening.of, number), Stage)
        return self._stage[1]

    async def _executor(self, stage: Stage) -> Executor:
        if stage.run not in self._executors:
            run, suite = next(side for side in self._sides if side.run.id == stage.run)
            target = suite.target.target
            self._closing.push_async_callback(target.close)
            await target.open()
            executor = Executor(self._store, run, target, suite.workspace, self._terms.concurrency, None, self._pooled)
            executor.is_draining = self._is_draining
            executor.caller.breaker.has_worked = stage.has_worked
            self._executors[stage.run] = executor
        return self._executors[stage.run]


def _end_by_force() -> None:
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(200_000, 20, 20)
    for each in (signal.SIGINT, signal.SIGTERM):  # sent to a whole group, they are the worker's to act on
        signal.signal(each, lambda *_: None)
    pipes = take_pipes()
    sys.stdout = sys.stderr  # or what a target prints would wait in a buffer
    Runner(msgspec.json.decode(pipes[0].readline(), type=Opening), *pipes).run()
    gc.freeze()  # spares the exit a last walk over every object
    watchdog = Timer(EXIT_WAIT, _end_by_force)
    watchdog.daemon = True
    watchdog.start()
