"""Handing work to a cluster, and waiting for it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import TerminatedError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from evalgate.calls.errors import CallsStopped
from evalgate.cluster.connection import BRIEFLY, connect, heartbeat_of
from evalgate.cluster.dispatch import LOOK_EVERY, Dispatch
from evalgate.cluster.farmed import Farmed
from evalgate.cluster.follow import Follower, OnNotice, is_started, to_standard_error
from evalgate.cluster.messages import Chore, chore_queue, run_queue
from evalgate.cluster.rebuild import terms_of
from evalgate.cluster.workflows import ChoreWorkflow
from evalgate.core.errors import EvalGateError
from evalgate.core.run import Run
from evalgate.core.version import VERSION
from evalgate.engine.recorder import Progress
from evalgate.engine.rounds import work_through
from evalgate.engine.session import Session
from evalgate.suite.load import Suite


async def execute_on(
    address: str,
    session: Session,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: OnNotice | None = None,
) -> None:
    """`session.execute`, by the workers of the cluster at `address`. Cancelling it stops them.

    `on_notice` is told what it is waiting for. It raises EvalGateError only if another command resumes the run.
    """
    values, suite = session.suite.workspace.environment.values, session.suite.file.origin
    with session.noting_a_stop():
        try:
            heartbeat, client = heartbeat_of(values), await connect(address, values)
        except EvalGateError as error:
            raise CallsStopped(str(error)) from None
        follower = Follower(client, suite, run_queue(suite), on_notice or to_standard_error)
        dispatch = Dispatch(follower, session, heartbeat)

        async def farmed(run: Run, its: Suite) -> Farmed:
            return Farmed(dispatch, session, run, its.target.target.instant, on_progress)

        try:
            await dispatch.open(terms_of(session.sides(), session.concurrency))
            await work_through(session.store, session.sides(), farmed)
        except RPCError as error:
            raise CallsStopped(f"Temporal at {address} declined it: {error.message}") from None
        finally:
            await dispatch.close()


async def carry_out_on(address: str, values: Mapping[str, str], suite_name: str, project: str, errand_id: str) -> None:
    """Has a worker carry out an errand, once. A second call waits for the same one.

    Cancelling this ends only the wait, and `cancel_errand_on` stops the errand. Raises EvalGateError.
    """
    chore = Chore(project, heartbeat_of(values), errand_id, version=VERSION)
    if await do_chore_on(address, values, suite_name, chore, _errand_name(project, errand_id)):
        raise EvalGateError("The worker could not finish it. See the worker's log, and then ask again.")


async def cancel_errand_on(address: str, values: Mapping[str, str], project: str, errand_id: str) -> None:
    """Does nothing if the errand has ended, or was never handed over. Raises EvalGateError."""
    await stop_chore_on(address, values, _errand_name(project, errand_id))


def _errand_name(project: str, errand_id: str) -> str:
    return f"evalgate/errand/{project}/{errand_id}"


async def stop_chore_on(address: str, values: Mapping[str, str], name: str) -> None:
    """It is terminated, which needs no worker. One that has it hears of that by its next heartbeat."""
    client = await connect(address, values)
    try:
        await client.get_workflow_handle(name).terminate(rpc_timeout=BRIEFLY)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            advice = f"It may be going on: end the workflow {name} there."
            raise EvalGateError(f"Temporal at {address} did not stop it: {error.message}. {advice}") from None


async def do_chore_on(address: str, values: Mapping[str, str], suite: str, chore: Chore, name: str) -> int:
    """Its exit code. Raises EvalGateError."""
    client = await connect(address, values)
    follower = Follower(client, suite, chore_queue(suite), to_standard_error)
    handle: WorkflowHandle[Any, int] = client.get_workflow_handle(name)

    async def look() -> None:
        if any(map(is_started, await follower.activities(handle))):
            follower.is_served()
        else:
            follower.is_not_served(await follower.workers())

    try:
        with suppress(WorkflowAlreadyStartedError):
            await follower.patiently(
                lambda: client.start_workflow(
                    ChoreWorkflow.run,
                    chore,
                    id=name,
                    task_queue=follower.queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    rpc_timeout=BRIEFLY,
                )
            )
        return await follower.result(handle, look, LOOK_EVERY)
    except WorkflowFailureError as error:
        if isinstance(error.cause, TerminatedError):
            raise EvalGateError("It was cancelled.") from None
        raise EvalGateError("Its worker ended before it did, and it is not tried again unasked. Ask again.") from None
    except RPCError as error:
        raise EvalGateError(f"Temporal at {address} declined it: {error.message}") from None
