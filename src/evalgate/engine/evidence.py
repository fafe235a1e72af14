"""Reading a run back from the store."""

from collections.abc import Callable, Iterator

from evalgate.core.result import CaseResults, Result, missing
from evalgate.core.run import Run
from evalgate.store.store import Store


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


def further_results(store: Store, run: Run) -> Iterator[Result]:
    """Those that its comparison took: its own confirming samples, and all of a live baseline's."""
    linked = [store.run(run.baseline.run).run] if run.baseline and run.baseline.run else []
    for theirs in linked:
        for batch in store.batches(theirs):
            yield from store.results(theirs.id, batch).intact.values()
    for batch in store.batches(run):
        for owner in (run, *linked) if batch.purpose == "confirm" else ():
            yield from store.results(owner.id, batch).intact.values()
