"""`evalgate run`."""

import re
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalgate.cli.output import others_print_to_stderr, print_json, print_lines, progress_display, terminal

SuitePath = Annotated[Path, Argument(help="A suite file, or its folder.", metavar="[PATH]", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
PerCase = Annotated[bool, Option("--per-case", help="Also write a JSON and a Markdown file for each case.")]
Csv = Annotated[bool, Option("--csv", help="Also write results.csv.")]
Words = list[str] | None


def run(
    path: SuitePath = Path(),
    target: Annotated[str | None, Option(metavar="NAME", help="By default, the suite's first.")] = None,
    samples: Annotated[int | None, Option(metavar="K", help="Samples of each case.")] = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="Calls at once.")] = None,
    resume: Annotated[str | None, Option(metavar="[RUN]", help="Finish a run; by default, the latest.")] = None,
    ids: Annotated[Words, Option("--id", metavar="ID", help="Only this case. Filters can be repeated.")] = None,
    tags: Annotated[Words, Option("--tag", metavar="TAG", help="Only cases with this tag.")] = None,
    categories: Annotated[Words, Option("--category", metavar="NAME", help="Only this category.")] = None,
    priorities: Annotated[Words, Option("--priority", metavar="NAME", help="Only this priority.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the report files here.")] = None,
    per_case: PerCase = False,
    csv: Csv = False,
    as_json: AsJson = False,
) -> None:
    """Run a suite, and give the verdict.

    Exit codes: 0 Ship, 1 Block, 3 Needs Review, 2 could not run.
    """
    from evalgate import api
    from evalgate.reports.terminal import safe

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # as when CI cancels a job
    try:
        with others_print_to_stderr(), progress_display() as on_progress:
            report = api.run(
                path,
                target=target,
                samples=samples,
                concurrency=concurrency,
                resume=resume,
                ids=ids or (),
                tags=tags or (),
                categories=categories or (),
                priorities=priorities or (),
                out=out,
                per_case=per_case,
                csv=csv,
                on_progress=on_progress,
            )
    except (api.RunStopped, api.RunInterrupted) as stop:
        report = stop.report

    if as_json:
        print_json(report.summary)
    else:
        print_lines(terminal().report(report))
        print_lines(["", f"Report: {(out / 'index.html').resolve()}"] if out else [])
    if report.summary.stopped:
        again = f"evalgate run {shlex.quote(str(path))} --resume {report.run.id}"
        why = f"The run stopped early: {safe(report.summary.stopped)}\n" if as_json else "\n"
        print(f"{why}What was finished is stored. To go on: {again}", file=sys.stderr)
    raise typer.Exit(report.exit_code)


def name_the_resumed_run(arguments: list[str]) -> list[str]:
    """Typer has no option with an optional value, so a bare `--resume` is given one here."""
    named = list(arguments)
    for index, argument in enumerate(arguments):
        following = arguments[index + 1] if index + 1 < len(arguments) else "-"
        if argument == "--resume" and (following.startswith("-") or _is_path(following)):
            named[index] = "--resume=latest"
    return named


def _is_path(word: str) -> bool:
    return not re.fullmatch(r"latest|\d{8}-[\d-]*[\da-f]*", word) and Path(word).exists()
