"""The commands that read stored runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalgate.cli.output import print_json, print_lines, terminal
from evalgate.cli.run import AsJson, Csv, PerCase, SuitePath

RunName = Annotated[str, Argument(metavar="RUN", help='A run\'s id, the start of one, or "latest".')]


def runs(
    path: SuitePath = Path(),
    limit: Annotated[int, Option(min=1, metavar="N", help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List stored runs, the newest first."""
    from evalgate.engine.session import open_store

    with open_store(path) as (store, _):
        listed = list(store.runs(limit))
    intact = [stored for stored in listed if not isinstance(stored, Exception)]
    if as_json:
        unfinished = {"verdict": None, "stopped": "unfinished"}
        print_json([summary or {"run_id": run.id, "simulated": run.simulated} | unfinished for run, summary in intact])
    else:
        print_lines(terminal().runs(intact))
    sys.stderr.writelines(f"{damaged}\n" for damaged in listed if isinstance(damaged, Exception))


def show(
    run: RunName,
    path: SuitePath = Path(),
    case: Annotated[str | None, Option(metavar="ID", help="Show all the evidence of this case.")] = None,
    failures: Annotated[bool, Option("--failures", help="List every case that did not pass.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a stored run, or one case of it."""
    from evalgate.api import load_report
    from evalgate.core.errors import EvalGateError
    from evalgate.reports.json import case_record

    report, screen = load_report(run, path), terminal()
    if case is not None:
        item = next((item for item in report.cases() if item.case.id == case), None)
        if item is None:
            raise EvalGateError(f'Run {report.run.id} has no case "{case}".')
        if as_json:
            return print_json(case_record(report, item))
        return print_lines(screen.case_in_full(report.run, item))
    failing = (item for item in report.cases() if item.status != "passed")
    if as_json:
        return print_json([case_record(report, item) for item in failing] if failures else report.summary)
    if failures:
        print_lines(line for item in failing for line in (*screen.case_in_short(report.run, item), ""))
        return print_lines(screen.verdict(report.summary))
    return print_lines([*screen.report(report), "", *screen.provenance(report.run)])


def report(
    run: RunName,
    path: SuitePath = Path(),
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the report files here.")] = None,
    per_case: PerCase = False,
    csv: Csv = False,
) -> None:
    """Write the report files of a stored run. Without --out, print report.md."""
    from evalgate.api import load_report, write_reports
    from evalgate.reports.markdown import report_md

    if out is None and (per_case or csv):
        raise typer.BadParameter("the per-case and CSV files need a folder.", param_hint="--out")
    loaded = load_report(run, path)
    if out is None:
        return print_lines(["".join(report_md(loaded)).rstrip()])
    write_reports(loaded, out, per_case=per_case, csv=csv)
    return print_lines([f"Report: {(out / 'index.html').resolve()}"])


def verify(run: RunName, path: SuitePath = Path(), as_json: AsJson = False) -> None:
    """Derive a stored run's verdict again from its evidence.

    Exit codes: 0 it holds, 1 evidence is edited or missing, 2 could not run.
    """
    from evalgate.engine import evidence
    from evalgate.engine.session import open_store

    with open_store(path) as (store, suite):
        summary, problems = evidence.verify(store, run, suite)
    if as_json:
        print_json({"verified": not problems, "verdict": summary and summary.verdict, "problems": problems})
    else:
        print_lines(terminal().verification(summary, problems))
    raise typer.Exit(1 if problems else 0)
