"""Checks on the shape of telemetry, and on how an answer uses it."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import Annotated, ClassVar

from msgspec import Meta

from evalgate.checks.base import Grade, Subject
from evalgate.checks.conduct import (
    Conduct,
    Switch,
    any_of,
    from_findings,
    if_sighted,
    if_whole,
    observed,
    require_names,
)
from evalgate.core.case import Dimension
from evalgate.core.codec import encode
from evalgate.core.errors import Invalid
from evalgate.core.response import Span
from evalgate.core.selectors import unescaped
from evalgate.core.text import fold, plural, quoted
from evalgate.files.workspace import Workspace
from evalgate.traces.otlp import EVENTS
from evalgate.traces.tree import ORPHANED, Tree

EVIDENCE_ID = "evidence.id"  # the attribute by which an OpenTelemetry span names itself as evidence

_STARTS = re.compile(r"(?<![a-z0-9])(?<![a-z0-9][-_])")
_ENDS = re.compile(r"(?![-_]?[a-z0-9]|\.\d)")
_CONTENT = ("gen_ai.*", "llm.*", "input.*", "output.*", "retrieval.*", "tool.*", EVIDENCE_ID, EVENTS)


class Evidence(Conduct, frozen=True):
    """Each of these ids is an item of the telemetry, and the answer cites it."""

    value: list[str]

    def validate(self, workspace: Workspace) -> None:
        if not all(map(fold, self.value)):
            raise Invalid("an id is empty.")

    def evaluate(self, subject: Subject) -> Grade:
        spans, doubt = observed(subject.response, "spans")
        known = {span.id or str(span.attributes.get(EVIDENCE_ID) or span.span_id) for span in spans}
        findings = [f'"{wanted}" is not in the telemetry' for wanted in self.value if wanted not in known]
        answer = fold(unescaped(subject.text).replace("—", " "))  # which folding would make a hyphen
        findings += [f'the answer does not cite "{w}"' for w in self.value if not _cites(answer, fold(w))]
        return if_whole(from_findings(findings, f"cites {quoted(self.value)}" if self.value else "needs none"), doubt)


def _cites(text: str, wanted: str) -> bool:
    """As a whole id: ev-10 and ev-1-b do not cite ev-1."""
    at = text.find(wanted)
    while at >= 0 and not (_STARTS.match(text, at) and _ENDS.match(text, at + len(wanted))):
        at = text.find(wanted, at + 1)
    return at >= 0


class TraceCorrelation(Switch, frozen=True):
    """Each span has ids of its own, and leads up through its parents to a root."""

    default_dimension: ClassVar[Dimension] = "format"

    def evaluate(self, subject: Subject) -> Grade:
        items, doubt = observed(subject.response, "spans")
        spans: list[Span] = [span for span in items if span.signal == "span"]
        tree = Tree(spans)
        faults: dict[int, str] = {}
        orphans: dict[int, str] = {}
        for index, span in enumerate(spans):
            if not (span.trace_id and span.span_id):
                faults[index] = f"has no {'span' if span.trace_id else 'trace'} id"
            elif tree.places[span.trace_id, span.span_id] != index:
                faults[index] = f"shares the id {span.span_id} with another span"
            elif span.parent_id and tree.parents[index] is None:
                orphans[index] = f"has the parent {span.parent_id}, which is not in its trace"
        for index in tree.in_cycles():
            faults.setdefault(index, "is its own parent" if tree.parents[index] == index else "has a cycle of parents")
        if doubt in (None, ORPHANED):  # or else the parent may be what is missing
            faults |= orphans
        findings = [f"{spans[index].place} {fault}" for index, fault in faults.items()]
        blame = [spans[index] for index in faults]
        return if_sighted(from_findings(findings, f"{plural(len(spans), 'span')} correlated", blame), doubt)


class Cardinality(Conduct, frozen=True):
    """No attribute takes more than this many different values in a response's telemetry."""

    max: Annotated[int, Meta(ge=1)]
    attributes: list[str] = []  # by default, all but those in which the conventions keep content

    default_dimension: ClassVar[Dimension] = "format"

    def validate(self, workspace: Workspace) -> None:
        require_names("attributes", self.attributes)

    def evaluate(self, subject: Subject) -> Grade:
        spans, doubt = observed(subject.response, "spans")
        values: defaultdict[str, dict[Hashable, Span]] = defaultdict(dict)  # each with the first span to have it
        for span in spans if len(spans) > self.max else ():
            for key, value in span.attributes.items():
                values[key].setdefault(value if type(value) is str else encode(value), span)
        is_named = any_of(tuple(self.attributes or _CONTENT)).match
        over = {
            k: list(v.values())
            for k, v in values.items()
            if len(v) > self.max and bool(is_named(k)) == bool(self.attributes)
        }
        findings = [f"{key} has {len(holders):,} values, and the most is {self.max:,}" for key, holders in over.items()]
        blame = [span for holders in over.values() for span in holders[self.max :]]
        return if_sighted(from_findings(findings, f"no attribute has over {plural(self.max, 'value')}", blame), doubt)
