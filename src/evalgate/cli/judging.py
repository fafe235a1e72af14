"""The commands that measure a judge, and that have the panel review a change."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from evalgate.cli import options
from evalgate.cli.output import print_json, print_lines, progress_display, terminal

if TYPE_CHECKING:
    from evalgate.calibrate.measure import Measured

LISTED = 10


def add_commands(add: Callable[..., None]) -> None:
    add(calibrate, _calibrating, options.at_once, options.spending, options.json)
    add(review, options.path, _reviewing, options.at_once, options.spending, options.json)


def _calibrating(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="rows with an input, an output and a label")
    add("--check", metavar="CHECK", help="the name of a suite-wide check, or a check in YAML")
    add("--verdicts", metavar="COLUMN", help="take the check's verdicts from this column, and run nothing")
    add("--label", metavar="COLUMN", default="label", help="says whether the check should pass; by default, label")
    add(
        "--pass",
        dest="passing",
        metavar="VALUE",
        action="append",
        default=[],
        help="a label that means pass; can be repeated",
    )
    add(
        "--column",
        dest="columns",
        metavar="OURS=THEIRS",
        type=_pair,
        action="append",
        default=[],
        help="as in output=reply",
    )
    add("--suite", metavar="PATH", type=Path, default=Path(), help="whose judge to use, and to save the result beside")


def _reviewing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", metavar="REF", help="the branch that the change is for; by default, the main one")
    add(
        "--reviewer",
        dest="reviewers",
        metavar="NAME",
        action="append",
        default=[],
        help="beside any required ones; can be repeated",
    )
    add("--out", metavar="DIR", type=Path, default=Path(), help="where ai-review.json goes; by default, here")


def _pair(word: str) -> tuple[str, str]:
    ours, sign, theirs = word.partition("=")
    if not (ours and sign and theirs):
        raise ArgumentTypeError(f'"{word}" is not like output=reply')
    return ours, theirs


def calibrate(arguments: Namespace) -> int:
    """Measure how well a check agrees with labelled rows."""
    from evalgate.calibrate.measure import calibrate

    names = ("label", "check", "verdicts", "passing", "suite", "concurrency", "max_cost")
    with progress_display() as on_progress:
        chosen = {name: getattr(arguments, name) for name in names}
        measured = calibrate(arguments.files, columns=dict(arguments.columns), on_progress=on_progress, **chosen)
    print_json(measured) if arguments.json else print_lines(_in_words(measured))
    return 0


def _in_words(measured: "Measured") -> Iterator[str]:
    from evalgate.core.text import plural
    from evalgate.reports.terminal import one_line

    for title, rows in (("Disagreements", measured.disagreements), ("No verdict", measured.errors)):
        if not rows:
            continue
        yield f"{title}: {len(rows):,}" + (f"; --json lists all, and these are {LISTED}" if len(rows) > LISTED else "")
        for row in rows[:LISTED]:
            yield "  " + one_line(f"{row.row} should {'pass' if row.should_pass else 'fail'}. {row.reason}")
            if row.output:
                yield f"    {one_line(row.output, 160)}"
        yield ""
    cells = measured.confusion
    yield f"{plural(measured.rows, 'row'):<18}{'Check passed':>14}{'Check failed':>14}"
    yield f"{'Should pass':<18}{cells.true_passes:>14,}{cells.false_failures:>14,}"
    yield f"{'Should fail':<18}{cells.false_passes:>14,}{cells.true_failures:>14,}"
    yield ""
    for name in ("sensitivity", "specificity", "balanced_accuracy", "kappa"):
        rate, form = getattr(measured, name), ".3f" if name == "kappa" else ".1%"
        title = name.replace("_", " ").capitalize()
        yield f"{title:<18}{rate.value:>7{form}}  (95% interval: {rate.low:{form}} to {rate.high:{form}})"
    if best := measured.best_threshold:
        yield f"The best threshold here is {best.value:g}, at a balanced accuracy of {best.balanced_accuracy:.1%}."
    if measured.saved_to:
        yield f"Saved to {measured.saved_to}. Runs of this check now show a corrected pass rate."


def review(arguments: Namespace) -> int:
    """Have the panel review a git change, and write ai-review.json.

    Exit codes: 0 Ship, 1 Block, 3 Needs Review, 2 could not run.
    """
    from evalgate.reports.terminal import one_line
    from evalgate.review.change import review

    names = ("base", "reviewers", "out", "concurrency", "max_cost")
    with progress_display() as on_progress:
        chosen = {name: getattr(arguments, name) for name in names}
        reviewed, report = review(arguments.path, on_progress=on_progress, **chosen)
    if arguments.json:
        print_json(reviewed)
    else:
        found = (f"{f.severity} {f.file}:{f.line} ({f.reviewer}) {f.problem}" for f in reviewed.findings)
        print_lines([*(one_line(line, 1000) for line in found), *[""] * bool(reviewed.findings)])
        print_lines([*terminal().verdict(report.summary), "", f"Review: {arguments.out.resolve() / 'ai-review.json'}"])
    return report.exit_code
