"""All runs, and one run."""

from typing import Any, cast, get_args

from evalgate.core.codec import decode
from evalgate.core.refusals import NotFound
from evalgate.core.run import Run
from evalgate.projects import jobs, prompts, reviews, runs
from evalgate.projects.parcel import RUN_ID
from evalgate.projects.project import PAGE, Project, page_of
from evalgate.projects.runs import Narrowing
from evalgate.reports.folder import ALL_FILES
from evalgate.store.browsing import Results, Show
from evalgate.web.live import live
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()


@routes.page("/runs")
def run_list(visit: Visit) -> Reply:
    project, narrowing = visit.project, Narrowing(*map(visit.query, Narrowing._fields))
    return visit.show(
        "runs.html",
        found=runs.list_runs(project, narrowing, visit.page_number),
        totals=runs.totals(project, narrowing._replace(verdict="")),
        pairs=runs.suites_and_targets(project),
        versions=prompts.numbers_by_hash(project),
        going=jobs.unfinished(project, "run"),
        ai_only=project.policy().ai_only,
        is_narrowed=any(narrowing),
    )


@routes.page("/runs/{run_id:str}")
def run_page(visit: Visit, run_id: str) -> Reply:
    project = visit.project
    now = _progress(project, run_id)
    if (run := now["run"]) is None:
        return visit.show("run_waiting.html", **now)
    asked, results, page = visit.query("show"), Results(project.database, run_id), visit.page_number
    show = cast(Show, asked if asked in get_args(Show) else "problems" if results.cases("problems", "", 1) else "all")
    return visit.show(
        "run.html",
        **now,
        tab=show,
        found=page_of(results.cases(show, visit.query("q"), PAGE + 1, (page - 1) * PAGE), page),
        overview=runs.overview(project, run_id),
        now=reviews.standing_of(project, run_id),
        obstacle=reviews.obstacle(project, run_id),
        version=prompts.numbers_by_hash(project).get(run.prompt),
        others=[each for each in runs.finished_runs(project, Narrowing(suite=run.suite), 21) if each.run_id != run_id],
        files=ALL_FILES,
        policy=run.policy.departures(),
        before=_baseline_run(project, run),
    )


def _baseline_run(project: Project, run: Run) -> str | None:
    named = run.baseline and (run.baseline.run or run.baseline.label.removeprefix("run ").partition(" ")[0])
    return named if named and RUN_ID.fullmatch(named) and runs.has_run(project, named) else None


def _progress(project: Project, run_id: str) -> dict[str, Any]:
    job = jobs.find_job(project, run_id, "run")  # first, so that one that has ended is never seen without its summary
    run, summary = project.store.run(run_id) if runs.has_run(project, run_id) else (None, None)
    if run is None and job is None:
        raise NotFound("This project has no such run.")
    is_going = summary is None and (job is None or job.state == "open")
    now = {"run_id": run_id, "run": run, "summary": summary, "job": job, "is_going": is_going}
    if not (run and is_going):
        return now | {"counts": None}
    results = Results(project.database, run_id)
    counts = decode(job.progress) if job and job.progress else results.counts()  # counting takes long in a large run
    problems = results.cases("problems", "", 5) if counts["failed"] or counts["error"] else []
    return now | {"counts": counts, "problems": problems}


@routes.page("/runs/{run_id:str}/live")
def run_events(visit: Visit, run_id: str) -> Reply:
    def part() -> str | None:
        now = _progress(visit.project, run_id)
        return visit.html("parts/progress.html", **now) if now["is_going"] else None

    part()
    return live(visit, part)


@routes.action("/runs/{run_id:str}/cancel", "editor", again=run_page)
def cancel_run(visit: Visit, run_id: str) -> Reply:
    jobs.cancel(visit.project, run_id)
    visit.site.new_work.set()
    return visit.go(f"/runs/{run_id}")
