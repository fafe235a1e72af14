"""The commands that read stored runs."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from evalgate.cli import options
from evalgate.cli.output import print_json, print_lines, terminal


def add_commands(add: Callable[..., None]) -> None:
    add(runs, options.path, _listing, options.json)
    add(show, _run, options.path, _showing, options.json)
    add(report, _run, options.path, options.files)
    add(verify, _run, options.path, options.json)
    add(prune, options.path, _pruning, options.json)


def _run(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help='a run\'s id, the start of one, or "latest"')


def _listing(parser: ArgumentParser) -> None:
    parser.add_argument("--limit", metavar="N", type=options.count, default=20, help="how many to list; by default, 20")


def _showing(parser: ArgumentParser) -> None:
    parser.add_argument("--case", metavar="ID", help="show all the evidence of this case")
    parser.add_argument("--failures", action="store_true", help="list every case that did not pass")


def _pruning(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--older-than", metavar="DAYS", type=options.whole, default=90, help="which runs may go; by default, 90")
    add(
        "--keep",
        metavar="N",
        type=options.whole,
        default=20,
        help="newest runs of each suite and target; by default, 20",
    )
    add("--unfinished", action="store_true", help="also runs with no verdict, if you know that none is going")
    add("--dry-run", action="store_true", help="say what would be removed, and remove nothing")


def runs(arguments: Namespace) -> int:
    """List stored runs, the newest first."""
    from evalgate.engine.opening import open_store

    with open_store(arguments.path) as (store, _):
        listed = list(store.runs(arguments.limit))
    intact = [stored for stored in listed if not isinstance(stored, Exception)]
    if arguments.json:
        print_json(
            [summary or {"run_id": run.id, "verdict": None, "simulated": run.simulated} for run, summary in intact]
        )
    else:
        print_lines(terminal().runs(intact))
    sys.stderr.writelines(f"{damaged}\n" for damaged in listed if isinstance(damaged, Exception))
    return 0


def show(arguments: Namespace) -> int:
    """Show a stored run, or one case of it."""
    from evalgate.api import load_report
    from evalgate.core.errors import EvalGateError
    from evalgate.reports.json import case_record

    report, screen = load_report(arguments.run, arguments.path), terminal()
    failing = (item for item in report.cases() if item.status != "passed")
    if arguments.case is not None:
        item = next((item for item in report.cases() if item.case.id == arguments.case), None)
        if item is None:
            raise EvalGateError(f'Run {report.run.id} has no case "{arguments.case}".')
        if arguments.json:
            print_json(case_record(report, item))
        else:
            print_lines(screen.case_in_full(report.run, item))
    elif arguments.json:
        print_json([case_record(report, item) for item in failing] if arguments.failures else report.summary)
    elif arguments.failures:
        print_lines(line for item in failing for line in (*screen.case_in_short(report.run, item), ""))
        print_lines(screen.verdict(report.summary))
    else:
        print_lines([*screen.report(report), "", *screen.provenance(report.run)])
    return 0


def report(arguments: Namespace) -> int:
    """Write the report files of a stored run.

    Without --out, it prints report.md.
    """
    from evalgate.api import NO_FOLDER, load_report, write_reports
    from evalgate.core.errors import EvalGateError
    from evalgate.reports.markdown import report_md

    if arguments.out is None and (arguments.per_case or arguments.csv):
        raise EvalGateError(NO_FOLDER)
    loaded = load_report(arguments.run, arguments.path)
    if arguments.out is None:
        print_lines(["".join(report_md(loaded)).rstrip()])
    else:
        write_reports(loaded, arguments.out, per_case=arguments.per_case, csv=arguments.csv)
        print_lines([f"Report: {(arguments.out / 'index.html').resolve()}"])
    return 0


def verify(arguments: Namespace) -> int:
    """Derive a stored run's verdict again from its evidence.

    Exit codes: 0 it holds, 1 evidence is edited or missing, 2 could not run.
    """
    from evalgate.engine.opening import open_store
    from evalgate.engine.verify import verify

    with open_store(arguments.path) as (store, suite):
        summary, problems = verify(store, arguments.run, suite)
    if arguments.json:
        print_json({"verified": not problems, "verdict": summary and summary.verdict, "problems": problems})
    else:
        print_lines(terminal().verification(summary, problems))
    return 1 if problems else 0


def prune(arguments: Namespace) -> int:
    """Remove old runs, with the cases and prompts that only they used.

    It keeps each target's last Ship, runs that were reviewed or labelled, and the baselines of those that stay.
    """
    from datetime import UTC, datetime, timedelta

    from evalgate.core.text import plural
    from evalgate.engine.opening import open_store
    from evalgate.reports.terminal import one_line
    from evalgate.store.pruning import Rule, prune

    age = timedelta(days=min(arguments.older_than, 100 * 365))
    rule = Rule(datetime.now(UTC) - age, arguments.keep, arguments.unfinished)
    with open_store(arguments.path) as (store, _):
        pruned = prune(store, rule, dry_run=arguments.dry_run)
    if arguments.json:
        counts = {name: getattr(pruned, name) for name in ("results", "cases", "prompts", "kept")}
        print_json({"dry_run": arguments.dry_run, "runs": [run.id for run in pruned.runs], **counts})
        return 0
    print_lines(one_line(f"{run.id}  {run.suite}  {run.target}  {run.verdict or 'unfinished'}") for run in pruned.runs)
    parts = f"{plural(pruned.results, 'result')}, {plural(pruned.cases, 'case')} and {plural(pruned.prompts, 'prompt')}"
    removed = f"{'Would remove' if arguments.dry_run else 'Removed'} {plural(len(pruned.runs), 'run')}, with {parts}."
    kept = ", ".join(f"{count:,} {reason}" for reason, count in pruned.kept.items())
    print_lines([removed if pruned.runs else "No run is to be removed.", *([f"Kept: {kept}."] if kept else [])])
    return 0
