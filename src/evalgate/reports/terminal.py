"""Reports for a terminal, as lines of text. Colour is added only on request."""

import re
from collections.abc import Iterable, Iterator

from evalgate.core.baseline import Comparison
from evalgate.core.result import CaseResults, Result
from evalgate.core.run import Run
from evalgate.core.summary import Summary
from evalgate.core.text import in_short, plural, shorten, show_cost, show_latency, show_score
from evalgate.reports import contrast, words
from evalgate.reports.outline import outline, steps_at_fault
from evalgate.reports.report import Report, standing

SHOWN = 10  # failing cases
EXCERPT = 300  # characters
LOG_LINES = 20  # from the end of a failed build's log

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "reverse": "7"}
_COLOURS = dict.fromkeys(("ship", "passed"), "green") | dict.fromkeys(("block", "blocks", "failed"), "red")
# Control characters would let an answer move the cursor, and the others reorder what is shown.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|(?<=#)#(?=(?:vso)?\[)")


def safe(text: str) -> str:
    """Text that a terminal, or a CI log that takes ##[commands], shows and does not obey."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str, limit: int = EXCERPT) -> str:
    return safe(in_short(text, limit))


class Terminal:
    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def _paint(self, text: str, *styles: str) -> str:
        """A style is a name in _CODES, or a status or verdict, which has a colour."""
        if not self._colour:
            return text
        codes = (_CODES.get(style) or _CODES[_COLOURS.get(style, "yellow")] for style in styles)
        return f"\x1b[{';'.join(codes)}m{text}\x1b[0m"

    def _row(self, label: str, text: str) -> str:
        return f"  {self._paint(f'{label:<10}', 'dim')} {text}"

    def report(self, report: Report) -> Iterator[str]:
        run, summary = report.run, report.summary
        yield f"{self._paint(safe(run.suite), 'bold')}, target {safe(run.target_name)}, run {run.id}"
        if summary.comparison and (changes := list(contrast.suite_changes(summary.comparison))):
            yield from ("", self._paint("Changes to the suite", "bold"), *(f"  - {one_line(c, 1000)}" for c in changes))
        if summary.known_failures:
            yield from ("", self._paint("Known failures", "bold"))
            yield from (f"  - {one_line(words.about_waiver(w, run), 1000)}" for w in summary.known_failures)
        worst, more = report.highlights.worst(SHOWN)
        moves = list(contrast.moves(report))[:SHOWN]
        for name, item in worst:
            if item.case.id in (move.id for move in moves):
                continue
            if name != "error" or not summary.stopped:  # why it stopped is said once, with the verdict
                yield from ("", *self.case_in_short(run, item))
        if more and not summary.stopped:
            yield from ("", f"… and {more:,} more. List them with: evalgate show {run.id} --failures")
        if summary.comparison:
            yield from self._comparison(report, summary.comparison, moves)
        yield from self._scores(summary)
        yield from (self._row("Note", one_line(note, 1000)) for note in words.notes(summary))
        yield from ("", f"{summary.counts}; {words.average(summary)}")
        yield from self.verdict(summary)

    def _comparison(self, report: Report, comparison: Comparison, moves: list[contrast.Move]) -> Iterator[str]:
        for move in moves:
            colour = {"broken": "red", "fixed": "green"}.get(move.kind, "yellow")
            yield from ("", f"{self._paint(move.title.upper(), colour, 'bold')} {self._paint(safe(move.id), 'bold')}")
            rows = {
                "Input": move.input,
                "Before": move.before or "(empty)",
                "After": move.after or "(empty)",
                "Why": move.why,
            }
            yield from (self._row(label, one_line(text)) for label, text in rows.items() if text)
        if diff := contrast.prompt_diff(report):
            yield from ("", self._paint("The prompt", "bold"))
            for line in contrast.as_lines(diff):
                yield "  " + self._paint(safe(shorten(line, EXCERPT)), {"-": "red", "+": "green"}.get(line[0], "dim"))
        yield from ("", self._paint(f"Against {safe(comparison.baseline)}", "bold"))
        yield from (f"  {one_line(line, 1000)}" for line in contrast.findings(comparison))

    def verdict(self, summary: Summary) -> Iterator[str]:
        name = words.headline(summary)
        yield "Verdict: " + self._paint(f" {name} " if self._colour else name, summary.verdict, "bold", "reverse")
        yield from (f"  - {one_line(reason, 1000)}" for reason in summary.reasons)

    def verification(self, summary: Summary | None, problems: list[str]) -> Iterator[str]:
        if summary and not problems:
            yield self._paint("Verified:", "green", "bold") + f" run {summary.run_id} is whole, and gives this verdict."
        else:
            yield self._paint("Not verified:", "red", "bold")
            yield from (f"  - {safe(problem)}" for problem in problems)
        if summary:
            yield from self.verdict(summary)

    def provenance(self, run: Run) -> Iterator[str]:
        return (f"{label}: {safe(text)}" for label, text in words.provenance(run))

    def _heading(self, run: Run, item: CaseResults) -> str:
        name = standing(run, item)
        about = self._paint(f"({words.about_case(item)})", "dim")
        return f"{self._paint(name.upper(), name, 'bold')} {self._paint(safe(item.case.id), 'bold')} {about}"

    def case_in_short(self, run: Run, item: CaseResults) -> Iterator[str]:
        result = words.telling(item)
        yield self._heading(run, item)
        asked, answer = words.telling_turn(item.case, result)
        yield self._row("Input", one_line(asked))
        yield from (self._row("Tool call", one_line(call)) for call in steps_at_fault(result))
        if answer is not None:
            yield self._row("Answer", one_line(answer) or "(empty)")
        for problem in words.problems(result):
            yield self._row("Why", self._paint(one_line(str(problem), 1000), problem.effect))

    def case_in_full(self, run: Run, item: CaseResults) -> Iterator[str]:
        yield self._heading(run, item) + (" (simulated)" if run.simulated else "")
        yield from self._block("Input", words.asked(item.case))
        for passage in item.case.context:
            yield from self._block("Context", passage)
        for result in item.results:
            if len(item.results) > 1:
                yield from ("", self._paint(f"  Sample {result.sample}: {result.status}", result.status))
            yield from self._sample(result)

    def _sample(self, result: Result) -> Iterator[str]:
        for line in outline(result):
            *rows, last = self._block(line.label, line.text)
            yield from (*rows, last + (self._paint(f"  {one_line(line.pointer)}", "red") if line.faults else ""))
        for check in result.checks:
            status = self._paint(words.effect(check) if check.expected else check.status, check.status)
            yield self._row("Check", f"{status} {one_line(f'{check.name}: {words.reason_of(check)}', 1000)}")
            if check.log and check.status != "passed":
                yield from self._block("Log", "\n".join(check.log.splitlines()[-LOG_LINES:]))
        if result.reason:
            yield self._row("Why", one_line(result.reason, 1000))

    def _block(self, label: str, text: str) -> Iterator[str]:
        for index, line in enumerate(text.splitlines() or ["(empty)"]):
            yield self._row("|" if index else label, safe(line))

    def _scores(self, summary: Summary) -> Iterator[str]:
        if not summary.scored:
            return
        yield from ("", self._paint("Scores", "bold"))
        for name, mean in summary.dimensions.items():
            filled = int(mean.score / 5)
            bar = f"{'━' * filled}{self._paint('─' * (20 - filled), 'dim')}  " if self._colour else ""
            yield self._row(name, f"{show_score(mean.score):>5}  {bar}{plural(mean.cases, 'case')}")
        yield ""
        yield from (self._row(label, text) for label, text in words.figures(summary))

    def runs(self, runs: Iterable[tuple[Run, Summary | None]]) -> Iterator[str]:
        rows = [("", ["Run", "Suite", "Target", "Verdict", "Score", "Cases"])]
        for run, summary in runs:
            verdict = words.headline(summary) if summary else "Unfinished" + " (simulated)" * run.simulated
            verdict += ", stopped early" if summary and summary.stopped else ""
            score = "" if summary is None or summary.score is None else show_score(summary.score)
            counts = summary.counts if summary else f"{run.cases:,} planned"
            cells = [run.id, safe(run.suite), safe(run.target_name), verdict, score, counts]
            rows.append((summary.verdict if summary else "dim", cells))
        return self._table(rows, 3)

    def targets(self, summaries: list[Summary]) -> Iterator[str]:
        rows = [("", ["Target", "Verdict", "Score", "Pass rate", "Median latency", "Cost", "Run"])]
        for each in summaries:
            score = "" if each.score is None else show_score(each.score)
            latency = show_latency(each.latency_ms.p50) if each.latency_ms else "unknown"
            cost = "unknown" if each.cost is None else show_cost(each.cost)
            rate = words.with_interval(each.pass_rate)
            rows.append(
                (each.verdict, [safe(each.target), words.headline(each), score, rate, latency, cost, each.run_id])
            )
        return self._table(rows, 1)

    def _table(self, rows: list[tuple[str, list[str]]], painted: int) -> Iterator[str]:
        """Each row has the style of its cell in the `painted` column."""
        widths = [max(map(len, column)) for column in zip(*(cells for _, cells in rows), strict=True)]
        for style, cells in rows:
            padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
            padded[painted] = self._paint(padded[painted], style) if style else padded[painted]
            yield "  ".join(padded).rstrip()
