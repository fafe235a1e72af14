"""From the results of a run to its summary, in one pass."""

from array import array
from collections import Counter
from collections.abc import Iterable
from heapq import merge

from evalgate.core.baseline import Comparison
from evalgate.core.case import DIMENSIONS, Category, Dimension
from evalgate.core.response import Response, Usage
from evalgate.core.result import CaseResults, Status
from evalgate.core.run import Run
from evalgate.core.summary import Calls, Counts, Latency, Mean, Summary, Waiver
from evalgate.gate.judges import Judging
from evalgate.gate.statistics import all_of_k, any_of_k, percentile, wilson
from evalgate.gate.verdict import Gate

SORTED_AT_ONCE = 100_000


def summarize(
    run: Run, items: Iterable[CaseResults], stopped: str | None = None, comparison: Comparison | None = None
) -> Summary:
    gate, spending, dimensions = Gate(run, comparison), _Spending(), _Dimensions()
    statuses: Counter[tuple[Category, Status]] = Counter()
    draws: Counter[tuple[int, int]] = Counter()
    judging = Judging(run)
    waivers, flaky = [], []
    calls = 0
    for item in items:
        case, status = item.case, item.status
        gate.add(item)
        if run.judges or run.calibrations:
            judging.add(item)
        statuses[case.category, status] += 1
        passes = 0
        for result in item.results:
            calls += result.calls
            passes += result.status == "passed"
            if result.response is not None:
                spending.add(result.response)
        draws[len(item.results), passes] += 1
        if passes and status == "failed":
            flaky.append(case.id)
        if known := case.known_failure:
            waivers.append(Waiver(case.id, known.reason, known.until, status, run.waives(case)))
        if not (known and run.waives(case)):
            dimensions.add(item)

    categories = {
        name: Counts(statuses[name, "passed"], statuses[name, "failed"], statuses[name, "error"]) for name in DIMENSIONS
    }
    passed = sum(counts.passed for counts in categories.values())
    verdict, reasons = gate.decide(stopped)
    return Summary(
        run_id=run.id,
        suite=run.suite,
        target=run.target_name,
        verdict=verdict,
        reasons=reasons,
        simulated=run.simulated,
        stopped=stopped,
        score=gate.average,
        scored=gate.scored,
        total=statuses.total(),
        passed=passed,
        failed=sum(counts.failed for counts in categories.values()),
        errored=sum(counts.errored for counts in categories.values()),
        calls=Calls(calls, judging.calls),
        pass_rate=wilson(passed, statuses.total()),
        pass_k={k: rate.value for k, rate in all_of_k(draws).items()},
        all_of_k=all_of_k(draws),
        any_of_k=any_of_k(draws),
        flaky=tuple(flaky),
        comparison=comparison,
        dimensions=dimensions.means(),
        categories={name: counts for name, counts in categories.items() if counts != Counts()},
        known_failures=tuple(waivers),
        latency_ms=spending.latency(),
        usage=spending.usage(),
        cost=spending.cost(),
        judge_cost=judging.cost(),
        corrected=judging.corrected(),
        notices=judging.notices(),
    )


class _Dimensions:
    """Each dimension's average over the cases that have checks of it."""

    def __init__(self) -> None:
        self._sums = dict.fromkeys(DIMENSIONS, 0.0)
        self._cases = dict.fromkeys(DIMENSIONS, 0)

    def add(self, item: CaseResults) -> None:
        scores = item.results[0].scores
        if len(item.results) > 1:
            samples = {d: [r.scores[d] for r in item.results if d in r.scores] for d in DIMENSIONS}
            scores = {d: sum(values) / len(values) for d, values in samples.items() if values}
        for dimension, score in scores.items():
            self._sums[dimension] += score
            self._cases[dimension] += 1

    def means(self) -> dict[Dimension, Mean]:
        return {d: Mean(round(self._sums[d] / n, 6), n) for d, n in self._cases.items() if n}


class _Spending:
    """The time, tokens and money that the responses took."""

    def __init__(self) -> None:
        self._latencies = array("d")
        self._responses = self._priced = self._metered = 0
        self._cost = 0.0
        self._input = self._output = self._cached = self._reasoning = 0

    def add(self, response: Response) -> None:
        self._responses += 1
        if (latency := response.latency_ms) is not None:
            self._latencies.append(latency)
        if (cost := response.cost) is not None:
            self._priced += 1
            self._cost += cost
        for turn in response.stating("usage"):
            if usage := turn.usage:
                self._metered += 1
                self._input += usage.input_tokens
                self._output += usage.output_tokens
                self._cached += usage.cached_tokens
                self._reasoning += usage.reasoning_tokens

    def latency(self) -> Latency | None:
        # In pieces, since a list of them all would take four times the memory.
        starts = range(0, len(self._latencies), SORTED_AT_ONCE)
        ordered = array("d", merge(*(array("d", sorted(self._latencies[at : at + SORTED_AT_ONCE])) for at in starts)))
        return Latency(percentile(ordered, 0.5), percentile(ordered, 0.95), ordered[-1]) if ordered else None

    def usage(self) -> Usage | None:
        return Usage(self._input, self._output, self._cached, self._reasoning) if self._metered else None

    def cost(self) -> float | None:
        return round(self._cost, 10) if 0 < self._priced == self._responses else None
