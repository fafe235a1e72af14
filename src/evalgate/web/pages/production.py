"""Findings, their rules and fixes, investigations, and the chat with the agent."""

from evalgate.core.refusals import Conflict
from evalgate.projects import cases, jobs, production
from evalgate.web.diff import diff
from evalgate.web.live import live
from evalgate.web.routes import Routes
from evalgate.web.visit import Reply, Visit

routes = Routes()


@routes.page("/production")
def findings(visit: Visit) -> Reply:
    found = production.list_findings(visit.project, visit.page_number)
    return visit.show("findings.html", found=found, suites=visit.site.offers.with_logs(visit.project.id))


@routes.action("/production", "editor", again=findings)
def scan_or_fix(visit: Visit) -> Reply:
    suite = visit.site.offers.logs(visit.project.id, visit.field("suite"))
    return _started(visit, production.ask_for(visit.project, suite, "fix" if visit.field("do") == "fix" else "scan"))


@routes.page("/production/findings/{finding_id:str}")
def finding_page(visit: Visit, finding_id: str) -> Reply:
    finding = production.one_finding(visit.project, finding_id)
    return visit.show("finding.html", finding=finding, lines=diff(*finding.prompts) if finding.prompts else [])


@routes.action("/production/findings/{finding_id:str}", "editor", again=finding_page)
def keep_rule(visit: Visit, finding_id: str) -> Reply:
    if not (rule := production.one_finding(visit.project, finding_id).rule):
        raise Conflict("This finding has no rule yet.")
    return visit.go(f"/cases/{cases.add_case(visit.project, rule).key}", "saved")


@routes.page("/production/investigations")
def investigations(visit: Visit) -> Reply:
    found = production.list_inquiries(visit.project, visit.page_number)
    return visit.show("investigations.html", found=found, suites=visit.site.offers.with_logs(visit.project.id))


@routes.action("/production/investigations", "editor", again=investigations)
def ask(visit: Visit) -> Reply:
    return _ask(visit, None)


@routes.page("/production/investigations/{inquiry_id:str}")
def investigation_page(visit: Visit, inquiry_id: str) -> Reply:
    chat = production.chat_up_to(visit.project, inquiry_id)
    findings, suites = production.findings_in(visit.project, chat[-1]), visit.site.offers.with_logs(visit.project.id)
    return visit.show("investigation.html", chat=chat, findings=findings, suites=suites)


@routes.action("/production/investigations/{inquiry_id:str}", "editor", again=investigation_page)
def follow_up(visit: Visit, inquiry_id: str) -> Reply:
    return _ask(visit, inquiry_id)


@routes.page("/production/investigations/{inquiry_id:str}/live")
def investigation_events(visit: Visit, inquiry_id: str) -> Reply:
    def part() -> str | None:
        inquiry = production.one_inquiry(visit.project, inquiry_id)
        return visit.html("parts/steps.html", inquiry=inquiry) if inquiry.is_going else None

    part()
    return live(visit, part)


@routes.action("/production/investigations/{inquiry_id:str}/cancel", "editor", again=investigation_page)
def cancel_investigation(visit: Visit, inquiry_id: str) -> Reply:
    jobs.cancel(visit.project, inquiry_id)
    return _started(visit, inquiry_id)


def _ask(visit: Visit, follows: str | None) -> Reply:
    suite = visit.site.offers.logs(visit.project.id, visit.field("suite"))
    return _started(visit, production.ask_for(visit.project, suite, "ask", visit.field("question"), follows))


def _started(visit: Visit, inquiry_id: str) -> Reply:
    visit.site.new_work.set()
    return visit.go(f"/production/investigations/{inquiry_id}")
