"""From a session to its report."""

from collections.abc import Callable, Iterator

from evalgate.core.errors import EvalGateError
from evalgate.core.result import CaseResults
from evalgate.core.run import Run
from evalgate.engine.evidence import read_cases
from evalgate.engine.loop import run_to_end
from evalgate.engine.recorder import Progress
from evalgate.engine.session import Session
from evalgate.gate.summarize import summarize
from evalgate.reports.report import Highlights, Report
from evalgate.store.database import StoreError
from evalgate.store.store import Store

INTERRUPTED = "it was interrupted."

OnProgress = Callable[[Progress], None] | None
Publish = Callable[[Report], None] | None  # it is given the report however the run ended


class RunStopped(EvalGateError):
    """The run ended early, as on a wrong key. `report` has what it finished, and it can be resumed."""

    def __init__(self, report: Report) -> None:
        super().__init__(f"Run {report.run.id} stopped early: {report.summary.stopped}")
        self.report = report


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C ended the run. `report` has what it finished, and it can be resumed."""

    def __init__(self, report: Report) -> None:
        super().__init__(f"Run {report.run.id} can be resumed.")
        self.report = report


def finish(session: Session, on_progress: OnProgress, publish: Publish = None) -> Report:
    try:
        run_to_end(session.execute(on_progress))
    except KeyboardInterrupt:
        session.stopped = INTERRUPTED
        raise RunInterrupted(conclude(session, publish)) from None
    return unless_stopped(conclude(session, publish))


def conclude(session: Session, publish: Publish) -> Report:
    report = report_of(session.store, session.run, session.stopped)
    try:
        session.store.set_summary(session.run.id, report.summary)
    except StoreError:
        if not session.stopped:  # or else that is why it stopped, and the report says so
            raise
    if publish:
        publish(report)
    return report


def report_of(store: Store, run: Run, stopped: str | None) -> Report:
    url = store.url

    def cases() -> Iterator[CaseResults]:
        with Store(url) as reopened:
            yield from read_cases(reopened, run)

    highlights = Highlights(run)
    summary = summarize(run, highlights.watch(read_cases(store, run)), stopped)
    return Report(run, summary, store.prompt(run), highlights, cases)


def unless_stopped(report: Report) -> Report:
    if report.summary.stopped:
        raise RunStopped(report)
    return report
