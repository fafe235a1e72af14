"""Deriving a stored run's verdict again from its evidence."""

from collections.abc import Iterator
from typing import NamedTuple

from evalgate.core.result import CaseResults
from evalgate.core.run import Run
from evalgate.core.summary import VERDICT_NAMES, Summary
from evalgate.core.version import VERSION
from evalgate.engine.evidence import read_cases
from evalgate.engine.finish import summary_of
from evalgate.engine.pairing import Pairing
from evalgate.gate.scoring import score_sample
from evalgate.store.store import Damaged, Store

LISTED = 50


class Verification(NamedTuple):
    summary: Summary | None  # derived again; None if the run is too damaged for that
    problems: list[str]


def verify(store: Store, name: str, suite: str | None = None) -> Verification:
    """Derive the verdict again from the evidence alone, and compare it with the stored one."""
    problems: list[str] = []
    try:
        run, stored = store.run(name, suite)
        store.prompt(run)
        on_gap = None if run.fail_fast and stored and stored.verdict == "block" else problems.append
        comparison = Pairing(store, run, on_gap).comparison() if run.baseline else None
        cases = _rescored(run, read_cases(store, run, on_gap), problems)
        derived = summary_of(store, run, cases, stored.stopped if stored else None, comparison)
        planned = sum(entry.samples for batch in store.batches(run) for entry in batch.cases)
    except Damaged as error:
        return Verification(None, [*problems[:LISTED], str(error)])
    if len(problems) > LISTED:
        problems[LISTED:] = [f"… and {len(problems) - LISTED:,} more."]
    if store.count_results(run.id) > planned and not run.is_baseline:
        problems.append("The store holds results that the run never planned.")
    if stored is None:
        problems.append(f"The run has not ended. Finish it with: evalgate run --resume {run.id}")
    elif stored.verdict != derived.verdict:
        verdicts = VERDICT_NAMES[stored.verdict], VERDICT_NAMES[derived.verdict]
        problems.append("The stored verdict is {}, but the evidence gives {}.".format(*verdicts))
    elif differing := [name for name in _comparable(run, stored) if getattr(stored, name) != getattr(derived, name)]:
        problems.append(f"The stored summary and the evidence differ in: {', '.join(differing)}.")
    return Verification(derived, problems)


def _comparable(run: Run, stored: Summary) -> list[str]:
    """Another release may word its reasons differently, and may have had fewer figures."""
    names = Summary.__struct_fields__
    return [n for n in names if run.version == VERSION or (n != "reasons" and getattr(stored, n) not in ({}, ()))]


def _rescored(run: Run, cases: Iterator[CaseResults], problems: list[str]) -> Iterator[CaseResults]:
    for item in cases:
        for result in item.results:
            if result.response is not None:
                again = score_sample(item.case, result.sample, result.response, result.checks, run.policy)
                if (again.status, again.score) != (result.status, result.score):
                    problems.append(f'The score of case "{result.id}" does not follow from its checks.')
        yield item
