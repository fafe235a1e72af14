"""All that the steps of an investigation share: the suite, the store, the logs, the judge and the findings."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evalgate.calls.budget import Budget
from evalgate.calls.errors import CallError
from evalgate.checks.checklist import SuiteCheck
from evalgate.core.case import Spec
from evalgate.core.codec import digest, encode
from evalgate.core.convert import convert
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.judging import DEFAULT_JUDGE, Judgement
from evalgate.core.personal import without_personal_data
from evalgate.engine.loop import run_to_end
from evalgate.engine.opening import suite_file
from evalgate.engine.replies import ReplyCache
from evalgate.files.workspace import Workspace
from evalgate.llm.bench import Bench
from evalgate.llm.judge import Asker
from evalgate.llm.questions import Question, prompt_version
from evalgate.store.database import PROJECT_VARIABLE
from evalgate.store.store import Store, store_at
from evalgate.suite.cases import read_check
from evalgate.suite.file import SuiteFile
from evalgate.suite.format import Production
from evalgate.suite.judges import read_judges
from evalgate.watch.evidence import Evidence
from evalgate.watch.findings import Finding
from evalgate.watch.journal import Journal, Step
from evalgate.watch.logs import open_logs
from evalgate.watch.logs.rows import Logs

T = TypeVar("T")


class Desk:
    """What it makes on first use raises EvalGateError."""

    def __init__(self, file: SuiteFile, workspace: Workspace, store: Store, max_cost: float | None) -> None:
        self.file, self.workspace, self.store = file, workspace, store
        environment = workspace.environment
        self.production, self.checks = Production(), list[tuple[Spec, SuiteCheck]]()
        with file.noting("production"):
            written = environment.set_secrets_aside(file.part("production") or {})
            self.production = convert(environment.expand(written), Production)
        for place, entry in file.entries("checks"):
            with file.noting(*place):
                spec = read_check(entry, workspace)
                self.checks.append((spec, SuiteCheck(spec, workspace)))
        self.judges = read_judges(file, workspace)
        file.mistakes.raise_any()
        self.budget = None if max_cost is None else Budget(max_cost, 0)
        self.replies = ReplyCache(store, environment.masker)
        self.bench = self._new_bench()
        self.notes: list[Judgement] = []
        saved = store.records(self.kind("finding"))
        self.findings = {name: msgspec.json.decode(body, type=Finding) for name, body in sorted(saved.items())}
        self.journal: Journal

    def _new_bench(self) -> Bench:
        settings = self.file.settings
        return Bench(
            self.judges,
            (),
            settings.policy,
            self.workspace.environment,
            settings.concurrency,
            self.replies,
            self.budget,
        )

    def kind(self, name: str) -> str:
        return f"{name} of {self.file.name}"

    def finding_id(self, cause: str) -> str:
        """The same in any store, and another for each suite, since it names a branch."""
        return digest(encode([self.file.name, cause]))[:10]

    def save(self, finding: Finding) -> None:
        self.findings[finding.id] = finding
        self.store.put_records([(self.kind("finding"), finding.id, finding)])

    def scrub(self, text: str) -> str:
        return without_personal_data(self.workspace.environment.masker.mask(text))

    @cached_property
    def logs(self) -> Logs:
        with self.explaining("production"):
            return open_logs(self.production, self.workspace)

    @cached_property
    def evidence(self) -> Evidence:
        with self.explaining("production"):
            return Evidence(self.production, self.workspace)

    @property
    def has_judge(self) -> bool:
        return DEFAULT_JUDGE in self.judges

    def require_judge(self) -> None:
        with self.explaining(DEFAULT_JUDGE):
            self.bench.judge(DEFAULT_JUDGE)

    @contextmanager
    def explaining(self, key: str) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            self.file.mistake(str(error), key)
            self.file.mistakes.raise_any()

    async def ask(self, purpose: str, question: Question[T], draw: int = 0) -> T:
        """Raises CallError."""
        asker = Asker(purpose, prompt_version(question.task), draw, self.notes)
        return await self.bench.judge(DEFAULT_JUDGE).ask(question, asker)

    def wait_for(self, work: Callable[[], Awaitable[T]]) -> T:
        """On an event loop of its own, since the steps in between run suites. Connections do not outlive it."""
        outcome: list[Any] = []

        async def to_end() -> None:
            try:
                outcome.append(await work())
            finally:
                self.replies.write()
                await self.bench.close()
                if evidence := self.__dict__.get("evidence"):
                    await evidence.close()

        try:
            run_to_end(to_end())
        finally:
            self.budget = self.budget and Budget(self.budget.limit, self.budget.spent)
            self.bench = self._new_bench()
        return outcome[0]  # type: ignore[no-any-return]


@contextmanager
def open_desk(
    path: Path,
    subject: str,
    max_cost: float | None = None,
    on_step: Callable[[Step], None] | None = None,
    project: str | None = None,
) -> Iterator[Desk]:
    """`project` is the store's, if not the one that the environment names."""
    with suite_file(path, None) as (file, workspace):
        values = workspace.environment.values
        values |= {PROJECT_VARIABLE: project} if project else {}
        if not (file.targets or file.part("production") or values.get("CLICKHOUSE_URL")):
            raise EvalGateError(f"There is no suite with production logs in {workspace.root}.")
        with store_at(workspace.root, values, create=True) as store:
            desk = Desk(file, workspace, store, max_cost)
            desk.journal = Journal(store, subject, desk.scrub, on_step)
            try:
                yield desk
            except (CallError, EvalGateError) as error:
                raise EvalGateError(workspace.environment.masker.mask(str(error))) from None
            finally:
                desk.journal.export(values)
