"""A project's findings and investigations, and asking for more."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import select

from evalgate.core.fields import prose
from evalgate.core.personal import without_personal_data
from evalgate.core.refusals import Conflict, NotFound
from evalgate.core.secrets import Masker
from evalgate.projects import jobs
from evalgate.projects.offers import Offered
from evalgate.projects.project import Page, Project, Query
from evalgate.store.tables import records
from evalgate.watch import errands, journal
from evalgate.watch.errands import Errand
from evalgate.watch.findings import Finding
from evalgate.watch.journal import Investigation, Step

MAX_QUESTION = 4000
REMEMBERED = 10  # turns of a chat

_IS_INQUIRY = records.c.kind.in_([journal.KIND, errands.KIND])


class Inquiry(NamedTuple):
    """An investigation. One from the command line has no errand and no job."""

    id: str
    subject: str
    steps: Sequence[Step]
    errand: Errand | None
    job: Any

    @property
    def is_going(self) -> bool:
        return bool(self.job and self.job.state == "open")

    @property
    def started(self) -> datetime:
        return datetime.strptime(f"{self.id[:15]}Z", "%Y%m%d-%H%M%S%z")

    @property
    def suite(self) -> str:
        return jobs.suite_name_of(self.job) if self.job else ""

    @property
    def has_failed(self) -> bool:
        return bool(self.errand and (self.errand.failed or self.errand.outcome is None))

    @property
    def outcome(self) -> str:
        """Empty while it is going."""
        if self.errand is None:
            return next((step.result for step in self.steps if step.tool == "complete_run"), "")
        cancelled = self.job.cancelled_by and not self.is_going and f"Cancelled by {self.job.cancelled_by}."
        return self.errand.outcome or self.job.error or cancelled or ""


def list_findings(project: Project, page: int) -> Page[Finding]:
    rows = project.page(_findings(project).order_by(records.c.kind, records.c.name), page, 25)
    return rows.of(list(map(_finding, rows.items)))


def one_finding(project: Project, finding_id: str) -> Finding:
    return _finding(project.one(_findings(project).where(records.c.name == finding_id), "finding"))


def findings_in(project: Project, inquiry: Inquiry) -> list[Finding]:
    """Those that its steps worked on."""
    named = {found for step in inquiry.steps for found in re.findall(r'"finding_id":"(\w+)"', step.arguments)}
    return list(
        map(_finding, project.rows(_findings(project).where(records.c.name.in_(named)).order_by(records.c.name)))
    )


def _findings(project: Project) -> Query:
    return select(records.c.body).where(project.ours(records), records.c.kind.startswith("finding of "))


def _finding(row: Any) -> Finding:
    return msgspec.json.decode(row.body, type=Finding)


def list_inquiries(project: Project, page: int) -> Page[Inquiry]:
    """The newest first."""
    query = select(records.c.name).where(project.ours(records), _IS_INQUIRY)
    names = project.page(query.distinct().order_by(records.c.name.desc()), page, 15)
    return names.of([one_inquiry(project, row.name) for row in names.items])


def one_inquiry(project: Project, inquiry_id: str) -> Inquiry:
    job = jobs.find_job(project, inquiry_id)  # first, so that one that has ended is never seen without its outcome
    query = select(records.c.kind, records.c.body).where(project.ours(records), records.c.name == inquiry_id)
    bodies = dict(map(tuple, project.rows(query.where(_IS_INQUIRY))))
    errand = msgspec.json.decode(bodies.get(errands.KIND, b"null"), type=Errand | None)
    done = msgspec.json.decode(bodies.get(journal.KIND, b"null"), type=Investigation | None)
    if not (either := errand or done):
        raise NotFound("This project has no such investigation.")
    return Inquiry(inquiry_id, either.subject, done.steps if done else [], errand, job)


def chat_up_to(project: Project, inquiry_id: str) -> list[Inquiry]:
    """The oldest first."""
    chat = [one_inquiry(project, inquiry_id)]
    while (errand := chat[0].errand) and errand.follows and len(chat) < REMEMBERED:
        chat.insert(0, one_inquiry(project, errand.follows))
    return chat


def ask_for(
    project: Project,
    suite: Offered,
    kind: Literal["scan", "fix", "ask"],
    question: str = "",
    follows: str | None = None,
) -> str:
    """Returns the investigation's id. They take turns, since each reads the findings once and then adds to them."""
    subject = without_personal_data(Masker().mask(prose(question, "question", MAX_QUESTION))) if kind == "ask" else kind
    with project.changing() as (project, made):
        if jobs.unfinished(project, "errand"):
            raise Conflict("Another investigation is going. Wait for it to end, or cancel it.")
        before = [each.errand for each in chat_up_to(project, follows)] if follows else []
        earlier = tuple((each.subject, each.outcome) for each in before if each and each.outcome and not each.failed)
        grant, job_id = suite.grant, jobs.add_job(project, made, "errand", suite.file.name)
        target = grant.targets[0] if grant.targets else None
        errand = Errand(kind, subject, follows, earlier, target, grant.push, grant.max_cost)
        project.store.put_records([(errands.KIND, job_id, errand)])
        words = {"scan": "started the scan", "fix": "asked for fixes in", "ask": "asked the agent in"}[kind]
        made.note(
            "production", words, job_id, suite=suite.file.name, **({"question": subject} if kind == "ask" else {})
        )
    return job_id
