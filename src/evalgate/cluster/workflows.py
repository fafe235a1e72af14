"""The workflows. They only count and wait: each decision about a run is the engine's."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy

from evalgate.cluster.messages import RUN_CHORE, RUN_PIECE, Chore, Outcome, PieceId, Sweep

PIECES_IN_A_HISTORY = 1000  # each adds at most 6 events; Temporal warns at 10,240 and ends a workflow at 51,200
OFFERED_TO_A_WORKER = 4  # pieces; with more, another run would wait behind them in the queue
MOST_OFFERED = 500  # Temporal allows 2,000 pending activities
LONGEST = timedelta(days=30)  # it is the heartbeat that finds a dead worker
PATIENTLY = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=2))


@workflow.defn(name="EvalGateSweep")
class SweepWorkflow:
    """Has each piece of a stage done, by whichever worker is free."""

    @workflow.init
    def __init__(self, sweep: Sweep) -> None:
        self._workers = sweep.workers
        self._open: list[asyncio.Task[Outcome]] = []
        self._outcome: Outcome = "done"

    @workflow.signal
    def count_workers(self, workers: int) -> None:
        self._workers = workers

    @workflow.run
    async def run(self, sweep: Sweep) -> Outcome:
        number, end = sweep.first, min(sweep.first + PIECES_IN_A_HISTORY, sweep.pieces)
        while number < end and not workflow.info().is_continue_as_new_suggested():
            # Temporal hands pieces out in any order, and the first ones hold the likely failures.
            if sweep.stops_early and number == max(sweep.workers, 1):
                await workflow.wait_condition(lambda: not self._open)
            await workflow.wait_condition(self._has_room)
            if self._outcome != "done":
                break
            self._offer(sweep, number)
            number += 1
        await workflow.wait_condition(lambda: not self._open)
        if self._outcome == "done" and number < sweep.pieces:
            workflow.continue_as_new(replace(sweep, first=number, workers=self._workers))
        return self._outcome

    def _has_room(self) -> bool:
        return len(self._open) < min(OFFERED_TO_A_WORKER * max(self._workers, 2), MOST_OFFERED)

    def _offer(self, sweep: Sweep, number: int) -> None:
        piece = workflow.start_activity(
            RUN_PIECE,
            PieceId(sweep.of, sweep.stage, number),
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=timedelta(seconds=sweep.heartbeat),
            retry_policy=PATIENTLY,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            priority=Priority(fairness_key=sweep.of.project[:64]),
        )
        self._open.append(piece)
        piece.add_done_callback(self._take)

    def _take(self, piece: asyncio.Task[Outcome]) -> None:
        self._open.remove(piece)
        outcome = "stopped" if piece.cancelled() or piece.exception() else piece.result()
        if outcome != "done" and self._outcome != "stopped":
            self._outcome = outcome
            for other in self._open if outcome == "stopped" else ():
                other.cancel()


@workflow.defn(name="EvalGateChore")
class ChoreWorkflow:
    """Tried once, since a chore spends money and may open pull requests. Its result is an exit code."""

    @workflow.run
    async def run(self, chore: Chore) -> int:
        code = await workflow.execute_activity(
            RUN_CHORE,
            chore,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=timedelta(seconds=chore.heartbeat),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
        return cast(int, code)
