"""The commands that start from production logs."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from evalgate.cli import options
from evalgate.cli.cluster import watch_on_cluster
from evalgate.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from evalgate.watch.desk import Desk
    from evalgate.watch.findings import Finding
    from evalgate.watch.journal import Step
    from evalgate.watch.scan import Scan


def add_commands(add: Callable[..., None]) -> None:
    add(scan, options.path, _scanning, _rescanning, options.spending, options.json)
    add(fix, options.path, _choosing_findings, _fixing, options.spending, options.json)
    add(watch, options.path, _watching, _scanning, _fixing, options.spending, options.cluster, options.json)
    add(ask, _request, options.path, _fixing, options.spending, options.json)


def _scanning(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--judge-budget", metavar="N", type=options.whole, help="how many groups of rows the judge may see"
    )


def _rescanning(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="read every row again, and list every finding")


def _choosing_findings(parser: ArgumentParser) -> None:
    parser.add_argument("--finding", dest="findings", metavar="ID", action="append", default=[], help="can be repeated")


def _fixing(parser: ArgumentParser) -> None:
    parser.add_argument("--target", metavar="NAME", help="whose prompt to fix; by default, the suite's first")
    parser.add_argument("--push", action="store_true", help="open pull requests, in place of local branches")


def _watching(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--every", metavar="MINUTES", type=options.count, default=15, help="between rounds; by default, 15"
    )
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--once", action="store_true", help="do one round")
    either.add_argument("--stop", action="store_true", help="remove the suite's schedule from the cluster")


def _request(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="what to look into, in your own words")


def scan(arguments: Namespace) -> int:
    """Look for bad answers in the logs' new rows.

    Exit codes: 0 no finding, 1 findings, 3 a row could not be read, checked or settled by the judge, 2 could not run.
    """
    from evalgate.watch.desk import open_desk
    from evalgate.watch.scan import scan

    with open_desk(arguments.path, "scan", arguments.max_cost) as desk:
        report = scan(desk, everything=arguments.all, judge_budget=arguments.judge_budget)
    print_json(report) if arguments.json else print_lines(_scan_lines(report))
    return report.exit_code


def fix(arguments: Namespace) -> int:
    """Give each open finding a rule, a tested edit of the prompt, and a branch or a pull request.

    Exit codes: 0 all were fixed, 3 some were not, 2 could not run.
    """
    from evalgate.watch.desk import open_desk
    from evalgate.watch.loop import fix_findings

    with open_desk(arguments.path, "fix", arguments.max_cost, _show_step) as desk:
        findings = fix_findings(desk, only=arguments.findings, target=arguments.target, push=arguments.push)
        print_json({"findings": findings}) if arguments.json else print_lines(_fix_lines(desk, findings))
    return _exit_code(findings)


def watch(arguments: Namespace) -> int:
    """Scan and then fix, again and again. A round that fails is reported, and the next goes on.

    With --cluster, it leaves a schedule for the workers, and ends.
    Exit codes, with --once: 0 nothing is left open, 3 some rows or findings are, 2 could not run.
    """
    from evalgate.core.errors import EvalGateError
    from evalgate.reports.terminal import safe

    if arguments.cluster:
        return watch_on_cluster(arguments)
    if arguments.stop:
        raise EvalGateError("--stop ends a schedule on a cluster, so it needs --cluster ADDRESS.")
    while not arguments.once:
        try:
            _round(arguments)
        except EvalGateError as error:
            print(safe(str(error)), file=sys.stderr)
        time.sleep(60 * arguments.every)
    return _round(arguments)


def _round(arguments: Namespace) -> int:
    from evalgate.watch.desk import open_desk
    from evalgate.watch.loop import fix_findings
    from evalgate.watch.scan import scan

    with open_desk(arguments.path, "watch", arguments.max_cost, _show_step) as desk:
        report = scan(desk, judge_budget=arguments.judge_budget)
        print_lines(() if arguments.json else _scan_lines(report))
        findings = fix_findings(desk, target=arguments.target, push=arguments.push)
        record = {"scan": report, "findings": findings}
        print_json(record) if arguments.json else print_lines(_fix_lines(desk, findings))
    return _exit_code(findings) if report.is_settled else 3


def _exit_code(findings: list["Finding"]) -> int:
    return 3 if any(finding.obstacle or finding.stage == "unfixed" for finding in findings) else 0


def ask(arguments: Namespace) -> int:
    """Have a model investigate the logs, with the steps of scan and fix as its tools."""
    from evalgate.reports.terminal import safe
    from evalgate.watch.agent import investigate
    from evalgate.watch.desk import open_desk

    with open_desk(arguments.path, arguments.request, arguments.max_cost, _show_step) as desk:
        summary = investigate(desk, arguments.request, target=arguments.target, push=arguments.push)
    record = {"investigation": desk.journal.id, "summary": summary, "steps": desk.journal.steps}
    print_json(record) if arguments.json else print_lines(f"> {safe(line)}" for line in summary.splitlines())
    return 0


def _show_step(step: "Step") -> None:
    from evalgate.reports.terminal import one_line

    print(
        one_line(f"- {step.tool} {step.arguments} ({step.seconds:.1f} s): {step.result}"), file=sys.stderr, flush=True
    )


def _scan_lines(report: "Scan") -> Iterator[str]:
    from evalgate.core.text import plural
    from evalgate.reports.terminal import one_line
    from evalgate.watch.scan import LISTED

    for finding in report.findings[:LISTED]:
        yield one_line(f"FINDING {finding.id}, in {plural(finding.rows, 'row')}: {', '.join(finding.log_ids[:5])}")
        rows = [("Input", finding.example.input), ("Answer", finding.example.output), ("Why", finding.problem)]
        rows += [("Evidence", f'{each.source}: "{each.quotation}"') for each in finding.citations]
        yield from (*(f"  {label:<10} {one_line(text)}" for label, text in rows), "")
    yield from (one_line(line, 500) for line in (*report.doubts(), *report.totals()))


def _fix_lines(desk: "Desk", findings: list["Finding"]) -> Iterator[str]:
    from evalgate.reports.terminal import one_line
    from evalgate.watch.offer import body_file

    told = {
        "found": "offered earlier",
        "unfixed": "no edit passed, so the rule alone is offered, as a known failure",
        "not reproduced": "the current prompt does not repeat it, so the rule alone is offered",
    }
    for finding in findings:
        body = body_file(desk, finding)
        where = finding.pull_request or f"branch {finding.branch}" + (f", described in {body}" if body.exists() else "")
        outcome = (
            f"not finished: {finding.obstacle}"
            if finding.obstacle
            else f"{told.get(finding.stage, finding.stage)}: {where}"
        )
        yield one_line(f"Finding {finding.id}: {outcome}", 1000)
    if not findings:
        yield "No finding is open."
