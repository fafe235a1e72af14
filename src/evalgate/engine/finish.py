"""From a session to its report."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from evalgate.core.baseline import Comparison
from evalgate.core.errors import EvalGateError
from evalgate.core.result import CaseResults
from evalgate.core.run import Run
from evalgate.core.summary import Calls, Summary
from evalgate.engine.evidence import further_results, read_cases
from evalgate.engine.loop import run_to_end
from evalgate.engine.pairing import Pairing, old_cases
from evalgate.engine.recorder import Progress
from evalgate.engine.session import Session
from evalgate.gate.summarize import summarize
from evalgate.reports.report import Before, Highlights, Report
from evalgate.store.database import StoreError
from evalgate.store.store import Damaged, Store

INTERRUPTED = "it was interrupted."

OnProgress = Callable[[Progress], None] | None
Execute = Callable[[Session, OnProgress], Coroutine[Any, Any, None]]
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


def finish(
    session: Session, on_progress: OnProgress, publish: Publish = None, execute: Execute = Session.execute
) -> Report:
    try:
        run_to_end(execute(session, on_progress))
    except KeyboardInterrupt:
        session.stopped = INTERRUPTED
        raise RunInterrupted(conclude(session, publish)) from None
    return unless_stopped(conclude(session, publish))


def conclude(session: Session, publish: Publish) -> Report:
    report = None
    try:
        report = report_of(session.store, session.run, session.stopped)
        if linked := session.linked:
            theirs = summarize(linked, read_cases(session.store, linked), session.stopped)
            session.store.set_summary(linked.id, theirs)
        session.store.set_summary(session.run.id, report.summary)
    except Damaged:
        raise
    except StoreError as error:
        if report is None or not session.stopped:  # or else that is why it stopped, and the report says so
            advice = f"When the store works again, go on with: evalgate run --resume {session.run.id}"
            raise type(error)(f"{error}\nThe run has no verdict. What was stored is kept. {advice}") from None
    if publish:
        publish(report)
    return report


def report_of(store: Store, run: Run, stopped: str | None) -> Report:
    def cases() -> Iterator[CaseResults]:
        with store.reopened() as reopened:
            yield from read_cases(reopened, run)

    comparison = Pairing(store, run).comparison() if run.baseline else None
    highlights = Highlights(run, comparison)
    summary = summary_of(store, run, highlights.watch(read_cases(store, run)), stopped, comparison)
    before = None
    if run.baseline:
        olds = old_cases(store, run) if highlights.moved else ()
        answers = {case.id: case.answer for case in olds if case.id in highlights.moved}
        before = Before(store.text(run, run.baseline.prompt, "baseline's prompt"), answers)
    return Report(run, summary, store.prompt(run), highlights, cases, before)


def summary_of(
    store: Store, run: Run, cases: Iterable[CaseResults], stopped: str | None, comparison: Comparison | None
) -> Summary:
    """Its calls and the judges' cost are of all that it drew, from its baseline too."""
    summary = summarize(run, cases, stopped, comparison)
    if run.baseline is None:
        return summary
    target, judge, judge_cost = summary.calls.target, summary.calls.judge, summary.judge_cost
    for result in further_results(store, run):
        target += result.calls
        for note in filter(lambda note: note.calls, result.judgements):
            is_known = note.cost is not None and (judge_cost is not None or not judge)
            judge_cost = round((judge_cost or 0) + (note.cost or 0), 10) if is_known else None
            judge += note.calls
    return replace(summary, calls=Calls(target, judge), judge_cost=judge_cost)


def unless_stopped(report: Report) -> Report:
    if report.summary.stopped:
        raise RunStopped(report)
    return report
