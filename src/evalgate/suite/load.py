"""Loading a suite for one run. All of it is validated, and no call is made."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from evalgate.checks import CHECKS
from evalgate.checks.base import Check
from evalgate.checks.checklist import Checklist, SuiteCheck
from evalgate.checks.implicit import BANDED, RESPONSE
from evalgate.core.baseline import OldCase
from evalgate.core.case import Case, Selection, Spec
from evalgate.core.codec import digest, encode
from evalgate.core.errors import EvalGateError, Invalid, unknown
from evalgate.core.judging import Calibration
from evalgate.core.run import Planned
from evalgate.core.text import plural
from evalgate.files.spool import Spool
from evalgate.files.workspace import Workspace
from evalgate.gate.expected import covers
from evalgate.gate.versions import case_version, rules_version
from evalgate.suite.calibrations import Calibrations
from evalgate.suite.cases import CaseReader, read_check
from evalgate.suite.file import SuiteFile
from evalgate.suite.selection import Selector
from evalgate.suite.sources import Sources
from evalgate.suite.target import LoadedTarget, load_target
from evalgate.targets.requests import Requests

if TYPE_CHECKING:
    from evalgate.suite.judged import Judges

HOLDS_AN_EXPECTATION = re.compile(
    r"expected|forbidden_tools|required_sources|ideal|gold(en)?(_|$)|ground_truth|((reference|correct|model)_)?answer$|reference(_output)?$"
)


class Suite:
    """A valid suite, narrowed to one target and the selected cases. Raises SuiteError."""

    def __init__(
        self, file: SuiteFile, workspace: Workspace, target: str | LoadedTarget | None, filter: Selection, samples: int
    ) -> None:
        self.file, self.filter, self.samples = file, filter, samples
        self.workspace = workspace
        self.check_specs: list[Spec] = []
        self._checks: list[SuiteCheck] = []
        self.withheld: set[str] = set()
        self.cases = self.results = self.archived = 0
        self._spool = Spool()
        workspace.callback(self._spool.close)
        self.cases_hash = sha256()

        self._judged: dict[tuple[str, bytes], Check] = {}  # one of each that may need another judge
        self._calibrations = Calibrations(workspace.root)
        self.judges: Judges | None = None
        loaded = target if isinstance(target, LoadedTarget) else load_target(file, workspace, target)
        self._load_checks()
        self._load_cases(loaded)
        self._load_judges()
        file.mistakes.raise_any()
        assert loaded is not None
        self.target = loaded

    def _load_checks(self) -> None:
        environment = self.workspace.environment
        for place, written in self.file.entries("checks"):
            with self.file.noting(*place):
                spec = read_check(written, self.workspace)
                spec = Spec(spec.kind, environment.set_secrets_aside(spec.options))
                self._checks.append(SuiteCheck(spec, self.workspace))
                self.check_specs.append(spec)

    def _load_cases(self, loaded: LoadedTarget | None) -> None:
        file = self.file
        sent = loaded.variables if loaded else set()
        checked = {name for check in self._checks for name in check.variables}
        self.withheld = checked - sent
        requests = Requests(loaded.prompt if loaded else None, self.withheld)
        reader = CaseReader(self.workspace, "input" in sent, loaded is None or loaded.target.takes_variables)
        scope, narrowed = Selector(file.settings.select), Selector(self.filter)
        seen_columns = set(sent)
        self.archived_ids = reader.archived
        sources = Sources(file, self.workspace, sent | checked)
        for entry in sources:
            try:
                case = reader.read(entry)
                if case is None:
                    self.archived += 1
                    continue
                if not case.columns.keys() <= seen_columns:
                    self.withheld.update(filter(HOLDS_AN_EXPECTATION.match, case.columns.keys() - seen_columns))
                    seen_columns.update(case.columns)
                filled = zip(self.check_specs, (each.for_case(case) for each in self._checks), strict=True)
                applying = [(spec, check) for spec, check in filled if check is not None] if self._checks else []
                self._validate(case, applying)
                if scope.takes(case) and narrowed.takes(case) and loaded:
                    self._note_checks(case, applying)
                    self._add(case, loaded, requests)
            except Invalid as error:
                entry.note(error, file.mistakes)
        self.policy = sources.policy()
        if not file.mistakes:
            self._note_what_matched_nothing(scope, narrowed)

    def _load_judges(self) -> None:
        file = self.file
        has_panel = any(kind.endswith("panel") for kind, _ in self._judged)
        if self.policy.required_reviewers and not (has_panel or self.filter or file.mistakes):
            file.mistake("the policy has required_reviewers, and no case has a panel check.", "policy")
        if self._judged or any(map(file.part, ("judge", "judges", "embeddings", "reviewers"))):
            from evalgate.suite.judged import Judges

            checks = [(kind, check) for (kind, _), check in self._judged.items()]
            judges = Judges(file, self.workspace, checks, self.policy)
            self.judges = judges if self._judged else None

    def identity_of(self, check: Check) -> str:
        """What a calibration of the check holds for."""
        if function := getattr(check, "function", None):
            name = Path(function.rpartition(":")[0]).name
            return digest(b"".join(path.read_bytes() for path in self.workspace.code.files() if path.name == name))
        return self.judges.identity_of(check) if self.judges and check.is_judged else ""

    def calibrations(self) -> tuple[Calibration, ...]:
        """Those of the checks in this run."""
        return self._calibrations.of_run(self.check_specs, self.identity_of)

    def _note_checks(self, case: Case, applying: list[tuple[Spec, Check]]) -> None:
        specs = case.checks if self._calibrations else [spec for spec in case.checks if CHECKS[spec.kind].is_judged]
        own = [(spec, CHECKS.build(spec)) for spec in specs]
        for spec, check in (*own, *applying):
            self.last_check = check
            if check.is_judged:
                self._judged[spec.kind, encode([getattr(check, name, None) for name in ("judge", "reviewers")])] = check
            self._calibrations.note(spec, check)

    def _validate(self, case: Case, applying: list[tuple[Spec, Check]]) -> None:
        if case.expected_failures:
            names = [spec.options.get("name") or spec.kind for spec in case.checks]
            _validate_expected_failures(case, names + [check.name or spec.kind for spec, check in applying])
        if case.checks or applying or case.category in BANDED:
            return
        if len(self._checks) == len(self.file.entries("checks")):  # or else a broken one is the mistake
            raise Invalid("the case has no check. Give it expected_keywords, forbidden_keywords or checks.")

    def _add(self, case: Case, loaded: LoadedTarget, requests: Requests) -> None:
        if not loaded.variables <= {"input"}:
            loaded.target.preview(requests(case))
        samples = max(self.samples, loaded.target.samples(case))
        body = encode(case)
        entry = Planned(self.cases, case.id, digest(body), samples)
        self._spool.add(encode(entry) + b"\n" + body)
        self.cases_hash.update(body)
        self.cases += 1
        self.results += samples

    def _note_what_matched_nothing(self, scope: Selector, narrowed: Selector) -> None:
        file = self.file
        for (place, _), check in zip(file.entries("checks"), self._checks, strict=True):
            if self.cases and not check.was_used:
                file.mistake(f"{check.kind}: no case has what it reads: {', '.join(sorted(check.variables))}.", *place)
        for message in scope.unmatched():
            file.mistake(f"select: {message}", "select")
        file.mistakes.raise_any()
        if unmatched := list(narrowed.unmatched()):
            raise EvalGateError(f"The filter matches nothing: {' '.join(unmatched)}")
        if self.cases:
            return
        if self.filter:
            raise EvalGateError("The filter matches nothing: no case meets all of its conditions.")
        if file.settings.select:
            file.mistake("select: no case meets all of its conditions.", "select")
        else:
            archived = f" to run: {plural(self.archived, 'case')} archived" if self.archived else ""
            file.mistake(f"the suite has no cases{archived}.", "cases")

    def planned(self, order: Sequence[int] | None = None) -> Iterator[tuple[Planned, bytes]]:
        """Each selected case, encoded, with its samples. `order` lists their places in the suite."""
        decoder = msgspec.json.Decoder(Planned)
        for position, index in enumerate(order or range(len(self._spool))):
            entry, _, body = self._spool[index].partition(b"\n")
            yield replace(decoder.decode(entry), position=position), body

    def selected(self) -> Iterator[Case]:
        return (msgspec.json.decode(body, type=Case) for _, body in self.planned())

    def inventory(self) -> list[OldCase]:
        rules = rules_version(self.check_specs, self.judges.stored() if self.judges else {})
        checklist, today = Checklist(self.check_specs, self.workspace), datetime.now(UTC).date()
        return [
            OldCase(
                case.id,
                case_version(case, rules),
                any(step.can_block for step in checklist.steps_for(case)),
                bool(case.known_failure and today <= case.known_failure.until),
            )
            for case in self.selected()
        ]


def _validate_expected_failures(case: Case, names: list[str]) -> None:
    for declared in case.expected_failures:
        if not any(covers(name, declared) for name in (*names, RESPONSE)):
            raise Invalid(f"expected_failures: {unknown('check', declared, {*names, RESPONSE})}", "expected_failures")
