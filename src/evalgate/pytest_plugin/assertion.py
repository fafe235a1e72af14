"""Asserting checks on one response. It needs no pytest, and stores nothing."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from evalgate.calls.errors import CallError, CallsStopped
from evalgate.checks.checklist import Checklist
from evalgate.core.case import Case, Selection, Spec
from evalgate.core.convert import plain
from evalgate.core.errors import EvalGateError, Invalid, SuiteError, unknown
from evalgate.core.response import Request, Response
from evalgate.core.result import CaseResults, Result
from evalgate.core.run import Run
from evalgate.core.version import VERSION
from evalgate.engine.loop import run_to_end
from evalgate.engine.opening import suite_file
from evalgate.engine.redact import redact, redact_reason
from evalgate.engine.sampler import Job, Sampler
from evalgate.pytest_plugin.outcomes import explain
from evalgate.suite.format import WrittenCase
from evalgate.suite.load import Suite
from evalgate.suite.target import LoadedTarget
from evalgate.targets.base import Target
from evalgate.targets.recordings import read_row
from evalgate.targets.replies import as_data
from evalgate.targets.requests import Requests

_NAME = "response"
_FIELDS = [name for name in WrittenCase.__struct_fields__ if name not in ("checks", "known_failure", "archived")]


class _Given(Target):
    response: Response

    instant: ClassVar[bool] = True
    replays: ClassVar[bool] = True

    async def call(self, request: Request) -> Response:
        return self.response


def assert_passes(
    response: str | Mapping[str, Any] | Response, /, *checks: Mapping[str, Any], suite: str | Path = ".", **case: Any
) -> Result:
    """Raise AssertionError unless `response` passes a case with these checks and fields, written as in a suite.

    EvalGateError is raised if that cannot be told. `suite` lends its judges, thresholds and folder, if there is one.
    """
    __tracebackhide__ = True
    if stray := next((name for name in case if name not in _FIELDS), None):
        raise TypeError(f"{unknown('case field', stray, _FIELDS)} Give a check as an argument, such as {{'regex': …}}.")
    target = LoadedTarget(_NAME, Spec(_NAME, {}), _Given(_read(response)), None, set())
    written = plain({"id": _NAME, **case, "checks": checks})
    try:
        with suite_file(Path(suite), None) as (file, workspace):
            file.adopt(_NAME, replace(file.settings.policy, required_reviewers=()), cases=[written])
            loaded = Suite(file, workspace, target, Selection(), 1)
            [chosen] = loaded.selected()
            [result] = redact([_sample(loaded, chosen)], workspace.environment.masker)
    except SuiteError as error:  # the case is on no line of a file
        raise EvalGateError("\n".join(mistake.message for mistake in error.mistakes)) from None
    if result.status == "passed":
        return result
    run = Run(
        id="",
        created_at=datetime.now(UTC),
        suite=_NAME,
        target_name=_NAME,
        target=target.spec,
        policy=loaded.policy,
        cases=1,
        results=1,
        version=VERSION,
    )
    raise (AssertionError if result.status == "failed" else EvalGateError)(explain(run, CaseResults(chosen, (result,))))


def _read(response: object) -> Response:
    """As a recorded row is read."""
    try:
        fields = {"output": response} if isinstance(response, str) else plain(as_data(response))
        if not isinstance(fields, dict) or not fields.keys() & {"output", "messages", "turns"}:
            raise Invalid(f"it is a {type(response).__name__}. Give a text, a Response, or a dict with an output.")
        if isinstance(recording := read_row(fields), str):
            raise Invalid(recording)
    except (Invalid, CallError) as error:
        raise EvalGateError(f"The response cannot be checked: {error}") from None
    return recording


def _sample(suite: Suite, case: Case) -> Result:
    results, workspace, bench = [], suite.workspace, suite.judges.bench if suite.judges else None

    async def check() -> None:
        target, requests = suite.target.target, Requests(None, ())
        sampler = Sampler(target, requests, suite.policy, workspace, 1, lambda *_: None, lambda: None, bench, None)
        steps = Checklist((), workspace).steps_for(case)
        try:
            results.append(await sampler.sample(Job(0, case, 0, steps, None, "measure", 1)))
        finally:
            if bench:
                await bench.close()

    try:
        run_to_end(check())
    except CallsStopped as error:
        raise EvalGateError(redact_reason(str(error), workspace.environment.masker)) from None
    return results[0]
