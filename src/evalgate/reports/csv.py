"""results.csv: a row for each result, safe to open in a spreadsheet."""

import csv
from collections.abc import Iterator

from evalgate.core.case import DIMENSIONS, Case
from evalgate.core.result import Result
from evalgate.core.text import shorten
from evalgate.reports import words
from evalgate.reports.report import Report

MAX_CELL = 32_000  # characters; Excel breaks a longer cell across rows
HEADER = (
    *("id", "sample", "status", "score", "category", "priority", "tags", "input", "output", "problems"),
    *(f"{name}_score" for name in DIMENSIONS),
    *("latency_ms", "cost", "simulated"),
)
FIRST_LINE = "\ufeff" + ",".join(HEADER) + "\r\n"  # the mark tells Excel that it is UTF-8


class _Echo:
    """Makes csv's writer return each row."""

    def write(self, row: str) -> str:
        return row


def _text(text: str) -> str:
    text = shorten(text.replace("\0", ""), MAX_CELL)
    return f"'{text}" if text.lstrip()[:1] in tuple("=+-@＝＋－＠") or text[:1] in ("\t", "\r") else text


def results_csv(report: Report) -> Iterator[str]:
    # Text is always quoted, so that a locale that splits on ";" cannot start a formula inside a cell.
    writer = csv.writer(_Echo(), quoting=csv.QUOTE_NONNUMERIC)
    yield FIRST_LINE
    for item in report.cases():
        yield "".join(writer.writerow(_row(item.case, result, report.run.simulated)) for result in item.results)


def _row(case: Case, result: Result, simulated: bool) -> list[object]:
    response = result.response
    problems = "\n".join(map(str, words.problems(result)))
    texts = "; ".join(case.tags), words.asked(case), response.output if response else "", problems
    return [
        *(_text(case.id), result.sample, result.status, result.score, case.category, case.priority),
        *map(_text, texts),
        *map(result.scores.get, DIMENSIONS),
        *(response and response.latency_ms, response and response.cost, str(simulated).lower()),
    ]
