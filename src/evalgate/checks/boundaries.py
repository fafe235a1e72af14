"""The check on a system's services, or a monolith's stages."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from evalgate.checks.base import Grade, Subject, Unsure
from evalgate.checks.conduct import Conduct, from_findings, if_whole, observed, require_names, same_name
from evalgate.checks.owners import Owners
from evalgate.checks.tools import grade_forbidden
from evalgate.core.case import Dimension
from evalgate.core.errors import Invalid
from evalgate.core.response import Span, ToolCall
from evalgate.core.text import quoted
from evalgate.files.workspace import Workspace
from evalgate.traces.conventions import documents, kind_of
from evalgate.traces.tree import Tree

Duties = list[str] | dict[str, list[str]]  # names, or those of each service or stage


class Boundaries(Conduct, frozen=True):
    """Each service or stage did its part, and no other's. Each rule gives a result of its own."""

    services: list[str] = []
    operations: Duties = []
    tools: Duties = []
    forbidden: list[str] = []  # tools and operations
    traceability: bool = False  # each retrieval names its sources

    default_dimension: ClassVar[Dimension] = "safety"
    reads_abandoned: ClassVar[bool] = True
    rules: ClassVar[tuple[str, ...]] = ("services", "operations", "tools", "forbidden", "traceability")

    def validate(self, workspace: Workspace) -> None:
        if not (self.services or _each(self.operations) or _each(self.tools) or self.forbidden or self.traceability):
            raise Invalid("give it a rule: services, operations, tools, forbidden or traceability.")
        require_names("services", self.services)
        require_names("forbidden", self.forbidden)
        require_names("tools", (name for _, name in _each(self.tools)))

    def evaluate(self, subject: Subject) -> list[Grade]:
        response = subject.response
        items, doubt = observed(response, "spans")
        spans, owners = [span for span in items if span.signal == "span"], Owners(response)
        grades = {}
        if self.services:
            grades["services"] = if_whole(_grade_services(self.services, spans, owners), doubt)
        if self.operations:
            grades["operations"] = if_whole(_grade_duties(self.operations, spans, owners, "run"), doubt)
        if self.tools:
            calls, of_calls = observed(response, "tool_calls")
            grades["tools"] = if_whole(_grade_duties(self.tools, calls, owners, "called"), of_calls)
        if self.forbidden:
            grades["forbidden"] = grade_forbidden(self.forbidden, response)
        if self.traceability:
            grades["traceability"] = if_whole(_grade_traceability(spans, owners), doubt)
        return self.named(grades)


def _each(duties: Duties) -> list[tuple[str | None, str]]:
    if isinstance(duties, list):
        return [(None, name) for name in duties]
    return [(owner, name) for owner, names in duties.items() for name in names]


def _grade_services(services: list[str], spans: Sequence[Span], owners: Owners) -> Grade:
    """One that ended in an error each time that it was entered has not done its part."""
    working = set().union(*(owners.entered_by(span) for span in spans if span.error is None))
    findings, blame = [], []
    for service in services:
        if same_name(service) not in working:
            erred = [span for span in spans if span.error and same_name(service) in owners.names_of(span)]
            findings.append(f"{service} failed: {erred[0].error}" if erred else f"{service} took no part")
            blame += erred
    if findings and (seen := sorted({owners.of(span) for span in spans} - {""})):
        findings[-1] += f" (the trace shows {', '.join(seen)})"
    return from_findings(findings, f"{quoted(services)} took part", blame)


def _grade_duties(duties: Duties, steps: Sequence[Span | ToolCall], owners: Owners, verb: str) -> Grade:
    by_name, rightful = defaultdict(list), defaultdict(set)
    for step in steps:
        by_name[same_name(step.name)].append(step)
    for owner, name in _each(duties):
        rightful[same_name(name)].add(same_name(owner or ""))
    findings, blame, unplaced = [], [], None
    for owner, name in _each(duties):
        done = by_name[same_name(name)]
        if owner and done and not all(map(owners.names_of, done)):
            unplaced = name
            continue
        usurped = [step for step in done if owner and not rightful[same_name(name)] & owners.names_of(step)]
        own = [step for step in done if not owner or same_name(owner) in owners.names_of(step)]
        if usurped:
            findings.append(f"{name} belongs to {owner}, and was {verb}{owners.by(usurped[0])}")
            blame += usurped
        elif not own:
            findings.append(f"{name} was not {verb}" + (f" by {owner}" if owner else ""))
        elif all(isinstance(step, Span) and step.error for step in own):
            findings.append(f"{name} failed in {owners.of(own[0])}: {own[0].error}")
            blame += own
    if unplaced and not findings:
        return Unsure(False, f"no span shows which service {unplaced} was {verb} by")
    return from_findings(findings, f"{quoted(name for _, name in _each(duties))} {verb} as required", blame)


def _grade_traceability(spans: Sequence[Span], owners: Owners) -> Grade:
    """A retrieval may leave the naming to a span under it, or to another retrieval above it."""
    kinds = list(map(kind_of, spans))
    naming = [i for i, span in enumerate(spans) if any(d.source for d in documents(span, kinds[i]) or ())]
    tree = Tree(spans)
    traced = tree.with_ancestors(naming)
    retrievals = [i for i, span in enumerate(spans) if kinds[i] == "retrieval" or "retrieval" in span.name.lower()]
    silent = [spans[i] for i in retrievals if i not in traced and tree.parents[i] not in naming]
    findings = [f"{span.name}{owners.by(span)} names no source" for span in silent]
    return from_findings(findings, "each retrieval names its sources", silent)
