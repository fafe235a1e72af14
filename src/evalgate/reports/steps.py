"""What a target did, step by step, with the checks that found each step at fault."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from evalgate.core.codec import as_text
from evalgate.core.response import Span, ToolCall, Turn
from evalgate.core.result import Mark, Result
from evalgate.traces.tree import Tree

Faults = Sequence[str]  # the names of checks


class Call(NamedTuple):
    call: ToolCall
    owner: str
    faults: Faults

    def __str__(self) -> str:
        call = self.call
        return call.name if call.arguments in (None, {}) else f"{call.name} {as_text(call.arguments)}"


class Bar(NamedTuple):
    """A row of the waterfall. `start` and `length` are shares of the whole trace's time."""

    span: Span
    owner: str
    faults: Faults
    depth: int
    start: float
    length: float
    ms: float | None


class Exchange(NamedTuple):
    """A turn or, with no `number`, what a recording says of the whole conversation."""

    number: int | None
    turn: Turn
    faults: Faults  # of its answer
    calls: list[Call]
    bars: list[Bar]


Shown = TypeVar("Shown", bound=Call | Bar)


def exchanges(result: Result) -> Iterator[Exchange]:
    if (response := result.response) is None:
        return
    faults: defaultdict[Mark, list[str]] = defaultdict(list)
    for check in result.checks:
        for mark in check.marks:
            faults[mark].append(check.name)
    with_calls = response.stating("tool_calls")
    for index, turn in enumerate(response.parts):
        tree = Tree(turn.spans or ())
        of_spans = {mark.index: names for mark, names in faults.items() if (mark.turn, mark.kind) == (index, "spans")}
        calls = []
        for place, call in enumerate(turn.tool_calls or () if any(turn is part for part in with_calls) else ()):
            names = faults.get(Mark(index, "tool_calls", place), ()) if faults else ()
            span = call.span if call.span is not None and call.span < len(tree.spans) else None
            calls.append(Call(call, "" if span is None else tree.owners[span], names))
            if names and span is not None:
                of_spans[span] = list(dict.fromkeys([*of_spans.get(span, ()), *names]))
        number = None if turn is response.whole else index + 1
        yield Exchange(number, turn, faults.get(Mark(index, "answer"), ()), calls, _waterfall(tree, of_spans))


def _waterfall(tree: Tree, faults: dict[int, list[str]]) -> list[Bar]:
    times = [time for span in tree.spans for time in (span.start_ms, span.end_ms) if time is not None]
    first = min(times, default=0)
    whole = max(times, default=0) - first or 1
    bars = []
    for index, depth in [*tree.downward, *((index, 0) for index in tree.in_cycles())]:
        span = tree.spans[index]
        ms = None if span.start_ms is None or span.end_ms is None else max(span.end_ms - span.start_ms, 0)
        start = 0 if span.start_ms is None else (span.start_ms - first) / whole
        bars.append(Bar(span, tree.owners[index], faults.get(index, ()), depth, start, (ms or 0) / whole, ms))
    return bars


def at_most(limit: int, steps: list[Shown]) -> tuple[list[Shown], int]:
    """The first steps and those at fault, and how many are left out."""
    kept = steps if len(steps) <= limit else [*steps[:limit], *(step for step in steps[limit:] if step.faults)]
    return kept, len(steps) - len(kept)
