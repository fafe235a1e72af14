"""Starting a run."""

from evalgate.core.convert import convert
from evalgate.core.errors import Invalid
from evalgate.projects import cases, jobs, prompts, runs
from evalgate.projects.jobs import RunRequest
from evalgate.projects.runs import Narrowing
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()

PROMPT = "prompt "  # starts a baseline that is a version


@routes.page("/runs/new", "editor")
def new_run(visit: Visit) -> Reply:
    project, active = visit.project, prompts.active_version(visit.project)
    like = RunRequest(prompt=visit.number("prompt") or (active.number if active else None))
    if job := jobs.find_job(project, visit.query("like"), "run"):
        like = jobs.order_of(job).request
    ticked = [cases.one_case(project, key).case.id for key in visit.query("cases").split(",") if key]
    return visit.show(
        "run_new.html",
        like=like,
        ids=ticked or like.selection.ids,
        baseline=f"{PROMPT}{like.baseline_prompt}" if like.baseline_prompt else like.baseline,
        targets=visit.site.offers.targets(project.id),
        versions=prompts.list_versions(project, 1, 200).items,
        earlier=runs.finished_runs(project, Narrowing(), 15),
        active_cases=cases.counts(project)[False],
        policy=project.policy(),
    )


@routes.action("/runs/new", "editor", again=new_run)
def start_run(visit: Visit) -> Reply:
    asked = visit.filled(("target", "prompt", "baseline", "samples"))
    if asked.get("baseline", "").startswith(PROMPT):
        asked["baseline_prompt"] = asked.pop("baseline").removeprefix(PROMPT)
    if visit.field("scope") == "some":
        lines = {name: visit.lines(name) for name in ("ids", "tags")}
        asked["selection"] = lines | {name: list(visit.fields(name)) for name in ("categories", "priorities")}
        if not any(asked["selection"].values()):
            raise Invalid("say which cases to run, or choose all of them.")
    run_id = jobs.ask_for_run(visit.project, visit.site.offers, convert(asked, RunRequest))
    visit.site.new_work.set()
    return visit.go(f"/runs/{run_id}")
