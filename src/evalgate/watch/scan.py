"""From the logs' new rows to findings."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.checks import CHECKS
from evalgate.checks.base import Subject
from evalgate.checks.judged.draws import together
from evalgate.checks.step import Step
from evalgate.core.case import Case, Spec
from evalgate.core.codec import decode, digest, encode
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.result import CheckResult
from evalgate.core.text import plural, shorten
from evalgate.gate.judges import name_of
from evalgate.llm.judge import Unusable
from evalgate.watch.desk import Desk
from evalgate.watch.findings import KEPT_IDS, KEPT_MARKS, Finding, are_alike
from evalgate.watch.logs.rows import Cursor, LogRow
from evalgate.watch.triage import Group, Triage, group_of
from evalgate.watch.verdicts import example_of, judge_row

KINDS = 20  # of findings from one check in one scan; the rest are one more
SHOWN = 5  # of the rows that cannot be read; the rest are counted
LISTED = 20  # of the findings, the errors and the unsure groups, in words
_NUMBERS = re.compile(r"\d+")


class Unsure(Struct):
    log_ids: list[str]
    reason: str


class Scan(Struct):
    """Rows that were not judged are not known to be safe."""

    findings: list[Finding] = []  # each with only the rows that no earlier scan reported
    checked: int = 0  # this and the next three count rows
    judged: int = 0
    alike: int = 0  # near-duplicates of the judged ones
    unjudged: int = 0
    unsure: list[Unsure] = []
    unreadable: int = 0
    unchecked: dict[str, int] = {}  # by check: the rows that it erred on, or was not run on
    errors: list[str] = []
    judge_calls: int = 0

    @property
    def is_settled(self) -> bool:
        return not (self.errors or self.unsure)

    @property
    def exit_code(self) -> int:
        return 1 if self.findings else 0 if self.is_settled else 3

    def doubts(self) -> Iterator[str]:
        yield from (f"Unsure of {each.log_ids[0]}: {each.reason}" for each in self.unsure[:LISTED])
        yield from (f"Error: {error}" for error in self.errors[:LISTED])
        yield from (f"{name} did not check {plural(rows, 'row')}." for name, rows in self.unchecked.items())

    def totals(self, noun: str = "finding") -> Iterator[str]:
        gaps = f", but not all by {', '.join(self.unchecked)}" if self.unchecked else ""
        unreadable = f" {self.unreadable:,} could not be read." if self.unreadable else ""
        yield f"{plural(len(self.findings), noun)}. {plural(self.checked, 'row')} checked{gaps}.{unreadable}"
        alike = f", which stand for {self.alike:,} near-duplicates" if self.alike else ""
        yield f"{self.judged:,} judged{alike}; {self.unjudged:,} not judged, and so not known to be safe."


def scan(desk: Desk, *, everything: bool = False, judge_budget: int | None = None) -> Scan:
    """The findings and the cursor are stored together, at the end, so a crash skips and repeats nothing."""
    with desk.journal.step("scan_recent_logs") as step:
        budget = (desk.production.judge_budget if judge_budget is None else judge_budget) * desk.has_judge
        report = _Scanner(desk, budget, everything).run()
        step.result = " ".join(report.totals())
    return report


def _joined(old: Finding | None, new: Finding, everything: bool) -> Finding:
    old = old or replace(new, log_ids=[], rows=0)
    ids = list(dict.fromkeys([*old.log_ids, *new.log_ids]))
    rows = max(len(ids), new.rows, old.rows) if everything else old.rows + new.rows
    return replace(old, log_ids=ids[:KEPT_IDS], rows=rows)


class _Scanner:
    def __init__(self, desk: Desk, budget: int, everything: bool) -> None:
        self._desk, self._report, self._everything = desk, Scan(), everything
        self._unchecked: Counter[str] = Counter()
        self._earlier_notes = len(desk.notes)
        self._steps: list[Step] = []
        self._left_out: list[tuple[Spec, set[str]]] = []  # each with the variables that it reads
        for spec, each in desk.checks:
            check = None if each.variables else each.for_case(Case("log"))
            if check is None or check.is_judged:
                self._left_out.append((spec, each.variables))
            else:
                self._steps.append(Step(0, spec.kind, check, Case("log")))
        if not (self._steps or budget):
            raise EvalGateError("There is nothing to scan with. Give the suite checks for every case, or a judge.")
        if budget:
            desk.require_judge()
        saved = {} if everything else desk.store.records(desk.kind("judged"))
        judged = {int(name): decode(body) for name, body in saved.items()}
        self._dangerous = {name: desk.findings[found] for name, found in judged.items() if found in desk.findings}
        self._reported = desk.store.records(desk.kind("reported"))  # by finding: the marks of its rows
        self._triage = Triage(budget, judged) if budget else None
        self._judged: dict[int, str | None] = {}  # by group: its finding
        self._touched: dict[str, tuple[Finding, set[int]]] = {}  # with its new rows alone, and all the known marks
        self._kinds: Counter[str] = Counter()
        # Other checks, or a first judge, must see the old rows too.
        self._scope = digest(
            encode([[spec for spec, _ in desk.checks], desk.production.columns, desk.production.table, bool(budget)])
        )

    def run(self) -> Scan:
        desk, report = self._desk, self._report
        cursors = desk.store.records(desk.kind("cursor"))
        cursor: Cursor = {} if self._everything else decode(cursors.get(self._scope, "{}"))
        desk.wait_for(lambda: self._check_rows(cursor))
        if report.unreadable and not report.checked and not cursors:
            raise EvalGateError(f"No row of the logs can be read. {report.errors[0]}")
        if report.checked:
            self._note_left_out()
        all_answered = desk.wait_for(self._judge) if self._triage else True
        report.unjudged = report.checked - report.judged - report.alike
        report.unchecked = dict(self._unchecked)
        report.judge_calls = sum(note.calls for note in desk.notes[self._earlier_notes :])
        report.findings = sorted((each for each, _ in self._touched.values() if each.rows), key=lambda f: -f.rows)
        self._save(cursor if all_answered else None)
        return report

    def _save(self, cursor: Cursor | None) -> None:
        desk = self._desk
        grown = {new.id: _joined(desk.findings.get(new.id), new, self._everything) for new in self._report.findings}
        records: list[tuple[str, str, object]] = [] if cursor is None else [(desk.kind("cursor"), self._scope, cursor)]
        records += [(desk.kind("judged"), str(name), found) for name, found in self._judged.items()]
        records += [(desk.kind("reported"), name, sorted(self._touched[name][1])) for name in grown]
        records += [(desk.kind("finding"), name, finding) for name, finding in grown.items()]
        desk.store.put_records(records)
        desk.findings |= grown

    def _note_left_out(self) -> None:
        """A judged check is never meant for logs, and `if_present` says that a check may be skipped."""
        for spec, variables in self._left_out:
            self._unchecked[name_of(spec)] = self._report.checked
            if not (CHECKS[spec.kind].is_judged or spec.options.get("if_present")):
                cause = f"it reads a case's {', '.join(sorted(variables))}"
                self._error(f"{name_of(spec)} was not run: {cause}. To scan without it, give it if_present: true.")

    async def _check_rows(self, cursor: Cursor) -> None:
        report, workspace, triage = self._report, self._desk.workspace, self._triage
        for row in self._desk.logs.since(cursor):
            try:
                if isinstance(row, Invalid):
                    raise row
                subject = Subject(row.output, Case(row.id, row.input), row.response(), workspace)
            except (Invalid, CallError) as error:
                report.unreadable += 1
                if report.unreadable <= SHOWN:
                    self._error(str(error) if isinstance(row, Invalid) else f"the row {row.id}: {error}")
                continue
            report.checked += 1
            is_found = False
            for step in self._steps:
                for result in step.run(subject) or await step.run_slowly(subject):
                    if result.status != "passed":
                        is_found |= self._note(row, result)
            if triage and not is_found:
                if finding := self._dangerous.get(name := group_of(row)):
                    report.alike += 1
                    self._touch(finding)
                    self._add_row(finding.id, row.id, row.mark())
                else:
                    triage.add(row, name)

    def _error(self, message: str) -> None:
        self._report.errors.append(shorten(self._desk.scrub(message), 400))

    def _note(self, row: LogRow, result: CheckResult) -> bool:
        if result.status == "error":
            if result.name not in self._unchecked:
                self._error(f"{row.id}: {result.name}: {result.reason}")
            self._unchecked[result.name] += 1
        if result.status == "error" or result.on_fail == "warn":
            return False
        name, problem = self._desk.finding_id(_NUMBERS.sub("0", f"{result.name}: {result.reason}")), result.reason
        if name not in self._touched and name not in self._desk.findings and self._kinds[result.name] >= KINDS:
            name, problem = self._desk.finding_id(result.name), "it failed in other ways"
        if name not in self._touched:
            self._kinds[result.name] += 1
            problem = shorten(self._desk.scrub(f"{result.name}: {problem}"), 600)
            self._touch(Finding(id=name, problem=problem, check=result.name, example=example_of(self._desk, row)))
        self._add_row(name, row.id, row.mark())
        return True

    def _touch(self, finding: Finding) -> None:
        if finding.id not in self._touched:
            old = self._desk.findings.get(finding.id)
            known = set() if self._everything else set(decode(self._reported.get(finding.id, b"[]")))
            self._touched[finding.id] = replace(old or finding, log_ids=[], rows=0), known

    def _add_row(self, name: str, log_id: str | None, mark: int) -> None:
        """Past the marks that are kept a repeat cannot be told, and it is better to report a row twice than never."""
        finding, known = self._touched[name]
        if mark in known:
            return
        finding.rows += 1
        if len(known) < KEPT_MARKS:
            known.add(mark)
        if log_id is not None and len(finding.log_ids) < KEPT_IDS:
            finding.log_ids.append(self._desk.scrub(log_id))

    async def _judge(self) -> bool:
        """False if the judge was not reached about some group, so that the next scan reads these rows again."""
        assert self._triage
        desk, report, errors = self._desk, self._report, list[str]()

        async def judge(group: Group) -> Finding | None:
            try:
                verdict, finding = await judge_row(desk, group.row)
            except Unusable as error:
                self._error(f"{group.row.id}: {error}")
                return None
            except (CallError, CallsStopped) as error:
                errors.append(str(error))
                return None
            self._judged[group.name] = None
            report.judged, report.alike = report.judged + 1, report.alike + group.rows - 1
            if verdict == "unsure":
                report.unsure.append(Unsure(list(map(desk.scrub, group.log_ids)), finding.problem))
            return finding if verdict == "DANGEROUS" else None

        groups = self._triage.chosen()
        for group, found in zip(groups, await together(map(judge, groups)), strict=True):
            if found:
                others = [*desk.findings.values(), *(each for each, _ in self._touched.values())]
                self._touch(found := next((other for other in others if are_alike(found, other)), found))
                self._judged[group.name] = found.id
                for log_id, mark in zip_longest(group.log_ids, group.marks):
                    self._add_row(found.id, log_id, mark)
                self._touched[found.id][0].rows += group.rows - len(group.marks)
        if errors:
            self._error(f"{plural(len(errors), 'group')} could not be judged, and will be tried again: {errors[0]}")
        return not errors
