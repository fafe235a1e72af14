"""Reading a run back from the store, and verifying it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from evalgate.core.result import CaseResults, missing
from evalgate.core.run import Run
from evalgate.core.summary import VERDICT_NAMES, Summary
from evalgate.core.version import VERSION
from evalgate.gate.scoring import score_sample
from evalgate.gate.summarize import summarize
from evalgate.store.store import Damaged, Store

LISTED = 50


def read_cases(store: Store, run: Run, on_gap: Callable[[str], None] | None = None) -> Iterator[CaseResults]:
    """Every planned case, in order. A result that is absent, or was edited, counts as an error."""
    for batch in store.batches(run):
        if batch.purpose != "measure":
            continue
        intact, edited = store.results(run.id, batch)
        for entry, case in zip(batch.cases, store.cases(batch), strict=True):
            results = []
            for sample in range(entry.samples):
                result = intact.get((entry.position, sample))
                if result is None and on_gap:
                    fate = "was edited" if (entry.position, sample) in edited else "is missing"
                    on_gap(f'The result of case "{case.id}", sample {sample}, {fate}.')
                results.append(result or missing(case, sample))
            yield CaseResults(case, tuple(results))


class Verification(NamedTuple):
    summary: Summary | None  # derived again; None if the run is too damaged for that
    problems: list[str]


def verify(store: Store, name: str, suite: str | None = None) -> Verification:
    """Derive the verdict again from the evidence alone, and compare it with the stored one."""
    problems: list[str] = []
    try:
        run, stored = store.run(name, suite)
        store.prompt(run)
        cases = _rescored(run, read_cases(store, run, problems.append), problems)
        derived = summarize(run, cases, stored.stopped if stored else None)
    except Damaged as error:
        return Verification(None, [*problems[:LISTED], str(error)])
    if len(problems) > LISTED:
        problems[LISTED:] = [f"… and {len(problems) - LISTED:,} more."]
    if store.count_results(run.id) > run.results:
        problems.append("The store holds results that the run never planned.")
    if stored is None:
        problems.append(f"The run has not ended. Finish it with: evalgate run --resume {run.id}")
    elif stored.verdict != derived.verdict:
        verdicts = VERDICT_NAMES[stored.verdict], VERDICT_NAMES[derived.verdict]
        problems.append("The stored verdict is {}, but the evidence gives {}.".format(*verdicts))
    elif differing := [name for name in _comparable(run) if getattr(stored, name) != getattr(derived, name)]:
        problems.append(f"The stored summary and the evidence differ in: {', '.join(differing)}.")
    return Verification(derived, problems)


def _comparable(run: Run) -> list[str]:
    """Another release may word its reasons differently."""
    return [name for name in Summary.__struct_fields__ if name != "reasons" or run.version == VERSION]


def _rescored(run: Run, cases: Iterator[CaseResults], problems: list[str]) -> Iterator[CaseResults]:
    for item in cases:
        for result in item.results:
            if result.response is not None:
                again = score_sample(item.case, result.sample, result.response, result.checks, run.policy)
                if (again.status, again.score) != (result.status, result.score):
                    problems.append(f'The score of case "{result.id}" does not follow from its checks.')
        yield item
