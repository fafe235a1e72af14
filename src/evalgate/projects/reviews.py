"""People's decisions on runs that need review. Each stands beside the verdict, and never over it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import select

from evalgate.core.fields import prose
from evalgate.core.refusals import Conflict
from evalgate.core.summary import VERDICT_NAMES, Verdict
from evalgate.projects import jobs, runs
from evalgate.projects.project import Page, Project
from evalgate.store.team_tables import reviews

MAX_REASON = 4000

Name = Literal["ship", "approved", "needs_review", "rejected", "block", "unfinished"]


class Review(Struct, frozen=True):
    approved: bool
    reason: str
    author: str
    created_at: datetime
    applies: bool  # false once the run was resumed and has other results


class Standing(Struct, frozen=True):
    """Whether a run may be released now."""

    run_id: str
    standing: Name
    may_release: bool
    verdict: Verdict | None
    simulated: bool
    commit: str | None
    reviews: Sequence[Review]  # the newest first


def name_of(overview: Any, ai_only: bool) -> Name:
    """Under `ai_only`, no approval counts, not even an earlier one."""
    if overview.stopped is not False:
        return "unfinished"
    if overview.verdict != "needs_review" or overview.approved is None or (ai_only and overview.approved):
        verdict: Name = overview.verdict
        return verdict
    return "approved" if overview.approved else "rejected"


def standing_of(project: Project, run_id: str) -> Standing:
    if not runs.has_run(project, run_id) and jobs.find_job(project, run_id, "run"):
        return Standing(run_id, "unfinished", False, None, False, None, [])
    overview, run = runs.overview(project, run_id), project.store.run(run_id).run
    name = name_of(overview, project.policy().ai_only or run.policy.ai_only)
    query = select(reviews).where(project.ours(reviews), reviews.c.run_id == run_id).order_by(reviews.c.number.desc())
    given = [
        Review(r.approved, r.reason, r.author, r.created_at, r.summary == overview.summary) for r in project.rows(query)
    ]
    commit = run.commit.sha if run.commit else None
    return Standing(run_id, name, name in ("ship", "approved"), overview.verdict, run.simulated, commit, given)


def obstacle(project: Project, run_id: str) -> str | None:
    """Why the run cannot be reviewed."""
    run, summary = runs.stored_run(project, run_id)
    if summary and summary.verdict != "needs_review":
        why = "Nobody can approve it." if summary.verdict == "block" else "It needs no review."
        return f"The verdict is {VERDICT_NAMES[summary.verdict]}. {why}"
    if summary is None or summary.stopped:
        return "The run did not finish, so a case that it never reached could still block it."
    if run.policy.ai_only or project.policy().ai_only:
        return "The policy is ai_only, so nobody reviews."
    return None


def review(project: Project, run_id: str, approved: bool, reason: str) -> None:
    with project.changing() as (project, made):
        if why := obstacle(project, run_id):
            raise Conflict(why)
        reason, number = prose(reason, "reason", MAX_REASON), made.next_number(reviews, reviews.c.run_id == run_id)
        about = {"summary": runs.overview(project, run_id).summary, "author": project.actor, "run_id": run_id}
        made.insert(reviews, number=number, approved=approved, reason=reason, created_at=datetime.now(UTC), **about)
        made.note("review", "approved the run" if approved else "rejected the run", run_id, reason=reason)


def queue(project: Project, page: int, decided: bool = False) -> Page[Any]:
    """The runs that wait for a review, or that have had one. The newest first."""
    needing = runs.Narrowing("needs_review").conditions()
    query = runs.listing(project, *needing, runs.APPROVED.is_not(None) if decided else runs.APPROVED.is_(None))
    return project.page(query, page, 20)
