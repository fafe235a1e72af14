"""The commands that read a suite."""

import re
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalgate.cli import client, options
from evalgate.cli.output import is_terminal, notify, print_json, print_lines, progress_display, terminal

if TYPE_CHECKING:
    from evalgate.engine.estimate import Estimate

_RUN_ID = re.compile(r"latest|\d{8}-[\d-]*[\da-f]*")


def add_commands(add: Callable[..., None]) -> None:
    add(
        run,
        options.path,
        _running,
        options.at_once,
        options.spending,
        _trying,
        _filters,
        _packs,
        options.files,
        options.cluster,
        client.publishing,
        options.json,
    )
    add(compare, options.path, _comparing, options.at_once, options.json)
    add(schema)


def _running(parser: ArgumentParser) -> None:
    parser.add_argument("--target", metavar="NAME", help="by default, the suite's first")
    parser.add_argument(
        "--baseline", metavar="OLD", help="another target, git:REF, a run, last-ship, or a results.jsonl"
    )
    parser.add_argument(
        "--fail-fast", action="store_true", help="run likely failures first, and stop once Block is certain"
    )
    parser.add_argument("--samples", metavar="K", type=options.count, help="samples of each case")
    parser.add_argument(
        "--resume", metavar="RUN", nargs="?", const="latest", help="finish a run; by default, the latest"
    )


def _trying(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the calls and their likely cost, and make none")


def _filters(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("filters", "Each can be repeated. A filtered run cannot ship.")
    for name, plural in (("id", "ids"), ("tag", "tags"), ("category", "categories"), ("priority", "priorities")):
        about = f"only cases with this {name}"
        group.add_argument(f"--{name}", dest=plural, metavar=name.upper(), action="append", default=[], help=about)


def _packs(parser: ArgumentParser) -> None:
    about = "With no suite file, --target is a URL, a function as file.py:name, or a file of run results."
    group = parser.add_argument_group("AiEvalGate's files", about)
    group.add_argument("--scenario", dest="scenarios", metavar="FILE", action="append", help="a pack; can be repeated")
    group.add_argument("--policy", metavar="FILE", help="a gate policy")
    group.add_argument("--boundaries", metavar="FILE", action="append", help="service-boundary contracts")


def _comparing(parser: ArgumentParser) -> None:
    about = "can be repeated; by default, all"
    parser.add_argument("--target", dest="targets", metavar="NAME", action="append", default=[], help=about)
    parser.add_argument("--samples", metavar="K", type=options.count, help="samples of each case")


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
    chosen: dict[str, Any] = {
        name: value for name, value in vars(arguments).items() if name in api.RunOptions.__annotations__
    }

    if arguments.dry_run:
        estimate = api.dry_run(path, **chosen)
        print_json(estimate) if arguments.json else print_lines(_in_words(estimate))
        return 0
    client.require_token(arguments, path)
    for name in ("SIGTERM", "SIGHUP"):  # as when CI cancels a job, or the terminal closes
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with progress_display() as on_progress:
            chosen.update(resume=resume, on_progress=on_progress, on_notice=notify)
            report = api.run(path, **chosen)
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
    return client.publish(arguments, path, report)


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
        chosen: dict[str, Any] = {"samples": arguments.samples, "concurrency": arguments.concurrency}
        reports = api.compare(arguments.path, arguments.targets, on_progress=on_progress, **chosen)
    summaries = [report.summary for report in reports]
    print_json(summaries) if arguments.json else print_lines(terminal().targets(summaries))
    return 0


def schema(_: Namespace) -> int:
    """Print the JSON Schema of a suite file, for editors."""
    from evalgate.suite.schema import suite_schema

    print_json(suite_schema())
    return 0
