"""The job that runs the whole suite against the base of the change."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from evalgate.core.baseline import GIT
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.run import Run
from evalgate.engine.finish import RunStopped, finish
from evalgate.engine.old_copy import OldCopy
from evalgate.engine.opening import Options, open_store, suite_file
from evalgate.engine.session import Session
from evalgate.reports.folder import prepare_folder, write_folder
from evalgate.reports.report import Report
from evalgate.scaffold.ci.work import Done, Work, done_with, standing_of
from evalgate.store.store import StoredRun
from evalgate.suite.file import find_suite
from evalgate.vcs import git

NO_BASELINE = "none"
RECENT_RUNS = 50

Amend = Callable[[Report], Report]


def run_suite(work: Work) -> Done:
    prepare_folder(work.out)
    work.require_secrets()
    baseline = work.baseline or GIT + (work.checkout.base(work.base) if work.base else work.checkout.starting_point())
    session, amend = _session(work, None if baseline == NO_BASELINE else baseline)
    report = finished(session, work, amend)
    return done_with(report, work.checkout, standing_of(report), report.reasons)


def _as_it_is(report: Report) -> Report:
    return report


def finished(session: Session, work: Work, amend: Amend = _as_it_is) -> Report:
    """`amend` adds what only the job knows, to the files as well, so that they agree with it."""
    with session:
        try:
            report = finish(session, work.on_progress, lambda report: write_folder(amend(report), work.out))
        except RunStopped as stop:
            report = stop.report
    return amend(report)


def _of_a_new_suite(report: Report) -> Report:
    reasons = (*report.reasons, "The suite is new, so it has no baseline.")
    return dataclasses.replace(report, summary=replace(report.summary, reasons=reasons))


def _session(work: Work, baseline: str | None) -> tuple[Session, Amend]:
    """A base that is broken must not stop the change that mends it."""
    try:
        return _opened(work, baseline), _as_it_is
    except EvalGateError as error:
        if baseline is None:
            raise
        why = f"It was not compared with {baseline}. {error} To do without, add --baseline none."
    if _is_new(work, baseline):
        return _opened(work, None), _of_a_new_suite
    return _opened(work, None, work.checkout.masker.mask(why)), _as_it_is


def _opened(work: Work, baseline: str | None, uncompared: str | None = None) -> Session:
    """A rerun, or the run that an edited title starts, keeps what was found, so that a Block cannot be rolled again."""
    path, options = work.checkout.path, Options(baseline=baseline, uncompared=uncompared, max_cost=work.max_cost)
    for earlier in _runs_of_this_commit(work) if work.checkout.runner.may_repeat else ():
        old = earlier.baseline
        names = (old.name, f"{GIT}{old.commit}") if old else (None,)  # the second, if its branch has moved on
        if baseline in names and bool(earlier.uncompared) == bool(uncompared):
            with suppress(EvalGateError):
                return Session(suite_file(path, options), replace(options, resume=earlier.id, baseline=names[0]))
    return Session(suite_file(path, options), options)


def _runs_of_this_commit(work: Work) -> list[Run]:
    """The newest first. There is one for each base that the pull request has had."""
    with suppress(EvalGateError), open_store(work.checkout.path) as (store, suite):
        runs = (stored.run for stored in store.runs(RECENT_RUNS, suite) if isinstance(stored, StoredRun))
        return [run for run in runs if run.commit and run.commit.sha == work.checkout.commit and not run.filter]
    return []


def _is_new(work: Work, baseline: str) -> bool:
    if not baseline.startswith(GIT):
        return False
    with TemporaryDirectory() as scratch, suppress(Invalid, EvalGateError):
        commit = git.commit_of(baseline.removeprefix(GIT), work.checkout.top)
        suite = find_suite(work.checkout.path)
        copy = OldCopy(commit, suite, Path(scratch).resolve())
        return suite.is_file() and copy.is_new and not copy.moved_from
    return False
