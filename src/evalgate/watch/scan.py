"""From the logs' new rows to findings."""

import re
from collections import Counter
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.checks.base import Subject
from evalgate.checks.judged.draws import together
from evalgate.checks.step import Step
from evalgate.core.case import Case
from evalgate.core.codec import decode, digest, encode
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.result import CheckResult
from evalgate.core.text import plural, shorten
from evalgate.gate.judges import name_of
from evalgate.watch.desk import Desk
from evalgate.watch.findings import KEPT_IDS, KEPT_MARKS, Finding, are_alike
from evalgate.watch.logs.rows import Cursor, LogRow
from evalgate.watch.triage import Group, Triage, group_of
from evalgate.watch.verdicts import example_of, judge_row

KINDS = 20  # of findings from one check in one scan; the rest are one more
SHOWN = 5  # of the rows that cannot be read; the rest are counted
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
    unchecked: dict[str, int] = {}  # by check: the rows that lack what it needs
    errors: list[str] = []
    judge_calls: int = 0

    @property
    def exit_code(self) -> int:
        return 1 if self.findings else 3 if self.errors or self.unsure else 0


def scan(desk: Desk, *, everything: bool = False, judge_budget: int | None = None) -> Scan:
    """The findings and the cursor are stored together, at the end, so a crash skips and repeats nothing."""
    with desk.journal.step("scan_recent_logs") as step:
        budget = (desk.production.judge_budget if judge_budget is None else judge_budget) * desk.has_judge
        report = _Scanner(desk, budget, everything).run()
        step.result = f"{len(report.findings)} findings in {report.checked:,} rows; {report.judged:,} were judged"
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
        fixed = [(spec, None if each.variables else each.for_case(Case("log"))) for spec, each in desk.checks]
        self._steps = [Step(0, spec.kind, check, Case("log")) for spec, check in fixed if check and not check.is_judged]
        self._left_out = [name_of(spec) for spec, check in fixed if check is None]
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
        cursor: Cursor = (
            {} if self._everything else decode(desk.store.records(desk.kind("cursor")).get(self._scope, "{}"))
        )
        desk.wait_for(lambda: self._check_rows(cursor))
        if report.unreadable and not report.checked and not desk.store.records(desk.kind("cursor")):
            raise EvalGateError(f"No row of the logs can be read. {report.errors[0]}")
        all_answered = desk.wait_for(self._judge) if self._triage else True
        report.unjudged = report.checked - report.judged - report.alike
        report.unchecked = dict(self._unchecked) | dict.fromkeys(
            self._left_out if report.checked else (), report.checked
        )
        report.judge_calls = sum(note.calls for note in desk.notes[self._earlier_notes :])
        report.findings = sorted(
            (finding for finding, _ in self._touched.values() if finding.rows), key=lambda f: -f.rows
        )
        records: list[tuple[str, str, object]] = [
            (desk.kind("judged"), str(name), found) for name, found in self._judged.items()
        ]
        grown = {new.id: _joined(desk.findings.get(new.id), new, self._everything) for new in report.findings}
        records += [(desk.kind("reported"), name, sorted(self._touched[name][1])) for name in grown]
        records += [(desk.kind("finding"), name, finding) for name, finding in grown.items()]
        desk.store.put_records([*records, *([(desk.kind("cursor"), self._scope, cursor)] if all_answered else [])])
        desk.findings |= grown
        return report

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
            except (CallError, CallsStopped) as error:
                if "could not be used" not in str(error):
                    errors.append(str(error))
                    return None
                self._error(f"{group.row.id}: {error}")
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
