"""Listing a project's runs, with their figures."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Float, Integer, cast, func, select

from evalgate.core.refusals import NotFound
from evalgate.projects.project import PAGE, Page, Project, Query
from evalgate.store.store import StoredRun
from evalgate.store.tables import overviews, runs
from evalgate.store.team_tables import reviews

_OF_ITS_OWN = ~overviews.c.is_baseline & ~overviews.c.suite.endswith(" (fix)")
_OF_ITS_OWN &= ~overviews.c.suite.endswith(" (calibration)")

# The latest review counts, and only while the run's summary is the one that was reviewed.
APPROVED = (
    select(reviews.c.approved)
    .where(*(reviews.c[name] == overviews.c[name] for name in ("project_id", "run_id", "summary")))
    .order_by(reviews.c.number.desc())
    .limit(1)
    .scalar_subquery()
)


class Narrowing(NamedTuple):
    verdict: str = ""
    suite: str = ""
    target: str = ""
    prompt: str = ""  # a hash

    def conditions(self) -> list[ColumnElement[bool]]:
        """Runs that only served another, as a baseline does, are listed only under their own suite's name."""
        given = [overviews.c[name] == value for name, value in self._asdict().items() if value]
        given += [~overviews.c.stopped] if self.verdict else []
        return given if self.suite else [*given, _OF_ITS_OWN]


def listing(project: Project, *conditions: ColumnElement[bool]) -> Query:
    query = select(overviews, APPROVED.label("approved")).where(project.ours(overviews), *conditions)
    return query.order_by(overviews.c.created_at.desc())


def list_runs(project: Project, narrowing: Narrowing, page: int = 1, size: int = PAGE) -> Page[Any]:
    return project.page(listing(project, *narrowing.conditions()), page, size)


def overview(project: Project, run_id: str) -> Any:
    return project.one(listing(project, overviews.c.run_id == run_id), "run")


def has_run(project: Project, run_id: str) -> bool:
    return bool(project.rows(select(runs.c.id).where(project.ours(runs), runs.c.id == run_id)))


def stored_run(project: Project, run_id: str) -> StoredRun:
    """By its whole id, where the store takes a prefix or "latest" too."""
    if not has_run(project, run_id):
        raise NotFound("This project has no such run.")
    return project.store.run(run_id)


def finished_runs(project: Project, narrowing: Narrowing, limit: int) -> Sequence[Any]:
    """The latest of those that were not cut short, the newest first."""
    return project.rows(listing(project, *narrowing.conditions(), ~overviews.c.stopped).limit(limit))


def totals(project: Project, narrowing: Narrowing) -> Any:
    """Counts of all the runs, and averages over those that were not cut short."""
    c, is_whole = overviews.c, ~overviews.c.stopped
    query = select(
        func.count().label("runs"),
        *(
            func.count().filter(c.verdict == verdict, is_whole).label(verdict)
            for verdict in ("ship", "needs_review", "block")
        ),
        func.count().filter(c.unsafe > 0).label("unsafe_runs"),
        cast(func.coalesce(func.sum(c.unsafe), 0), Integer).label("unsafe"),
        func.avg(cast(c.passed, Float) / c.cases).filter(is_whole).label("pass_rate"),
        *(func.avg(c[name]).filter(is_whole).label(name) for name in ("score", "latency_ms", "cost")),
    )
    return project.one(query.where(project.ours(overviews), *narrowing.conditions()), "run")


def suites_and_targets(project: Project) -> Sequence[Any]:
    """Each pair that has been run."""
    query = select(overviews.c.suite, overviews.c.target).where(project.ours(overviews), _OF_ITS_OWN).distinct()
    return project.rows(query.order_by(overviews.c.suite, overviews.c.target).limit(500))


def verdicts_by_prompt(project: Project, hashes: Collection[str]) -> dict[str, dict[str, int]]:
    query = select(overviews.c.prompt, overviews.c.verdict, func.count()).group_by(*overviews.c["prompt", "verdict"])
    counts: dict[str, dict[str, int]] = {name: {} for name in hashes}
    ended = project.ours(overviews), _OF_ITS_OWN, ~overviews.c.stopped, overviews.c.prompt.in_(hashes)
    for prompt, verdict, count in project.rows(query.where(*ended)):
        counts[prompt][verdict] = count
    return counts
