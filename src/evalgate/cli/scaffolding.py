"""The commands that start a suite, and that gate a pull request with it."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evalgate.cli.output import print_lines, progress_display, terminal


def add_commands(add: Callable[..., None]) -> None:
    add(init, _starting)
    add(ci, _jobs)
    add(gate, _checkout, _deciding)


def init(arguments: Namespace) -> int:
    """Start a suite, with a workflow that gates pull requests.

    It keeps any file that you have edited. With --check, the exit code is 1 if a file differs.
    """
    from evalgate.reports.terminal import safe
    from evalgate.scaffold.choices import Choices
    from evalgate.scaffold.init import Start

    given = {name: getattr(arguments, name) for name in Choices.__struct_fields__ if hasattr(arguments, name)}
    start = Start(arguments.folder, {name: value for name, value in given.items() if value is not None})
    print_lines(map(safe, start.differences() if arguments.check else start.write()))
    return int(arguments.check and start.has_drifted)


def ci(arguments: Namespace) -> int:
    """Run one job of the workflow, and leave its outcome for `evalgate gate`.

    Exit codes: 0 Ship or no objection, 1 Block, 3 Needs Review, 2 could not run.
    """
    from evalgate.reports.annotations import commands
    from evalgate.reports.terminal import one_line
    from evalgate.review.change import review
    from evalgate.scaffold.ci.checkout import Checkout
    from evalgate.scaffold.ci.jobs import run_job
    from evalgate.scaffold.ci.outcome import CODES, JOBS, NAMES
    from evalgate.scaffold.ci.work import Work

    checkout = Checkout(arguments.path)
    options = {name: getattr(arguments, name) for name in ("base", "baseline", "max_cost", "required")}
    with _log_as_text(checkout.runner.is_present):
        with progress_display() as on_progress:
            work = Work(checkout, arguments.out.resolve(), review, on_progress=on_progress, **options)
            outcome, annotations, report = run_job(arguments.job, work)
        print_lines([] if report is None else [*terminal().report(report), ""])
        print_lines([f"{JOBS[arguments.job]}: {NAMES[outcome.standing]}"])
        told = () if report is None else report.reasons
        print_lines(f"  - {one_line(why, 5000)}" for why in outcome.reasons if why not in told)
    print_lines(commands(annotations) if checkout.runner.is_present else [])
    return CODES[outcome.standing]


def gate(arguments: Namespace) -> int:
    """Give one verdict for the jobs that `evalgate ci` ran, and put it in a comment on the pull request.

    Exit codes: 0 Ship or cleared, 1 Block, 3 Needs Review, 2 a job could not run.
    """
    from evalgate.reports.annotations import Annotation
    from evalgate.reports.terminal import one_line
    from evalgate.scaffold.ci.checkout import Checkout
    from evalgate.scaffold.ci.comment import headline
    from evalgate.scaffold.ci.gate import ForgeFailed, conclude, post
    from evalgate.scaffold.ci.outcome import JOBS, NAMES

    checkout = Checkout(arguments.path)
    decision = conclude(checkout, arguments.out, arguments.environment)
    lines = [f"{JOBS[job]}: {NAMES[o.standing]}. {' '.join(o.reasons)}" for job, o in decision.outcomes.items()]
    print_lines(one_line(line, 1000) for line in (*lines, f"Verdict: {headline(decision)}", decision.note) if line)
    try:
        if told := post(checkout, decision, arguments.pull_request):
            print_lines([one_line(told)])
    except ForgeFailed as error:
        why = f"The comment was not posted, which does not change the verdict: {one_line(str(error), 1000)}"
        print_lines([str(Annotation("warning", "EvalGate", why)) if checkout.runner.is_present else why])
    checkout.runner.set_output("verdict", decision.standing)
    return decision.exit_code


@contextmanager
def _log_as_text(on_runner: bool) -> Iterator[None]:
    """A runner would obey a line of a prompt, or one that the target prints, that starts with two colons."""
    from secrets import token_hex

    token = token_hex(16)
    print_lines([f"::stop-commands::{token}"] * on_runner)
    try:
        yield
    finally:
        print_lines(["", f"::{token}::"] * on_runner)


def _starting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", nargs="?", type=Path, default=Path(), help="by default, this folder")
    add("--model", metavar="PROVIDER:NAME", help="test this model, in place of the stand-in function")
    add("--reviewers", action=BooleanOptionalAction, help="add personas, who review each pull request")
    add("--judge", metavar="PROVIDER:NAME", help="the reviewers' model; by default, --model or openai:gpt-5-mini")
    add("--contracts", action=BooleanOptionalAction, help="add a contract between services")
    add("--production", action=BooleanOptionalAction, help="add a daily scan of production logs")
    add("--workflow", action=BooleanOptionalAction, help="for GitHub Actions; on, except in another tool's layout")
    add("--secret", dest="secrets", metavar="NAME", action="append", help="one that the suite needs; can be repeated")
    add("--install", metavar="SOURCE", help="a URL or path from which CI installs EvalGate; by default, this copy's")
    add("--check", action="store_true", help="show how the files differ from what init writes, and write nothing")


def _jobs(parser: ArgumentParser) -> None:
    jobs = parser.add_subparsers(title="jobs", dest="job", metavar="JOB", required=True)
    for name, about in (
        ("keyless", "Run the cases that need no secret. It can block, and cannot ship."),
        ("suite", "Run the whole suite against the base of the change."),
        ("review", "Have the panel review the change, if its base has reviewers."),
    ):
        job = jobs.add_parser(name, help=about, description=about, allow_abbrev=False)
        _checkout(job)
        job.set_defaults(base=None, baseline=None)
        _running(job, name)


def _checkout(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", nargs="?", type=Path, default=Path(), help="a suite file or its folder")
    about = "the jobs' reports; by default, evalgate-reports"
    add("--out", metavar="DIR", type=Path, default=Path("evalgate-reports"), help=about)


def _running(parser: ArgumentParser, job: str) -> None:
    add = parser.add_argument
    if job != "keyless":
        add("--base", metavar="REF", help="by default, the pull request's base, or else the main branch")
    if job == "suite":
        add("--baseline", metavar="OLD", help="as for run, or none; by default, the base")
    add("--max-cost", metavar="USD", type=_dollars, help="stop before the job has cost more than this")
    about = "a secret without which the job must not run; can be repeated"
    add("--require", dest="required", metavar="NAME", action="append", default=[], help=about)


def _deciding(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--pull-request", metavar="N", type=int, help="where the comment goes; by default, the workflow's")
    add("--environment", metavar="NAME", help="the protected environment whose approval clears Needs Review")


def _dollars(word: str) -> float:
    if not word.replace(".", "", 1).isdecimal():
        raise ArgumentTypeError(f'"{word}" is not an amount like 2.50')
    return float(word)
