"""What a run and its live baseline have in common: the judges, their cache and the limit on cost."""

from itertools import chain

from evalgate.calls.budget import Budget
from evalgate.core.run import Run
from evalgate.engine.evidence import further_results, read_cases
from evalgate.engine.replies import ReplyCache
from evalgate.files.environment import Environment
from evalgate.store.store import Store


class Shared:
    def __init__(
        self, store: Store, run: Run, environment: Environment, concurrency: int, max_cost: float | None
    ) -> None:
        self.budget = None if max_cost is None else Budget(max_cost, spent_by(store, run))
        self.replies = self.bench = None
        if run.judges:
            from evalgate.llm.bench import Bench

            self.replies = ReplyCache(store, environment.masker)
            self.bench = Bench(
                run.judges, run.personas, run.policy, environment, concurrency, self.replies, self.budget
            )

    async def close(self) -> None:
        if self.bench:
            await self.bench.close()


def spent_by(store: Store, run: Run) -> float:
    spent = 0.0
    for result in chain((r for item in read_cases(store, run) for r in item.results), further_results(store, run)):
        spent += sum(note.cost or 0 for note in result.judgements)
        if result.response and run.target.kind != "recorded":
            spent += result.response.cost or 0
    return spent
