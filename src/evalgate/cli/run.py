"""The commands that read a suite."""

import re
import shlex
import signal
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalgate.cli import serving
from evalgate.cli.output import is_terminal, notify, print_json, print_lines, progress_display, terminal

if TYPE_CHECKING:
    from evalgate.engine.estimate import Estimate

_RUN_ID = re.compile(r"latest|\d{8}-[\d-]*[\da-f]*")


def run(arguments: Namespace) -> int:
    """Run a suite, and give the verdict.

    Exit codes: 0 Ship, 1 Block, 3 Needs Review, 2 could not run.
    """
    from evalgate import api
    from evalgate.engine.finish import RunInterrupted, RunStopped
    from evalgate.reports.terminal import safe

    path, resume = arguments.path, arguments.resume
    if resume and not _RUN_ID.fullmatch(resume) and Path(resume).exists():  # `run --resume PATH`
        path, resume = Path(resume), "latest"
    arguments.out = arguments.out and arguments.out.resolve()
    options: dict[str, Any] = {
        name: value for name, value in vars(arguments).items() if name in api.RunOptions.__annotations__
    }

    if arguments.dry_run:
        estimate = api.dry_run(path, **options)
        print_json(estimate) if arguments.json else print_lines(_in_words(estimate))
        return 0
    serving.require_token(arguments, path)
    for name in ("SIGTERM", "SIGHUP"):  # as when CI cancels a job, or the terminal closes
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with progress_display() as on_progress:
            options.update(resume=resume, on_progress=on_progress, on_notice=notify)
            report = api.run(path, **options)
    except (RunStopped, RunInterrupted) as stop:
        report = stop.report

    if arguments.json:
        print_json(report.summary)
    else:
        print_lines(terminal().report(report))
        print_lines(["", f"Report: {arguments.out / 'index.html'}"] if arguments.out else [])
    if stopped := report.summary.stopped:
        why = f"The run stopped early: {safe(stopped)}" if arguments.json or not is_terminal() else ""
        again = f"evalgate run {shlex.quote(str(path))} --resume {report.run.id}"
        again += f" --cluster {shlex.quote(arguments.cluster)}" if arguments.cluster else ""
        has_packs = arguments.scenarios or arguments.policy or arguments.boundaries
        if has_packs or (arguments.target and path.suffix == ".jsonl"):
            again += ", with the same options"
        print(f"{why}\nWhat was finished is stored. To go on: {again}", file=sys.stderr)
    return serving.publish(arguments, path, report)


def _in_words(estimate: "Estimate") -> list[str]:
    from evalgate.core.text import plural, show_cost

    calls, unpriced, further = estimate.calls, ", ".join(estimate.unpriced), estimate.most_further_samples
    cost = "unknown" if estimate.cost is None else f"about {show_cost(estimate.cost)}"
    counts = f"{plural(calls.target, 'target call')} and {plural(calls.judge, 'judge call')}"
    return [
        f"{plural(estimate.cases, 'case')}: {counts}.",
        f"Likely cost: {cost}." + (f" No price is known for: {unpriced}." if unpriced else ""),
        *([f"The baseline may add up to {plural(further, 'sample')}, at a like cost each."] if further else []),
        "This is a dry run, which gives no verdict.",
    ]


def compare(arguments: Namespace) -> int:
    """Run several targets, and show their quality, latency and cost in one table."""
    from evalgate import api

    with progress_display() as on_progress:
        options: dict[str, Any] = {"samples": arguments.samples, "concurrency": arguments.concurrency}
        reports = api.compare(arguments.path, arguments.targets, on_progress=on_progress, **options)
    summaries = [report.summary for report in reports]
    print_json(summaries) if arguments.json else print_lines(terminal().targets(summaries))
    return 0


def schema(_: Namespace) -> int:
    """Print the JSON Schema of a suite file, for editors."""
    from evalgate.suite.schema import suite_schema

    print_json(suite_schema())
    return 0
