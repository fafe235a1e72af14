"""A response as labelled lines of text, for the terminal and for Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

from evalgate.core.codec import as_text
from evalgate.core.result import Result
from evalgate.core.text import in_short, show_latency
from evalgate.reports.steps import Bar, Call, Exchange, Faults, at_most, exchanges

STEPS = 200  # calls or spans shown of a turn, besides those at fault
BAR = 20  # characters
DEEPEST = 12  # levels that are indented


class Line(NamedTuple):
    label: str
    text: str
    faults: Faults = ()

    @property
    def pointer(self) -> str:
        return f"  <- {', '.join(self.faults)}" if self.faults else ""


def outline(result: Result) -> Iterator[Line]:
    for exchange in exchanges(result):
        turn = exchange.turn
        if turn.input is not None:
            yield Line(f"Turn {exchange.number}", turn.input)
        if turn.reasoning:
            yield Line("Reasoning", turn.reasoning)
        yield from _steps(exchange)
        if turn.sources:
            yield Line("Sources", ", ".join(turn.sources))
        if turn.evidence_gap:
            yield Line("Missing", turn.evidence_gap)
        if exchange.number:
            yield Line("Answer", turn.output, exchange.faults)


def _steps(exchange: Exchange) -> Iterator[Line]:
    calls, more = at_most(STEPS, exchange.calls)
    yield from (Line("Tool call", _call(call), call.faults) for call in calls)
    yield from [Line("", f"… and {more:,} more")] if more else ()
    bars, more = at_most(STEPS, exchange.bars)
    yield from (Line("" if index else "Trace", _bar(bar), bar.faults) for index, bar in enumerate(bars))
    yield from [Line("", f"… and {more:,} more")] if more else ()


def _call(shown: Call) -> str:
    call = shown.call
    outcome = f"failed: {call.error}" if call.error else "" if call.result is None else f"gave {as_text(call.result)}"
    return " ".join(in_short(part) for part in (str(shown), shown.owner and f"in {shown.owner}", outcome) if part)


def _bar(bar: Bar) -> str:
    span = bar.span
    name = "  " * min(bar.depth, DEEPEST) + in_short(span.name + (f" ({bar.owner})" if bar.owner else ""))
    name += f" failed: {in_short(span.error)}" if span.error else ""
    if bar.ms is None:
        return name
    drawn = " " * min(int(bar.start * BAR), BAR - 1) + "=" * max(round(bar.length * BAR), 1)
    return f"|{drawn[:BAR]:<{BAR}}| {show_latency(bar.ms):>9}  {name}"


def steps_at_fault(result: Result) -> list[str]:
    """For a short report: the tool calls that checks blamed."""
    if not any(check.marks for check in result.checks):
        return []
    return [_call(call) for exchange in exchanges(result) for call in exchange.calls if call.faults][:3]
