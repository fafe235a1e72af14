"""EvalGate from Python. The command line calls these same functions."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, Unpack

from evalgate.core.convert import convert
from evalgate.core.errors import EvalGateError, Invalid, unknown
from evalgate.engine.estimate import Estimate, estimate
from evalgate.engine.finish import Execute, Publish, conclude, finish, report_of, unless_stopped
from evalgate.engine.opening import Options, load_suite, open_store, suite_file
from evalgate.engine.recorder import Progress
from evalgate.engine.session import Session
from evalgate.reports.report import Report
from evalgate.store.store import LATEST

NO_FOLDER = "The per-case and CSV files need a folder: add --out."


class RunOptions(TypedDict, total=False):
    target: str | None
    samples: int | None
    concurrency: int | None
    resume: str | bool | None  # a run's id, or True for the suite's latest
    ids: Sequence[str]
    tags: Sequence[str]
    categories: Sequence[str]
    priorities: Sequence[str]
    scenarios: Sequence[str | Path]  # this and the next two are AiEvalGate's files
    policy: str | Path | None
    boundaries: Sequence[str | Path]
    baseline: str | Path | None  # a target, git:REF, a run, last-ship, or a results.jsonl
    fail_fast: bool
    max_cost: float | None  # US dollars
    out: str | Path | None  # a folder for the report files
    per_case: bool
    csv: bool
    cluster: str | None  # Temporal's HOST:PORT, to have its workers make the calls
    on_progress: Callable[[Progress], None] | None
    on_notice: Callable[[str], None] | None  # told what a run on a cluster waits for


def run(path: str | Path = ".", **options: Unpack[RunOptions]) -> Report:
    """Gate the suite at `path`, a suite file or its folder. It works in a notebook too.

    A verdict of Block or Needs Review is returned. EvalGateError is raised when the suite could not run.
    """
    execute = _engine(options)
    with _start(path, options) as session:
        return finish(session, options.get("on_progress"), _publisher(options), execute)


def compare(path: str | Path = ".", targets: Sequence[str] = (), **options: Unpack[RunOptions]) -> list[Report]:
    """A run of each target in turn; by default, of all that the suite has."""
    with suite_file(Path(path), Options()) as (file, _):
        if absent := next((name for name in targets if name not in file.targets), None):
            raise EvalGateError(unknown("target", absent, file.targets))
        names: list[str | None] = [*(targets or file.targets)]
    return [run(path, **options | {"target": name}) for name in names or [None]]


def dry_run(path: str | Path = ".", **options: Unpack[RunOptions]) -> Estimate:
    """Validate the suite, and say what a run would take. No call is made, and nothing is stored."""
    chosen = _chosen(options)
    with suite_file(Path(path), chosen) as (file, workspace):
        suite = load_suite(file, workspace, chosen)
        if chosen.baseline:
            from evalgate.engine.baseline import require_baseline

            require_baseline(suite, chosen.baseline)
        return estimate(suite, chosen.baseline)


async def arun(path: str | Path = ".", **options: Unpack[RunOptions]) -> Report:
    """`run`, on the caller's event loop. If it is cancelled, the run can be resumed."""
    execute = _engine(options)
    with await asyncio.to_thread(_start, path, options) as session:
        await execute(session, options.get("on_progress"))
        return unless_stopped(await asyncio.to_thread(conclude, session, _publisher(options)))


def load_report(run: str = LATEST, path: str | Path = ".") -> Report:
    """The report of a run that is stored for the suite at `path`, derived again from its evidence."""
    with open_store(Path(path)) as (store, suite):
        stored = store.run(run, suite)
        stopped = stored.summary.stopped if stored.summary else "it is still going, or was killed."
        return report_of(store, stored.run, stopped)


def write_reports(report: Report, folder: str | Path, *, per_case: bool = False, csv: bool = False) -> None:
    from evalgate.reports.folder import write_folder

    write_folder(report, Path(folder), per_case=per_case, csv=csv)


def _engine(options: RunOptions) -> Execute:
    if (address := options.get("cluster")) is None:
        return Session.execute
    from evalgate.cluster.submit import execute_on

    return partial(execute_on, address, on_notice=options.get("on_notice"))


def _start(path: str | Path, options: RunOptions) -> Session:
    if (out := options.get("out")) is not None:
        from evalgate.reports.folder import prepare_folder

        options["out"] = out = Path(out).resolve()  # a target may change the current folder
        prepare_folder(out)
    elif options.get("per_case") or options.get("csv"):
        raise EvalGateError(NO_FOLDER)
    chosen = _chosen(options)
    try:
        return Session(suite_file(Path(path), chosen), chosen)
    except Invalid as error:
        raise EvalGateError(str(error)) from None


def _chosen(options: RunOptions) -> Options:
    if unexpected := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unexpected)!r}")
    resume = options.get("resume")
    chosen: dict[str, Any] = {
        name: options.get(name) for name in ("target", "samples", "concurrency", "max_cost", "fail_fast")
    }
    chosen["baseline"] = (baseline := options.get("baseline")) and str(baseline)
    chosen["filter"] = {name: options.get(name) for name in ("ids", "tags", "categories", "priorities")}
    policy = _located(options.get("policy"))
    chosen["packs"] = {name: _located(options.get(name)) for name in ("scenarios", "boundaries")}
    chosen["packs"]["policy"] = policy[0] if policy else None
    chosen["resume"] = LATEST if resume is True else resume or None
    try:
        return convert(chosen, Options)
    except Invalid as error:
        raise EvalGateError(str(error)) from None


def _located(given: Any) -> list[str]:
    """Paths from the current folder, where a suite's start from its own."""
    paths = [Path(path).absolute() for path in ([given] if isinstance(given, str | Path) else given or ())]
    if absent := next((path for path in paths if not path.is_file()), None):
        raise EvalGateError(f"There is no file {absent}.")
    return list(map(str, paths))


def _publisher(options: RunOptions) -> Publish:
    if (out := options.get("out")) is None:
        return None
    return partial(write_reports, folder=out, per_case=options.get("per_case", False), csv=options.get("csv", False))
