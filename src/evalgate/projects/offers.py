"""The operator's suites, whose targets, judges and logs a project may use."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from evalgate.core.errors import EvalGateError, unknown
from evalgate.core.refusals import NotFound
from evalgate.core.template import Template
from evalgate.files.environment import Environment
from evalgate.store.database import DEFAULT_PROJECT, EVERY_PROJECT
from evalgate.suite.file import SuiteFile, find_suite
from evalgate.targets import TARGETS

SIMULATOR = "simulator"


class Grant(Struct, frozen=True, forbid_unknown_fields=True):
    """A suite file, and who may use it. Its cases and checks are not shared."""

    path: str
    projects: tuple[str, ...]  # ids, or "*"
    targets: tuple[str, ...] | None = None  # by default, all
    production: bool = False  # whether they may scan its logs, fix its prompt and chat with its agent
    push: bool = False  # whether a fix becomes a pull request
    max_cost: Annotated[float, Meta(ge=0)] | None = None  # US dollars, for each run or investigation


class Offered(NamedTuple):
    grant: Grant
    path: Path
    file: SuiteFile


class Choice(NamedTuple):
    """A target, as a project is offered it."""

    key: str
    name: str
    kind: str
    takes_prompt: bool
    suite: Offered | None  # the simulator has one only for its judges


class Offers:
    def __init__(self, grants: Sequence[Grant], folder: Path) -> None:
        """Raises EvalGateError if a suite cannot be read."""
        self._suites = [_read(grant, folder) for grant in grants]
        for one, other in combinations(self._suites, 2):
            projects = {*one.grant.projects}, {*other.grant.projects}
            share_a_project = set.intersection(*projects) or EVERY_PROJECT in set.union(*projects)
            if one.file.name == other.file.name and one.path != other.path and share_a_project:
                both = f'{one.grant.path} and {other.grant.path} are both called "{one.file.name}"'
                raise EvalGateError(f"{both}, so a project could not tell their targets apart. Give one a name.")

    def suites(self, project: str) -> list[Offered]:
        return [suite for suite in self._suites if {project, EVERY_PROJECT} & {*suite.grant.projects}]

    def names(self, project: str) -> bool:
        """Whether the operator has singled the project out."""
        return project == DEFAULT_PROJECT or any(project in suite.grant.projects for suite in self._suites)

    def targets(self, project: str) -> list[Choice]:
        suites = self.suites(project)
        judged = next((suite for suite in suites if suite.file.part("judge")), suites[0] if suites else None)
        choices = [Choice(SIMULATOR, SIMULATOR, SIMULATOR, True, judged)]
        for suite in suites:
            for name in suite.file.targets if suite.grant.targets is None else suite.grant.targets:
                spec = TARGETS.read(suite.file.targets[name])
                key = f"{suite.file.name}/{name}"
                choices.append(Choice(key, name, spec.kind, _takes_prompt(spec.kind, spec.options), suite))
        return choices

    def target(self, project: str, key: str) -> Choice:
        if choice := next((choice for choice in self.targets(project) if choice.key == key), None):
            return choice
        raise NotFound("This project has no such target.")

    def with_logs(self, project: str) -> list[Offered]:
        return [suite for suite in self.suites(project) if suite.grant.production]

    def logs(self, project: str, name: str) -> Offered:
        """By default, the first."""
        if suite := next((s for s in self.with_logs(project) if name in ("", s.file.name)), None):
            return suite
        raise NotFound("This project has no such source of logs. The operator can give it one.")


def _read(grant: Grant, folder: Path) -> Offered:
    path = find_suite(folder / grant.path)
    file = SuiteFile(path, Environment(path.parent))
    for name, written in file.targets.items():
        with file.noting("targets", name):
            spec = TARGETS.read(written)
            _takes_prompt(spec.kind, spec.options)
    file.mistakes.raise_any()
    if absent := [name for name in grant.targets or () if name not in file.targets]:
        raise EvalGateError(f"{grant.path}: {unknown('target', absent[0], file.targets)}")
    if grant.production and grant.targets == ():
        raise EvalGateError(f"{grant.path}: production needs a target, since a fix is tried on the first one.")
    return Offered(grant, path, file)


def _takes_prompt(kind: str, options: dict[str, Any]) -> bool:
    """So that no verdict is credited to a prompt that was never sent."""
    return "prompt" in Template(options).names if kind == "http" else kind not in ("recorded", "repository")
