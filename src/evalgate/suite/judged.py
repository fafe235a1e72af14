"""Seating the judges that a suite's checks need, so that one that is not configured is found before any call."""

from collections import Counter
from typing import Any

from evalgate.checks.base import Check
from evalgate.checks.judged.base import Judged
from evalgate.checks.judged.panel import Panel
from evalgate.core.codec import digest, encode
from evalgate.core.errors import Invalid
from evalgate.core.judging import DEFAULT_JUDGE, EMBEDDINGS
from evalgate.core.policy import Policy
from evalgate.files.workspace import Workspace
from evalgate.llm.bench import Bench
from evalgate.suite.file import SuiteFile
from evalgate.suite.judges import read_judges, read_personas


class Judges:
    def __init__(self, file: SuiteFile, workspace: Workspace, checks: list[tuple[str, Check]], policy: Policy) -> None:
        """`checks` are the judged ones, with their kinds. Mistakes are noted in the file's."""
        has_panel = any(isinstance(check, Panel) for _, check in checks)
        self.settings = read_judges(file, workspace)
        self.personas = tuple(read_personas(file, workspace) if has_panel or file.part("reviewers") else ())
        self.bench = Bench(self.settings, self.personas, policy, workspace.environment, 1)
        for kind, check in checks if not file.mistakes else ():
            assert isinstance(check, Judged)
            name = DEFAULT_JUDGE
            try:
                for name in check.judges(self.bench):
                    model = self.bench.judge(name).settings.model
                    if kind == "similar" and model.startswith("anthropic:"):
                        raise Invalid("Anthropic has no embedding model.")
            except Invalid as error:
                place = (name,) if name in (DEFAULT_JUDGE, EMBEDDINGS) else ("judges", name)
                file.mistake(f"{kind}: {error}", *place)

    def stored(self) -> dict[str, dict[str, Any]]:
        """The settings of those that are needed."""
        return {name: self.bench.options(name) for name in self.bench.seated}

    def calls_of(self, check: Check) -> Counter[str]:
        """By judge."""
        names = check.judges(self.bench) if isinstance(check, Judged) else []
        return Counter(name for name in names for _ in range(self.bench.judge(name).settings.repeats))

    def identity_of(self, check: Check) -> str:
        """What a calibration holds for."""
        assert isinstance(check, Judged)
        judges = [self.bench.judge(name).identity for name in check.judges(self.bench)]
        policy = self.bench.policy
        rules = [policy.min_reviewer_score, policy.block_severities, policy.require_all_reviewer_passes]
        return digest(
            encode([judges, check.wording(self.bench), rules if isinstance(check, Panel) else policy.min_metrics])
        )

    def identity(self) -> list[object]:
        return [sorted((name, j.identity, j.client.address) for name, j in self.bench.seated.items()), self.personas]
