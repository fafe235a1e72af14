"""Runs of other cases, answers or prompts, with the suite's own checks and judges."""

from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.engine.finish import finish
from evalgate.engine.opening import Options, suite_file
from evalgate.engine.session import Session
from evalgate.files.text import read_text
from evalgate.reports.report import Report
from evalgate.store.database import PROJECT_VARIABLE
from evalgate.targets import TARGETS
from evalgate.vcs import git
from evalgate.watch.desk import Desk

Written = dict[str, Any]  # a case


class Trials:
    """Its methods raise EvalGateError."""

    def __init__(self, desk: Desk, target: str | None = None) -> None:
        self._desk = desk
        name = target or next(iter(desk.file.targets), "")
        if name not in desk.file.targets:
            raise EvalGateError(f'The suite has no target "{name}".')
        if desk.file.part("production") is None:
            raise EvalGateError("A suite runs its rules only if it has the key production. Add production: {} to it.")
        with desk.explaining("targets"):
            self.spec = TARGETS.read(desk.file.targets[name])
            if not (prompt := self.spec.options.get("prompt")):
                raise Invalid(f"the target {name} has no prompt file to fix.")
            self.prompt_file = desk.workspace.file(desk.workspace.environment.expand(prompt))
        self.prompt = read_text(self.prompt_file)

    def require_committed_cases(self) -> None:
        """A branch has the committed ones, so a gate on others would say nothing of it."""
        workspace, file = self._desk.workspace, self._desk.file
        named = (entry.get("file") if isinstance(entry, dict) else entry for _, entry in file.entries("cases"))
        with self._desk.explaining("cases"):
            paths = [path for name in named if name for path in workspace.files(workspace.environment.expand(name))]
        edited = git.edited_files(workspace.root)
        if changed := next((path for path in (file.path, *paths) if path.resolve() in edited), None):
            raise EvalGateError(f"{changed.name} has changes that the branch would lack. Commit them first.")

    def on_answers(self, case: Written, answers: list[str]) -> Report:
        """Each answer is a sample, and only the case's own checks apply."""
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "answers.jsonl")
            file.write_bytes(b"\n".join(encode({"id": case["id"], "output": answer}) for answer in answers))
            return self._run(Options(), targets={"answers": {"recorded": str(file)}}, cases=[case], checks=[])

    def on_prompt(self, prompt: str, cases: list[Written], samples: int, *, alone: bool = False) -> Report:
        """`alone` leaves out the suite-wide checks."""
        with TemporaryDirectory() as scratch:
            targets, checks = {"tried": self._target(prompt, scratch)}, [] if alone else self._required_checks()
            return self._run(Options(samples=samples), targets=targets, cases=cases, checks=checks)

    def against_current(self, prompt: str, rule: Written) -> Report:
        """The whole suite and the rule, with the current prompt as the baseline."""
        with TemporaryDirectory() as one, TemporaryDirectory() as other:
            targets = {"fixed": self._target(prompt, one), "current": self._target(self.prompt, other)}
            cases = [*(entry for _, entry in self._desk.file.entries("cases")), rule]
            return self._run(
                Options(baseline="current"), targets=targets, cases=cases, production=self._desk.file.part("production")
            )

    def _required_checks(self) -> list[Any]:
        """A suite is refused if no case has what an `if_present` check reads, and a rule has no variables."""
        return [
            written
            for (_, written), (spec, check) in zip(self._desk.file.entries("checks"), self._desk.checks, strict=True)
            if not (check.variables and spec.options.get("if_present"))
        ]

    def _target(self, prompt: str, scratch: str) -> dict[str, Any]:
        (file := Path(scratch, "prompt.txt")).write_bytes(prompt.encode())
        options, main = dict(self.spec.options), TARGETS.main_field(self.spec.kind)
        return {self.spec.kind: options.pop(main or "", None), **options, "prompt": str(file)}

    def _run(self, options: Options, **parts: Any) -> Report:
        desk = self._desk
        options = replace(options, max_cost=max(0.0, desk.budget.limit - desk.budget.spent) if desk.budget else None)
        with suite_file(desk.file.path if desk.file.path.exists() else desk.workspace.root, None) as (file, workspace):
            workspace.environment.values[PROJECT_VARIABLE] = desk.store.project
            policy = replace(file.settings.policy, mode="no_regression")
            file.repurpose("fix", policy if options.baseline else replace(policy, required_reviewers=()), **parts)
            with Session(nullcontext((file, workspace)), options) as session:
                try:
                    return finish(session, None)
                finally:
                    if desk.budget:
                        desk.budget.spent += session.spent()
