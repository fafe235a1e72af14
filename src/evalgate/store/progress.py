"""Reading one batch of a run, and how far the run has got, while other processes write its results."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import func, select

from evalgate.core.run import Batch
from evalgate.store.store import Damaged, Store, batch_in
from evalgate.store.tables import batches, results


class Tally(NamedTuple):
    statuses: Counter[str]
    erred: int  # results with a step that erred, whatever their status


def read_batch(store: Store, run_id: str, number: int) -> Batch:
    query = select(batches.c.digest, batches.c.body).where(
        batches.c.project_id == store.project, batches.c.run_id == run_id, batches.c.number == number
    )
    with store.database.reading() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise Damaged(f"Part of the plan of run {run_id} was removed.")
    return batch_in(row, run_id)


def tally(store: Store, run_id: str) -> Tally:
    query = (
        select(results.c.status, func.count(), func.count().filter(results.c.erred))
        .where(results.c.project_id == store.project, results.c.run_id == run_id)
        .group_by(results.c.status)
    )
    with store.database.reading() as connection:
        rows = connection.execute(query).all()
    return Tally(Counter({row[0]: row[1] for row in rows}), sum(row[2] for row in rows))
