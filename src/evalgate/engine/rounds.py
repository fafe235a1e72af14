"""A comparison's further rounds. Each is chosen from the stored results, and is stored before any call."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from evalgate.core.run import Batch, Run
from evalgate.engine.executor import Executor
from evalgate.engine.pairing import Pairing
from evalgate.engine.plan import BATCH_RESULTS
from evalgate.gate.regression import Round
from evalgate.store.store import Store


async def settle(store: Store, run: Run, ours: Executor, theirs: Executor | None) -> None:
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
        batches = list(_batches_of(chosen, pairing))
        store.add_plan(run.id, batches)
        for executor in executors:
            await executor.execute(batches.__iter__)
        for batch in batches:
            pairing.add(batch)


def _batches_of(chosen: Round, pairing: Pairing) -> Iterator[Batch]:
    entries = (
        replace(pairing.planned[position], samples=count, first_sample=pairing.next_sample[position])
        for position, count in chosen.samples.items()
    )
    number = pairing.batches
    while group := tuple(islice(entries, BATCH_RESULTS)):
        yield Batch(pairing.rounds, number, "confirm", group, chosen.look)
        number += 1
