"""The one executor: it turns planned work into stored results, and skips what is already stored."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from time import monotonic

from evalgate.calls.breaker import Breaker
from evalgate.calls.errors import CallsStopped
from evalgate.checks.checklist import Checklist
from evalgate.core.run import Batch, Run
from evalgate.core.selectors import patience
from evalgate.engine.recorder import WRITE_EVERY, Progress, Recorder
from evalgate.engine.sampler import Job, Sampler
from evalgate.engine.shared import Shared
from evalgate.engine.workers import Workers, add_spare
from evalgate.files.workspace import Workspace
from evalgate.store.store import Store
from evalgate.targets.base import Target
from evalgate.targets.requests import Requests

PATTERN_ON_LOOP = 0.01  # seconds; a slower one is run again in a thread


class Executor:
    """Needs only the store, a target and a workspace: no case file is read."""

    def __init__(
        self,
        store: Store,
        run: Run,
        target: Target,
        workspace: Workspace,
        concurrency: int,
        on_progress: Callable[[Progress], None] | None,
        shared: Shared,
    ) -> None:
        self._store, self.run, self._shared = store, run, shared
        self._checklist = Checklist(run.checks, workspace)
        self._recorder = Recorder(store, run.id, run.results, workspace.environment.masker, on_progress, shared)
        may_draw_more = run.baseline or run.is_baseline
        self._at_once = 1 if target.instant else concurrency if may_draw_more else min(concurrency, run.results)
        self._certainty = shared.certainty_of(run)
        self._sampler = Sampler(
            target,
            Requests(store.prompt(run), frozenset(run.withheld)),
            run.policy,
            workspace,
            concurrency,
            keep=self._recorder.add,
            on_wait=add_spare,
            bench=shared.bench,
            budget=shared.budget,
        )
        self.caller = self._sampler.caller
        shared.enlist(f"target of {run.id}", self.caller)
        self.is_draining = False  # the samples that have started are finished, and no other is
        self._any_erred = False
        self._next_pause = 0.0

    async def execute(self, batches: Callable[[], Iterable[Batch]]) -> None:
        """Do what was never done, then give each step that erred one more try. Raises CallsStopped."""
        self._any_erred = False
        await self.attempt(batches(), again=False)
        if self._any_erred:
            await self.attempt(batches(), again=True)
        for breaker in self._breakers():
            if fault := breaker.fault_of_set_up():
                raise CallsStopped(fault)

    async def attempt(self, batches: Iterable[Batch], *, again: bool) -> None:
        """One of those two passes. Several may go on at once, under the one limit on calls. Raises CallsStopped."""
        self._recorder.write()
        for breaker in self._breakers() if again else ():
            breaker.expect_faults()
        with suppress(CallsStopped) if again else nullcontext():  # these are stored as errors already
            await self._work_through(self._jobs(batches, again=again))
        if (budget := self._shared.budget) and budget.stop:
            raise budget.stop

    @property
    def is_blocked(self) -> bool:
        """Under --fail-fast: whether no further result could change the verdict."""
        return bool(self._certainty and self._certainty.of_block)

    def _breakers(self) -> list[Breaker]:
        judges = self._shared.bench.seated.values() if self._shared.bench else ()
        return [self.caller.breaker, *(judge.caller.breaker for judge in judges)]

    def _jobs(self, batches: Iterable[Batch], *, again: bool) -> Iterator[Job]:
        for batch in batches:
            stored, edited = self._store.results(self.run.id, batch, only_erred=again)
            if edited:
                self._store.discard_results(self.run.id, edited)
            if not again:
                self._recorder.total += sum(entry.samples for entry in batch.cases) if batch.round else 0
                self.caller.breaker.has_worked |= any(result.response for result in stored.values())
                self._recorder.counts.update(result.status for result in stored.values())
                self._any_erred |= any(result.erred for result in stored.values())
            if len(stored) == (0 if again else sum(entry.samples for entry in batch.cases)):
                continue
            for entry, case in zip(batch.cases, self._store.cases(batch), strict=True):
                steps = None
                for sample in range(entry.first_sample, entry.first_sample + entry.samples):
                    earlier = stored.get((entry.position, sample))
                    if self.is_blocked or self.is_draining:
                        return
                    if (earlier is not None) == again:
                        steps = steps or self._checklist.steps_for(case)
                        yield Job(entry.position, case, sample, steps, earlier, batch.purpose, entry.samples)

    async def _work_through(self, jobs: Iterator[Job]) -> None:
        """All workers draw from one stream of jobs, so no batch waits for the end of another."""
        try:
            await Workers(self._at_once).run(lambda: self._work(jobs))
        finally:
            self._recorder.write()

    async def _work(self, jobs: Iterator[Job]) -> None:
        counts = self._recorder.counts
        patience.set(PATTERN_ON_LOOP)
        for job in jobs:
            result = job.stamped(await self._sampler.sample(job))
            if self._certainty and job.purpose == "measure" and not job.earlier:
                self._certainty.add(job.case, job.samples, result)
            counts[result.status] += 1
            if job.earlier:
                counts[job.earlier.status] -= 1
            self._any_erred = self._any_erred or (result.status != "passed" and result.erred)
            self._recorder.add(job.position, result)
            if monotonic() > self._next_pause:  # a target that never waits would shut out Ctrl-C
                await asyncio.sleep(0)
                self._next_pause = monotonic() + WRITE_EVERY
