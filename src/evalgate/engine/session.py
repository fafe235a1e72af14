"""One sitting of a run, new or resumed: load, plan, execute."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalgate.calls.budget import Budget
from evalgate.calls.errors import CallsStopped
from evalgate.core.errors import EvalGateError
from evalgate.core.run import Run
from evalgate.engine.estimate import require_prices
from evalgate.engine.executor import Executor
from evalgate.engine.opening import Options, load_suite, masking
from evalgate.engine.plan import likely_failures_first, new_run_id, reopen_run, start_run
from evalgate.engine.recorder import Progress
from evalgate.engine.redact import redact_reason
from evalgate.engine.rounds import work_through
from evalgate.engine.shared import Shared, spent_by
from evalgate.files.workspace import Workspace
from evalgate.store.database import StoreError, Unavailable
from evalgate.store.leases import Leases
from evalgate.store.store import Store, store_at
from evalgate.suite.file import SuiteFile
from evalgate.suite.load import Suite

if TYPE_CHECKING:
    from evalgate.engine.baseline import Baselines


class Session(ExitStack):
    """Once it is made, the run is stored and no call has been made. Close it when done."""

    def __init__(
        self, source: AbstractContextManager[tuple[SuiteFile, Workspace]], options: Options, home: Path | None = None
    ) -> None:
        """`home` is the folder of the store, if not the suite's."""
        super().__init__()
        self.stopped: str | None = None
        self.lost_its_store = False  # whether that is why it stopped
        self._baselines: Baselines | None = None
        self.linked: Run | None = None  # a live baseline's
        try:
            file, self._workspace = self.enter_context(source)
            self._home = home or self._workspace.root
            with masking(self._workspace):
                self._open(file, options)
        except BaseException:
            self.close()
            raise

    def _open(self, file: SuiteFile, options: Options) -> None:
        self.concurrency, self.max_cost = options.concurrency or file.settings.concurrency, options.max_cost
        self.stops_early, self._is_resumed = options.fail_fast, options.resume is not None
        self.run = self._start(file, options) if options.resume is None else self._resume(options.resume, file, options)
        self.linked = self._baselines.linked if self._baselines else None

    def _start(self, file: SuiteFile, options: Options) -> Run:
        self.suite = suite = load_suite(file, self._workspace, options)
        require_prices(suite, options.max_cost)
        self.store = self._open_store(create=True)
        order = likely_failures_first(self.store, suite) if options.fail_fast else None
        baseline = self._baselines_of_suite().start(options.baseline, order) if options.baseline else None
        chosen = {"baseline": baseline, "uncompared": options.uncompared, "fail_fast": options.fail_fast}
        return start_run(self.store, suite, order, id=options.run_id or new_run_id(), **chosen)

    def _resume(self, name: str, file: SuiteFile, options: Options) -> Run:
        self.store = self._open_store(create=False)
        run = self.store.run(name, file.name, file.chosen_target).run
        if run.suite != file.name:
            raise EvalGateError(f'Run {run.id} is of the suite "{run.suite}", not "{file.name}".')
        target, samples = file.chosen_target or run.target_name, options.samples or run.samples
        self.suite = suite = Suite(file, self._workspace, target, options.filter or run.filter, samples)
        require_prices(suite, options.max_cost)
        if options.baseline not in (None, run.baseline and run.baseline.name):
            raise EvalGateError(f"Cannot resume run {run.id} with another baseline. Start a new run.")
        if run.baseline:
            baselines = self._baselines_of_suite()
            baselines.reopen(run.baseline)
            if baselines.live and baselines.linked and not run.baseline.commit:
                reopen_run(self.store, baselines.linked, baselines.live)
            elif baselines.linked:
                self.store.set_summary(baselines.linked.id, None)
        return reopen_run(self.store, run, suite)

    def spent(self) -> float:
        """US dollars, as far as they are known."""
        return spent_by(self.store, self.run)

    def _baselines_of_suite(self) -> "Baselines":
        from evalgate.engine.baseline import Baselines

        self._baselines = self.enter_context(Baselines(self.store, self.suite, self.concurrency))
        return self._baselines

    def _open_store(self, *, create: bool) -> Store:
        return self.enter_context(store_at(self._home, self._workspace.environment.values, create=create))

    def sides(self) -> list[tuple[Run, Suite]]:
        """The candidate, and then any live baseline."""
        ours = replace(self.run, fail_fast=self.stops_early), self.suite
        live = self._baselines and self._baselines.live
        return [ours, (self.linked, live)] if self.linked and live else [ours]

    @contextmanager
    def noting_a_stop(self) -> Iterator[None]:
        try:
            yield
        except (CallsStopped, StoreError) as error:
            self.stopped, self.lost_its_store = str(error), isinstance(error, Unavailable)
            for _, suite in reversed(self.sides()):
                self.stopped = suite.workspace.environment.masker.mask(self.stopped)
            self.stopped = redact_reason(self.stopped, self._workspace.environment.masker)

    async def execute(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        """Whatever ends it, the finished results are stored. `stopped` says why, if it ended early."""
        if self._is_resumed:  # the workers of a killed command would go on spending, and storing results
            Leases(self.store, self.run.id).clear()
        with self.noting_a_stop():
            async with AsyncExitStack() as closing:
                budget = None if self.max_cost is None else Budget(self.max_cost, self.spent())
                shared = Shared(self.store, self.run, self._workspace.environment, self.concurrency, budget)
                closing.push_async_callback(shared.close)

                async def executor(run: Run, suite: Suite) -> Executor:
                    closing.push_async_callback(suite.target.target.close)
                    await suite.target.target.open()
                    return Executor(
                        self.store, run, suite.target.target, suite.workspace, self.concurrency, on_progress, shared
                    )

                await work_through(self.store, self.sides(), executor)
                if late := self.suite.target.target.late_evidence():
                    raise CallsStopped(late)
