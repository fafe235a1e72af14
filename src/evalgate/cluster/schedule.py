"""`watch` as a Temporal schedule: one for each suite and project."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode

from evalgate.cluster.chores import LAST_ROUND, Printed
from evalgate.cluster.connection import connect, heartbeat_of
from evalgate.cluster.follow import Follower, to_standard_error
from evalgate.cluster.messages import Chore, chore_queue
from evalgate.cluster.submit import do_chore_on, stop_chore_on
from evalgate.cluster.workflows import ChoreWorkflow
from evalgate.core.errors import EvalGateError, unknown
from evalgate.core.version import VERSION
from evalgate.engine.opening import suite_file
from evalgate.store.store import store_at


class Watch:
    """Its methods raise EvalGateError. `options` are those of a `Chore`."""

    def __init__(self, address: str, path: Path, **options: Any) -> None:
        with suite_file(path, None) as (file, workspace):
            self._values, self._root, self.suite = workspace.environment.values, workspace.root, file.name
            if (target := options.get("target")) and target not in file.targets:
                raise EvalGateError(unknown("target", target, file.targets))
            if not (file.targets or file.part("production")):
                raise EvalGateError(f"There is no suite with production logs in {workspace.root}.")
        with store_at(self._root, self._values, create=True) as store:
            self._chore = Chore(store.project, heartbeat_of(self._values), version=VERSION, **options)
        self._address, self.id = address, f"evalgate/watch/{self._chore.project}/{self.suite}"

    async def once(self) -> tuple[int, Printed]:
        """The exit code of one round, and what it printed. Cancelling this stops the round."""
        name = f"{self.id}/{os.urandom(6).hex()}"
        try:
            code = await do_chore_on(self._address, self._values, self.suite, self._chore, name)
        except asyncio.CancelledError:
            await stop_chore_on(self._address, self._values, name)
            raise
        with store_at(self._root, self._values, create=True) as store:
            body = store.records(LAST_ROUND).get(self.suite)
        if body is None:
            raise EvalGateError("The worker has another store. Give it the same EVALGATE_DATABASE_URL.")
        return code, msgspec.json.decode(body, type=Printed)

    async def schedule(self, every: timedelta) -> bool:
        """Makes the schedule, with a first round now, or replaces its options. Returns whether it has a worker."""
        queue = chore_queue(self.suite)
        schedule = Schedule(
            ScheduleActionStartWorkflow(ChoreWorkflow.run, self._chore, id=self.id, task_queue=queue),
            ScheduleSpec(intervals=[ScheduleIntervalSpec(every)]),
            SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=every),
        )

        async def put(client: Client) -> bool:
            try:
                await client.create_schedule(self.id, schedule, trigger_immediately=True)
            except ScheduleAlreadyRunningError:
                await client.get_schedule_handle(self.id).update(lambda _: ScheduleUpdate(schedule))
            return bool(await Follower(client, self.suite, queue, to_standard_error).workers())

        return await self._ask(put)

    async def unschedule(self) -> None:
        async def delete(client: Client) -> bool:
            await client.get_schedule_handle(self.id).delete()
            return True

        await self._ask(delete)

    async def _ask(self, request: Callable[[Client], Awaitable[bool]]) -> bool:
        try:
            return await request(await connect(self._address, self._values))
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise EvalGateError(f'"{self.suite}" is not watched at {self._address}.') from None
            raise EvalGateError(f"Temporal at {self._address} declined the schedule: {error.message}") from None
