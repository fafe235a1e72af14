"""The first page: how things stand, or what to do next."""

from evalgate.projects import cases, jobs, prompts, reviews, runs
from evalgate.projects.runs import Narrowing
from evalgate.store.browsing import Results
from evalgate.web.charts import trends
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()

TREND_RUNS = 30


@routes.page("/")
def dashboard(visit: Visit) -> Reply:
    project, chosen = visit.project, Narrowing(suite=visit.query("suite"), target=visit.query("target"))
    going = jobs.unfinished(project, "run")
    if not (latest := runs.finished_runs(project, chosen, 1) or runs.finished_runs(project, Narrowing(), 1)):
        has_cases, has_prompt = cases.counts(project)[False], prompts.list_versions(project, 1, 1).items
        return visit.show("welcome.html", has_cases=has_cases, has_prompt=has_prompt, going=going)
    [run] = latest
    history = runs.finished_runs(project, Narrowing(suite=run.suite, target=run.target), TREND_RUNS)
    results = Results(project.database, run.run_id)
    return visit.show(
        "dashboard.html",
        run=run,
        summary=project.store.run(run.run_id).summary,
        history=history,
        trends=trends(history[::-1]),
        unsafe=results.cases("unsafe", "", 5) if run.unsafe else [],
        recent=runs.list_runs(project, Narrowing(), size=8).items,
        versions=prompts.numbers_by_hash(project),
        waiting=reviews.queue(project, 1),
        pairs=runs.suites_and_targets(project),
        going=going,
        ai_only=project.policy().ai_only,
    )
