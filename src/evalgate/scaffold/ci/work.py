"""What every job is given, and what it gives back."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from evalgate.core.errors import EvalGateError
from evalgate.core.judging import Severity
from evalgate.engine.finish import OnProgress
from evalgate.reports import words
from evalgate.reports.annotations import Annotation
from evalgate.reports.markdown import fitted, report_md
from evalgate.reports.report import Report
from evalgate.scaffold.ci.cases import placed_cases
from evalgate.scaffold.ci.checkout import Checkout
from evalgate.scaffold.ci.outcome import Outcome, Standing

DETAILS = 40_000  # characters


class Reviewed(Protocol):
    def annotations(self, blocking: Collection[Severity]) -> Iterator[Annotation]: ...

    def markdown(self) -> Iterator[str]: ...


class Work(NamedTuple):
    checkout: Checkout
    out: Path
    review: Callable[..., tuple[Reviewed, Report]]  # `evalgate review`, handed in since one feature imports no other
    base: str | None = None
    baseline: str | None = None
    max_cost: float | None = None
    required: Sequence[str] = ()  # names of secrets
    on_progress: OnProgress = None

    def absent_secrets(self) -> list[str]:
        return [name for name in self.required if not self.checkout.environment.values.get(name, "").strip()]

    def require_secrets(self) -> None:
        """An application that lacks its key may answer from a fallback, and pass."""
        if absent := self.absent_secrets():
            raise EvalGateError(
                f"{', '.join(absent)} is not set. Add it to the repository's secrets. A pull request from a fork "
                "gets none: once you have read it, push its commit to a branch of the repository."
            )


class Done(NamedTuple):
    outcome: Outcome
    annotations: Sequence[Annotation] = ()
    report: Report | None = None


def standing_of(report: Report) -> Standing:
    return "could_not_run" if report.summary.stopped else report.verdict


def done_with(report: Report, checkout: Checkout, standing: Standing, reasons: Sequence[str]) -> Done:
    """With the report as its details, and each of the gravest cases marked where it is written."""
    worst, _ = report.highlights.worst()
    wanted = {item.case.id for _, item in worst}
    places = {case.id: place for case, place in placed_cases(checkout.path) if case.id in wanted} if wanted else {}
    broken = report.summary.comparison.broken if report.summary.comparison else ()
    annotations = []
    for name, item in worst:
        file, line = places.get(item.case.id, (None, None))
        why = "\n".join(map(str, words.problems(words.telling(item))))
        is_grave = name == "blocks" or item.case.id in broken
        title = f"{item.case.id}: {name}"
        annotations.append(
            Annotation("error" if is_grave else "warning", title, why, file and checkout.within(file), line)
        )
    return Done(Outcome(standing, tuple(reasons), fitted(report_md(report), DETAILS)), annotations, report)
