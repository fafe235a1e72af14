"""The command's side of a sitting: it takes the run, has the workers sweep each stage, and lets the run go."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import count
from time import monotonic, time
from typing import Any, TypeVar

from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from evalgate.calls.errors import CallsStopped
from evalgate.cluster.connection import BRIEFLY
from evalgate.cluster.follow import OUTAGE, Follower, Wait, is_started
from evalgate.cluster.ledger import LEDGER, Funds, Ledger, Stage, Terms, stage_name, terms_name
from evalgate.cluster.messages import REFUSED, UNFINISHED, Outcome, SittingId, Sweep
from evalgate.cluster.sitting import Sitting
from evalgate.cluster.workflows import SweepWorkflow
from evalgate.core.errors import EvalGateError
from evalgate.engine.session import Session
from evalgate.store.database import StoreError
from evalgate.store.leases import Lapsed
from evalgate.store.store import Damaged

T = TypeVar("T")

LOOK_EVERY = 1.0  # seconds
LATELY = 5.0  # seconds, which are more than Temporal waits to offer a piece again
DRAIN_WAIT, HALT_WAIT = 30.0, 5.0  # seconds for the workers to let go
HANDED_BACK = "The workers keep handing the run back, as when the store takes no writes. Their logs say why."


class Superseded(EvalGateError):
    """Another command has the run, and will give its verdict."""


class Dispatch:
    def __init__(self, follower: Follower, session: Session, heartbeat: float) -> None:
        self.follower, self._session, self._heartbeat = follower, session, heartbeat
        store, run = session.store, session.run
        self.sitting = Sitting(store, SittingId(store.project, run.id, os.urandom(8).hex()))
        self._handle: WorkflowHandle[Any, Outcome] = follower.client.get_workflow_handle(
            f"evalgate/run/{store.project}/{run.id}"
        )
        self._stages = count()
        self._outage, self._trouble = Wait(follower.on_notice), Wait(follower.on_notice)
        self._refusals: dict[str, str] = {}  # by worker
        self._workers = 0
        self._last_seen: set[str] = set()

    async def stored(self, use: Callable[[], T]) -> T:
        """Waits for a store that is restarting."""
        while True:
            try:
                value = use()
            except Lapsed:
                raise Superseded(f"Another command has resumed run {self.sitting.id.run}, and goes on.") from None
            except StoreError as error:
                if isinstance(error, Damaged) or self._outage.goes_on(f"Waiting for the store. {error}") > OUTAGE:
                    raise
                await asyncio.sleep(0.5)
            else:
                self._outage.is_over()
                return value

    async def open(self, terms: Terms) -> None:
        """If an earlier command left workers on the run, they finish their open calls first, so none is repeated."""
        session, leases, of = self._session, self.sitting.leases, self.sitting.id
        with suppress(Lapsed), leases.changing(LEDGER, Ledger) as (earlier, _):
            earlier.order = "drain"
        await self._end_workflow(DRAIN_WAIT)
        funds = None if session.max_cost is None else Funds(session.max_cost, session.spent())
        leases.clear()
        leases.put(terms_name(of), terms)
        leases.put(LEDGER, Ledger(of.sitting, session.stops_early, funds))

    async def close(self) -> None:
        """However the sitting ends, no worker goes on with it."""
        try:
            with self.sitting.changing() as (ledger, _):
                if ledger.order == "drain":
                    return
                ledger.order = "halt"
        except Lapsed:
            return
        except StoreError:
            pass  # ending the workflow stops the workers too
        with suppress(TimeoutError, RPCError):
            await asyncio.wait_for(self._end_workflow(HALT_WAIT), HALT_WAIT + BRIEFLY.total_seconds())
        self.sitting.leases.clear()

    async def go_to_the_end(self) -> None:
        """For a run that the workers took to be blocked, and is not."""

        def tell() -> None:
            with self.sitting.changing() as (ledger, _):
                ledger.stops_early = False

        await self.stored(tell)

    async def _end_workflow(self, seconds: float) -> None:
        """It is terminated, since a cancellation needs a worker, and there may be none."""
        deadline = monotonic() + seconds
        try:
            while monotonic() < deadline:
                if not any(map(is_started, await self.follower.activities(self._handle))):
                    break
                await asyncio.sleep(0.1)
            await self.follower.patiently(lambda: self._handle.terminate(rpc_timeout=BRIEFLY))
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # there was none, or it has ended
                raise

    async def ledger(self) -> Ledger:
        def read() -> Ledger:
            if (ledger := self.sitting.ledger()).order != "work":
                raise Lapsed
            return ledger

        return await self.stored(read)

    async def sweep(self, stage: Stage, workers: int) -> Outcome:
        """Raises CallsStopped."""
        of, number, follower = self.sitting.id, next(self._stages), self.follower
        stops_early = (await self.ledger()).stops_early
        await self.stored(lambda: self.sitting.leases.put(stage_name(of, number), stage))
        self._workers = workers
        await follower.patiently(
            lambda: follower.client.start_workflow(
                SweepWorkflow.run,
                Sweep(of, number, len(stage.pieces), workers, self._heartbeat, stops_early=stops_early),
                id=self._handle.id,
                task_queue=follower.queue,
                task_timeout=timedelta(seconds=self._heartbeat),
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,  # if only the reply to a start was lost
                rpc_timeout=BRIEFLY,
            )
        )
        try:
            outcome = await follower.result(self._handle, self._look, LOOK_EVERY)
        except WorkflowFailureError:
            await self.ledger()
            raise CallsStopped(f"its workflow {self._handle.id} was ended in Temporal.") from None
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            outcome = "halted"  # Temporal has lost its state, and the store knows what is left
        if why := (await self.ledger()).why_stopped(outcome):
            raise CallsStopped(why)
        if outcome != "done" and await self.stored(lambda: self._session.store.run(of.run).summary is not None):
            raise Superseded(f"Another command has finished run {of.run}. See it with: evalgate show {of.run}")
        return outcome

    async def _look(self) -> None:
        follower = self.follower
        workers, activities = await follower.workers(), await follower.activities(self._handle)
        if len(workers) > self._workers:
            self._workers = len(workers)
            with suppress(RPCError):  # it has just ended
                await self._handle.signal(SweepWorkflow.count_workers, len(workers), rpc_timeout=BRIEFLY)
        await self._note_refusals(activities)
        seen = {each.activity_id for each in activities}
        has_moved, self._last_seen = bool(self._last_seen - seen), seen
        is_troubled = not has_moved and any(map(_was_just_handed_back, activities))
        if not is_troubled:
            self._trouble.is_over()
        elif self._trouble.goes_on(HANDED_BACK) > OUTAGE:
            raise CallsStopped(f"the workers could finish nothing for {OUTAGE:g} s. See their logs.")
        holders = {each.last_worker_identity for each in activities if is_started(each)}
        if has_moved or is_troubled or holders - self._refusals.keys():
            follower.is_served()
        elif self._refusals and workers <= self._refusals.keys():
            raise self._refused()
        else:
            follower.is_not_served(workers - self._refusals.keys())

    def _refused(self) -> CallsStopped:
        worker, why = next(iter(self._refusals.items()))
        others = f", as did {len(self._refusals) - 1} more" if len(self._refusals) > 1 else ""
        return CallsStopped(f"no worker can do it. Worker {worker} refused{others}: {why}")

    async def _note_refusals(self, activities: list[PendingActivityInfo]) -> None:
        told = dict((await self.ledger()).refusals)
        for failure in (each.last_failure for each in activities):
            if (info := failure.application_failure_info).type == REFUSED:
                [worker] = await self.follower.client.data_converter.decode(info.details.payloads)
                told.setdefault(worker, failure.message)
        for worker in told.keys() - self._refusals.keys():
            self.follower.on_notice(f"Worker {worker} refuses the run: {told[worker]}")
        self._refusals |= told


def _was_just_handed_back(activity: PendingActivityInfo) -> bool:
    is_recent = time() - activity.last_attempt_complete_time.seconds < LATELY
    return is_recent and activity.attempt > 2 and activity.last_failure.application_failure_info.type == UNFINISHED
