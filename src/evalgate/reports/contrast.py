"""A run beside its baseline, in words that need no statistics."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from evalgate.core.baseline import Comparison
from evalgate.core.text import plural, show_cost, show_latency
from evalgate.gate.baseline_rules import change_in_words
from evalgate.gate.groups import Group
from evalgate.reports import words
from evalgate.reports.report import Report

DIFF_ROWS = 200
_MOVES = {"broken": "broke", "undecided": "now fails", "fixed": "now passes", "cleared": "failed by chance"}


class Move(NamedTuple):
    kind: str
    title: str
    id: str
    input: str
    before: str
    after: str
    why: str


class DiffRow(NamedTuple):
    before: str | None
    after: str | None


def suite_changes(comparison: Comparison) -> Iterator[str]:
    changes = comparison.changes
    for name in ("added", "changed", "removed", "waived"):
        if ids := getattr(changes, name):
            yield f"{name.capitalize()} {Group(ids)}."
    yield from (f"{rule[0].upper() if rule.startswith('the') else rule[0]}{rule[1:]}." for rule in changes.rules)


def findings(comparison: Comparison) -> Iterator[str]:
    if erred := comparison.erred_before:
        yield f"The baseline erred in {Group(erred.ids)}. The first error: {erred.first}"
    if not comparison.change:
        yield "No case could be compared."
        return
    yield f"Of {plural(comparison.paired, 'case')}, {comparison.worse:,} did worse and {comparison.better:,} better."
    yield f"Over {plural(comparison.pairs, 'pair')} of samples, {change_in_words(comparison.change)}."
    if comparison.cleared:
        yield f"Fresh samples showed no break in {Group(comparison.cleared)}."
    for what, growth, show in (
        ("Median latency", comparison.latency_ms, show_latency),
        ("A sample's cost", comparison.cost, show_cost),
    ):
        if growth and (growth.before or growth.after):
            yield f"{what} went from {show(growth.before)} to {show(growth.after)}."


def moves(report: Report) -> Iterator[Move]:
    for kind, item in report.highlights.moves() if report.before else ():
        result = words.telling(item)
        before = report.before.answers.get(item.case.id, "") if report.before else ""
        after, why = result.response.output if result.response else "", "; ".join(map(str, words.problems(result)))
        yield Move(kind, _MOVES[kind], item.case.id, words.asked(item.case), before, after, why)


def prompt_diff(report: Report) -> list[DiffRow]:
    """The lines that differ, side by side, each change with a line around it. A results.jsonl has no prompt."""
    if not report.before or report.before.prompt is None or report.before.prompt == report.prompt:
        return []
    old, new = report.before.prompt.splitlines(), (report.prompt or "").splitlines()
    rows = [
        DiffRow(*pair)
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(1)
        for _, start, end, new_start, new_end in group
        for pair in zip_longest(old[start:end], new[new_start:new_end])
    ]
    if len(rows) > DIFF_ROWS:
        more = f"… and {len(rows) - DIFF_ROWS:,} more lines"
        rows[DIFF_ROWS:] = [DiffRow(more, more)]
    return rows


def as_lines(rows: list[DiffRow]) -> Iterator[str]:
    for before, after in rows:
        if before == after:
            yield f"  {before}"
        else:
            yield from (f"{sign} {line}" for sign, line in (("-", before), ("+", after)) if line is not None)
