"""A suite as pytest's tests. They report on one run, which the first of them starts."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NoReturn

import pytest

from evalgate import api
from evalgate.core.case import Case
from evalgate.core.codec import digest
from evalgate.core.errors import EvalGateError
from evalgate.engine.finish import RunStopped
from evalgate.engine.opening import Options, load_suite, suite_file
from evalgate.pytest_plugin import HEADLINE, RUN_OPTIONS, SEEN
from evalgate.pytest_plugin.once import UNFINISHED, once_among_workers
from evalgate.pytest_plugin.outcomes import Outcome, Outcomes, outcomes_of
from evalgate.reports.terminal import safe

VERDICT = "verdict"

# By the suite's path, since pytest makes a collector for each time that a file is named.
_RUNS = pytest.StashKey[dict[Path, Outcomes]]()


class SuiteTests(pytest.File):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._runs = self.session.stash.setdefault(_RUNS, {})
        self.session.stash.setdefault(SEEN, set()).add(self.path)
        self.add_marker("evalgate")
        self._case_count = 0

    def collect(self) -> Iterator[pytest.Item]:
        options = Options(target=self.config.getoption("evalgate_target"))
        try:
            with chdir(Path.cwd()), suite_file(self.path, options) as (file, workspace):
                cases = list(load_suite(file, workspace, options).selected())
        except EvalGateError as error:
            raise self.CollectError(safe(str(error))) from None
        self._case_count = len(cases)
        yield from (CaseTest.from_parent(self, name=_name_of(case.id), case=case) for case in cases)
        yield SuiteTest.from_parent(self, name=VERDICT)

    def outcomes(self) -> Outcomes:
        if self.path not in self._runs:
            self._runs[self.path] = UNFINISHED  # so that after a time-out, say, the next test does not start it again
            self._runs[self.path] = self._run_once()
        return self._runs[self.path]

    def _run_once(self) -> Outcomes:
        if (worker := getattr(self.config, "workerinput", None)) is None:
            return self._run()
        own = self.config.getoption("basetemp")  # beside the other workers', if they are on this machine
        name = f"evalgate-{worker['testrunuid']}-{digest(bytes(self.path))[:12]}"
        return once_among_workers((Path(own).parent if own else Path(gettempdir())) / name, self._run)

    def _run(self) -> Outcomes:
        options: dict[str, Any] = {name: self.config.getoption(f"evalgate_{name}") for name in RUN_OPTIONS}
        tests = [item for item in self.session.items if isinstance(item, SuiteTest)]
        ids = {test.case_id for test in tests if isinstance(test, CaseTest) and test.suite.path == self.path}
        if len(ids) < self._case_count:  # with none, the verdict alone was chosen, and that takes every case
            options["ids"] = sorted(ids)
        if out := options.pop("out"):
            options["out"] = Path(out, self._own_folder() if len({test.path for test in tests}) > 1 else "")
        try:
            with chdir(self.config.invocation_params.dir):  # an earlier test may have left it, and a target may
                report = api.run(self.path, fail_fast=self.config.getoption("maxfail") == 1, **options)
        except RunStopped as stop:
            report = stop.report
        except EvalGateError as error:
            return Outcomes.of_no_run(str(error))
        return outcomes_of(report)

    def _own_folder(self) -> Path:
        root = self.config.rootpath
        return self.path.relative_to(root if self.path.is_relative_to(root) else self.path.anchor).with_suffix("")


class SuiteTest(pytest.Item):
    """The verdict's. What could not be evaluated is raised in `setup`, which pytest counts as an error."""

    @property
    def suite(self) -> SuiteTests:
        assert isinstance(self.parent, SuiteTests)
        return self.parent

    def outcome(self) -> Outcome:
        return self.suite.outcomes().verdict

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            return
        self.user_properties.append((HEADLINE, f"{self.suite.nodeid or self.path}: {self.suite.outcomes().headline}"))
        if (outcome := self.outcome()).kind == "error":
            _fail(outcome)

    def runtest(self) -> None:
        outcome = self.outcome()
        if outcome.kind == "not run":
            pytest.skip(outcome.text)
        if outcome.kind == "excused":
            pytest.xfail(outcome.text)  # it returns under --runxfail
        if outcome.kind != "passed":
            _fail(outcome)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseTest(SuiteTest):
    def __init__(self, *, case: Case, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case_id = case.id
        self.extra_keyword_matches.update((*case.tags, case.category, case.priority))

    def outcome(self) -> Outcome:
        return self.suite.outcomes().of_case(self.case_id)


def _name_of(case_id: str) -> str:
    """Its id, unless pytest would take that for another test's."""
    return f"case[{case_id}]" if case_id == VERDICT or "::" in case_id or case_id.startswith("case[") else case_id


def _fail(outcome: Outcome) -> NoReturn:
    pytest.fail(outcome.text, pytrace=False)
