"""Runs: starting, publishing, reading and reviewing them."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

from anyio import to_thread
from msgspec import Struct, to_builtins

from evalgate.core.errors import Invalid
from evalgate.core.refusals import NotFound
from evalgate.core.summary import Verdict
from evalgate.files.text import MB
from evalgate.projects import jobs, publishing, reviews, runs
from evalgate.projects.jobs import RunRequest
from evalgate.projects.project import PAGE, page_of
from evalgate.projects.reviews import Standing
from evalgate.projects.runs import Narrowing
from evalgate.store.browsing import Results, Show, Shown
from evalgate.web.api.paging import Listed, PageNumber, listed
from evalgate.web.routes import Routes
from evalgate.web.visit import Visit

routes = Routes()

MAX_PARCEL, MAX_LINE = 2048 * MB, 128 * MB


class Overview(Struct):
    run_id: str
    created_at: datetime
    suite: str
    target: str
    verdict: Verdict | None
    simulated: bool
    cases: int
    passed: int | None
    unsafe: int | None
    score: float | None
    latency_ms: float | None
    cost: float | None


class RunState(Struct):
    run_id: str
    has_ended: bool
    error: str | None  # why it could not run
    summary: dict[str, Any] | None  # as in summary.json


class Evidence(Struct):
    position: int
    sample: int
    case: dict[str, Any]
    result: dict[str, Any] | None  # null if it was edited in the store


class Decision(Struct, forbid_unknown_fields=True):
    approved: bool
    reason: str


@routes.api("GET /runs")
def list_runs(visit: Visit, verdict: Verdict | None = None, suite: str = "", page: PageNumber = 1) -> Listed[Overview]:
    """The newest first."""
    found = runs.list_runs(visit.project, Narrowing(verdict or "", suite), page)
    return listed(found, lambda row: Overview(*(getattr(row, name) for name in Overview.__struct_fields__)))


@routes.api("POST /runs", "editor", status=202)
def start_run(visit: Visit, data: RunRequest) -> RunState:
    """Of the project's cases. Ask for the run until it has ended."""
    run_id = jobs.ask_for_run(visit.project, visit.site.offers, data)
    visit.site.new_work.set()
    return get_run(visit, run_id)


@routes.api("POST /published-runs", "editor", status=201, limit=MAX_PARCEL)
async def publish_run(visit: Visit) -> Standing:
    """The body is what `evalgate run --publish` sends. The server derives the verdict again."""
    with TemporaryFile() as parcel:
        async for chunk in visit.request.stream():
            parcel.write(chunk)
        parcel.seek(0)
        summary = await to_thread.run_sync(publishing.receive, visit.project, _lines(parcel))
    return await to_thread.run_sync(reviews.standing_of, visit.project, summary.run_id)


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    for line in iter(partial(file.readline, MAX_LINE), b""):
        if len(line) == MAX_LINE:
            raise Invalid(f"a line is over {MAX_LINE // MB} MB.")
        yield line


@routes.api("GET /runs/{run_id:str}")
def get_run(visit: Visit, run_id: str) -> RunState:
    job = jobs.find_job(visit.project, run_id, "run")
    is_planned = job is None or runs.has_run(visit.project, run_id)
    summary = runs.stored_run(visit.project, run_id).summary if is_planned else None
    return RunState(run_id, job.state != "open" if job else bool(summary), job and job.error, to_builtins(summary))


@routes.api("POST /runs/{run_id:str}/cancel", "editor")
def cancel_run(visit: Visit, run_id: str) -> RunState:
    get_run(visit, run_id)
    jobs.cancel(visit.project, run_id)
    visit.site.new_work.set()
    return get_run(visit, run_id)


@routes.api("GET /runs/{run_id:str}/standing")
def get_standing(visit: Visit, run_id: str) -> Standing:
    """Whether the run may be released, by its verdict or by a review."""
    return reviews.standing_of(visit.project, run_id)


@routes.api("POST /runs/{run_id:str}/reviews", "reviewer", person=True, status=201)
def review_run(visit: Visit, run_id: str, data: Decision) -> Standing:
    """For a signed-in person, and not a token."""
    reviews.review(visit.project, run_id, data.approved, data.reason)
    return get_standing(visit, run_id)


@routes.api("GET /runs/{run_id:str}/results")
def list_results(visit: Visit, run_id: str, show: Show = "all", q: str = "", page: PageNumber = 1) -> Listed[Evidence]:
    """One telling sample of each case. `q` is part of a case's id."""
    results = Results(visit.project.database, runs.overview(visit.project, run_id).run_id)
    return listed(page_of(results.cases(show, q, PAGE + 1, (page - 1) * PAGE), page), _evidence)


@routes.api("GET /runs/{run_id:str}/results/{position:int}/{sample:int}")
def get_result(visit: Visit, run_id: str, position: int, sample: int) -> Evidence:
    """As it is stored."""
    if not (shown := Results(visit.project.database, run_id).shown([(position, sample)])):
        raise NotFound("This project has no such result.")
    return _evidence(shown[0])


def _evidence(shown: Shown) -> Evidence:
    return Evidence(shown.position, shown.sample, to_builtins(shown.case), to_builtins(shown.result))
