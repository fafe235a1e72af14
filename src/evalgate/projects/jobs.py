"""Runs and investigations that were asked for. They wait in the store, so a restart loses none."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, select

from evalgate.core.case import Selection
from evalgate.core.codec import encode
from evalgate.core.errors import Invalid
from evalgate.core.policy import Policy
from evalgate.core.refusals import Conflict, NotFound, TooMany
from evalgate.engine.plan import new_run_id
from evalgate.engine.stored_baseline import LAST_SHIP
from evalgate.projects import cases, prompts, runs
from evalgate.projects.offers import SIMULATOR, Offers
from evalgate.projects.project import Project, Query
from evalgate.store.audit import Change
from evalgate.store.database import Database
from evalgate.store.team_tables import jobs

MAX_WAITING = 20  # in a project
MAX_RESULTS = 1_000_000
STALE = timedelta(seconds=15)  # after which a job whose server is silent is taken by another

Number = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Kind = Literal["run", "errand"]


class RunRequest(Struct, frozen=True, forbid_unknown_fields=True):
    target: str = SIMULATOR
    prompt: Number | None = None  # a version; with none, the target's own
    selection: Selection = Selection()  # of the active cases
    baseline: str | None = None  # last-ship, or a run
    baseline_prompt: Number | None = None  # or else a version, which is run too
    samples: Annotated[int, Meta(ge=1, le=100)] = 1


class RunOrder(Struct, frozen=True):
    request: RunRequest
    policy: Policy  # the project's, when it was asked for


def ask_for_run(project: Project, offers: Offers, request: RunRequest) -> str:
    """Returns the id that the run will have."""
    target = offers.target(project.id, request.target)
    with project.changing() as (project, made):
        if not (active := cases.counts(project)[False]):
            raise Conflict("This project has no active case. Write or import one first.")
        if (len(request.selection.ids) or active) * request.samples > MAX_RESULTS:
            raise Invalid(f"a run here can have {MAX_RESULTS:,} results. Take fewer samples.", "samples")
        for number in filter(None, (request.prompt, request.baseline_prompt)):
            prompts.one_version(project, number)
            if not target.takes_prompt:
                raise Invalid(f"the target {target.key} is not sent a prompt. Choose the target's own.", "prompt")
        if request.baseline_prompt and (request.baseline or request.baseline_prompt == request.prompt):
            raise Invalid("choose one baseline, other than the prompt that is being tried.", "baseline")
        if request.baseline not in (None, LAST_SHIP) and not runs.overview(project, request.baseline).verdict:
            raise Conflict("The baseline's run has not ended.")
        job_id = add_job(project, made, "run", RunOrder(request, project.policy()))
        made.note("run", "started the run", job_id, **{name: value for name, value in asdict(request).items() if value})
    return job_id


def add_job(project: Project, made: Change, kind: Kind, order: object) -> str:
    if len(unfinished(project)) >= MAX_WAITING:
        raise TooMany(f"This project has {MAX_WAITING} jobs going or waiting. Wait for one to end, or cancel it.")
    row = {"id": (job_id := new_run_id()), "author": project.actor, "created_at": datetime.now(UTC)}
    made.insert(jobs, kind=kind, request=encode(order), state="open", starts=0, **row)
    return job_id


def find_job(project: Project, job_id: str, kind: Kind | None = None) -> Any:
    return project.first(_jobs_of(project, kind).where(jobs.c.id == job_id))


def unfinished(project: Project, kind: Kind | None = None) -> Sequence[Any]:
    return project.rows(_jobs_of(project, kind).where(jobs.c.state == "open").order_by(jobs.c.created_at))


def _jobs_of(project: Project, kind: Kind | None) -> Query:
    return select(jobs).where(project.ours(jobs), *([jobs.c.kind == kind] if kind else []))


def order_of(run_job: Any) -> RunOrder:
    return msgspec.json.decode(run_job.request, type=RunOrder)


def suite_name_of(errand_job: Any) -> str:
    return msgspec.json.decode(errand_job.request, type=str)


def cancel(project: Project, job_id: str) -> None:
    """One that has not started ends at once. The server that has a running one stops it."""
    with project.changing() as (project, made):
        if (job := find_job(project, job_id)) is None:
            raise NotFound("This project has no such job. A run from the command line is stopped there.")
        if job.state != "open":
            raise Conflict("It has ended already.")
        if job.cancelled_by is None:
            update(made.database, job_id, cancelled_by=project.actor)
            update(made.database, job_id, jobs.c.seen_at.is_(None), jobs.c.starts == 0, state="ended")
            made.note(*(("run", "cancelled the run") if job.kind == "run" else ("production", "cancelled")), job_id)


def update(database: Database, job_id: str, *conditions: ColumnElement[bool], **values: Any) -> Any:
    """Returns the job, if it met the conditions."""
    this = jobs.update().where(jobs.c.project_id == database.project, jobs.c.id == job_id, *conditions)
    with database.writing() as connection:
        return connection.execute(this.values(values).returning(jobs)).first()


def is_unclaimed() -> ColumnElement[bool]:
    return (jobs.c.state == "open") & (jobs.c.seen_at.is_(None) | (jobs.c.seen_at < datetime.now(UTC) - STALE))
