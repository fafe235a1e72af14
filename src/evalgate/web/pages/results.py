"""One case's evidence and history, and two runs side by side."""

from evalgate.core.refusals import NotFound
from evalgate.core.result import CaseResults
from evalgate.projects import cases, labels, runs
from evalgate.projects.project import page_of
from evalgate.projects.running import SUITE
from evalgate.projects.runs import Narrowing
from evalgate.reports.page_data import case_data
from evalgate.store.browsing import Results, history
from evalgate.store.store import Damaged
from evalgate.web.diff import diff
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()

ROOM = 200_000  # characters of one text
HISTORY = 20  # runs
SIDE_BY_SIDE = 20  # cases


@routes.page("/runs/{run_id:str}/results/{position:int}/{sample:int}")
def result_page(visit: Visit, run_id: str, position: int, sample: int) -> Reply:
    project, results = visit.project, Results(visit.project.database, run_id)
    run = runs.stored_run(project, run_id).run
    if not (shown := results.shown([(position, sample)])):
        raise NotFound("This run has no such result.")
    if (result := shown[0].result) is None:
        raise Damaged("This result was edited in the store, so it counts as an error.")
    case, recent = shown[0].case, runs.list_runs(project, Narrowing(suite=run.suite), size=HISTORY).items
    return visit.show(
        "result.html",
        run=run,
        case=case,
        position=position,
        result=result,
        data=case_data(run, CaseResults(case, (result,)), ROOM),
        samples=results.samples(position),
        judged=[labels.is_judged(result, check) for check in result.checks],
        marks=labels.marks_on(project, run_id, position, sample),
        recent=recent,
        history=history(project.database, [each.run_id for each in recent], case.id),
        key=cases.key_of(case.id) if run.suite == SUITE else None,
    )


@routes.action("/runs/{run_id:str}/results/{position:int}/{sample:int}/marks/{place:int}", "reviewer")
def mark_judge(visit: Visit, run_id: str, position: int, sample: int, place: int) -> Reply:
    labels.mark(visit.project, run_id, position, sample, place, visit.field("judge") == "right")
    return visit.go(f"/runs/{run_id}/results/{position}/{sample}", "marked")


@routes.page("/runs/{run_id:str}/beside")
def side_by_side(visit: Visit, run_id: str) -> Reply:
    project, page = visit.project, visit.page_number
    stored = [runs.stored_run(project, name) for name in (visit.query("before"), run_id)]
    before, after = sides = [Results(project.database, each.run.id) for each in stored]
    fell, rose = (before, after) if visit.query("show") == "better" else (after, before)
    moved = page_of(fell.worse_than(rose, SIDE_BY_SIDE + 1, (page - 1) * SIDE_BY_SIDE), page, SIDE_BY_SIDE)
    shown = [{row.case.id: row for row in side.shown([*side.telling(moved.items).values()])} for side in sides]
    return visit.show(
        "beside.html",
        sides=stored,
        moved=moved.of([[side[case_id] for side in shown] for case_id in moved.items]),
        lines=diff(*(project.store.prompt(each.run) or "" for each in stored)),
    )
