"""A run's rounds. Each further one is chosen from the stored results, and is stored before any call."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Protocol

from msgspec.structs import replace

from evalgate.core.run import Batch, Run
from evalgate.engine.pairing import Pairing
from evalgate.engine.plan import BATCH_RESULTS
from evalgate.gate.regression import Round
from evalgate.store.store import Store
from evalgate.suite.load import Suite


class Executing(Protocol):
    """An executor, or what hands its batches to the executors of a cluster."""

    run: Run

    @property
    def is_blocked(self) -> bool: ...

    async def execute(self, batches: Callable[[], Iterable[Batch]]) -> None: ...


async def work_through(
    store: Store, sides: Sequence[tuple[Run, Suite]], executor_of: Callable[[Run, Suite], Awaitable[Executing]]
) -> None:
    """`sides` are the candidate, and then any live baseline. Raises CallsStopped."""
    (run, suite), *live = sides
    ours = await executor_of(run, suite)
    await ours.execute(lambda: store.batches(run))
    if run.baseline and not ours.is_blocked:
        await _settle(store, run, ours, await executor_of(*live[0]) if live else None)


async def _settle(store: Store, run: Run, ours: Executing, theirs: Executing | None) -> None:
    """After the candidate's stored work. `theirs` runs a live baseline, which follows the candidate's plan."""
    assert run.baseline
    executors = [ours, theirs] if theirs and run.baseline.draws == "both" else [ours]
    if theirs:
        await theirs.execute(lambda: store.batches(theirs.run))
    if unfinished := [batch for batch in store.batches(run) if batch.purpose == "confirm"]:
        for executor in executors[1:]:
            await executor.execute(unfinished.__iter__)
    pairing = Pairing(store, run)
    while chosen := pairing.decision().next_round(pairing.could_ship_by_it):
        batches = list(_batches_of(chosen, store.batches(run)))
        store.add_plan(run.id, batches)
        for executor in executors:
            await executor.execute(batches.__iter__)
        for batch in batches:
            pairing.add(batch)


def _batches_of(chosen: Round, plan: Iterable[Batch]) -> Iterator[Batch]:
    """They go on from the `plan` so far: in their numbers, and in those of each case's samples."""
    further = {}
    for last in plan:
        for entry in last.cases:
            if count := chosen.samples.get(entry.position):
                further[entry.position] = replace(entry, samples=count, first_sample=entry.first_sample + entry.samples)
    entries = [further[position] for position in chosen.samples]
    for number, start in enumerate(range(0, len(entries), BATCH_RESULTS), last.number + 1):
        yield Batch(last.round + 1, number, "confirm", tuple(entries[start : start + BATCH_RESULTS]), chosen.look)
