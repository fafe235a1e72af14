"""The prompt's versions, with their differences and verdicts."""

from evalgate.core.convert import convert
from evalgate.projects import prompts, runs
from evalgate.projects.runs import Narrowing
from evalgate.web.diff import diff
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()


@routes.page("/prompts")
def version_list(visit: Visit) -> Reply:
    versions = prompts.list_versions(visit.project, visit.page_number)
    verdicts = runs.verdicts_by_prompt(visit.project, [version.hash for version in versions.items])
    return visit.show("prompts.html", versions=versions, verdicts=verdicts)


@routes.page("/prompts/new", "editor")
def new_version(visit: Visit) -> Reply:
    project, active = visit.project, prompts.active_version(visit.project)
    start = prompts.one_version(project, number) if (number := visit.number("from")) else active
    return visit.show(
        "prompt_new.html", start=start, text=prompts.text_of(project, start) if start else "", active=active
    )


@routes.action("/prompts/new", "editor", again=new_version)
def create_version(visit: Visit) -> Reply:
    state: prompts.State = "active" if visit.field("state") == "active" else "draft"
    number = prompts.add_version(visit.project, visit.field("text"), visit.field("note"), state)
    return visit.go(f"/prompts/{number}", "saved")


@routes.page("/prompts/{number:int}")
def version_page(visit: Visit, number: int) -> Reply:
    project = visit.project
    version, against = prompts.one_version(project, number), visit.number("against", number - 1)
    text = prompts.text_of(project, version)
    return visit.show(
        "prompt.html",
        version=version,
        text=text,
        against=against,
        lines=diff(prompts.text_of(project, prompts.one_version(project, against)), text) if against else [],
        others=prompts.list_versions(project, 1, 200).items,
        runs=runs.list_runs(project, Narrowing(prompt=version.hash), size=10),
        ai_only=project.policy().ai_only,
    )


@routes.action("/prompts/{number:int}", "editor", again=version_page)
def change_state(visit: Visit, number: int) -> Reply:
    prompts.set_state(visit.project, number, convert({"state": visit.field("state")}, prompts.NewState).state)
    return visit.go(f"/prompts/{number}", "saved")
