"""A run's target and checks on a worker: from the snapshot and the worker's own suite, with no case file."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from evalgate.calls.errors import CallsStopped
from evalgate.cluster.ledger import Terms
from evalgate.core.case import Selection
from evalgate.core.codec import digest, encode
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.run import Run
from evalgate.core.version import VERSION
from evalgate.engine.baseline import Baselines
from evalgate.engine.elsewhere import Elsewhere
from evalgate.engine.opening import masking
from evalgate.files.code import UserCode
from evalgate.files.environment import Environment
from evalgate.files.workspace import Workspace
from evalgate.llm.bench import Bench
from evalgate.store.store import Store
from evalgate.suite.file import SuiteFile
from evalgate.suite.fingerprints import fingerprints
from evalgate.suite.judges import read_judges
from evalgate.suite.load import Suite
from evalgate.suite.target import LoadedTarget
from evalgate.targets.base import LIMIT_OPTIONS
from evalgate.targets.simulator import Simulator

T = TypeVar("T")

_OF_THE_TARGET = ("the target's settings", "the target's code or files")
_SET_ASIDE = re.compile(rb"\$\{EVALGATE_SECRET_\d+\}")


class Refusal(EvalGateError):
    """This worker's results would not be of the same thing as the run's."""


class Caseless(Suite):
    """A suite's target and checks."""

    def _load_cases(self, loaded: LoadedTarget | None) -> None:
        self.policy = self.file.settings.policy

    def _load_judges(self) -> None:
        """Which are needed depends on the cases, and the snapshot has them."""


class RunsCode(UserCode):
    """A case's own check is imported when it is first needed, by which time the files may have been edited."""

    def __init__(self, root: Path, terms: Terms) -> None:
        super().__init__(root)
        self._terms = terms
        self._vetted: set[str] = set()

    def function(self, reference: str) -> Callable[..., Any]:
        if (source := reference.rpartition(":")[0]) not in self._vetted:
            if difference := _difference(self._root, self._terms):
                raise CallsStopped(difference)
            self._vetted.add(source)
        return super().function(reference)


class Side(NamedTuple):
    """The candidate, or its live baseline."""

    run: Run  # with this worker's names for the secrets that are written out in the suite
    suite: Suite


def terms_of(sides: Iterable[tuple[Run, Suite]], concurrency: int) -> Terms:
    """On the command's side. The first is the candidate."""
    (run, suite), *_ = sides = list(sides)
    root = suite.workspace.root.resolve()
    of_target = set(suite.target.target.identity())  # its fingerprint covers these, wherever a worker has them
    ours = (path for path in suite.workspace.code.files() if path.is_relative_to(root) or path not in of_target)
    return Terms(
        concurrency,
        {each.id: _limits(its) for each, its in sides},
        {Path(os.path.relpath(path, root)).as_posix(): digest(path.read_bytes()) for path in ours},
        _settings(run, suite.workspace.environment),
    )


def _limits(suite: Suite) -> dict[str, Any]:
    target, options = suite.target.target, suite.target.spec.options
    if isinstance(target, Elsewhere):  # its own process times and retries its calls
        return {"rate_limit": suite.workspace.environment.expand(options.get("rate_limit"))}
    return {name: getattr(target, name) for name in LIMIT_OPTIONS}


def _settings(run: Run, environment: Environment) -> str:
    options = [[spec.options for spec in run.checks], run.judges]
    return digest(_unnumbered(environment.expand(options, with_secrets=False)))


def _unnumbered(value: object) -> bytes:
    return _SET_ASIDE.sub(b"?", encode(value))


def require_version(run: Run) -> None:
    if run.version != VERSION:
        raise Refusal(f"it has EvalGate {VERSION}, and the run was started with {run.version}.")


def _difference(root: Path, terms: Terms) -> str | None:
    for name, signature in terms.code.items():
        if not (file := root / name).is_file() or digest(file.read_bytes()) != signature:
            return f"its code differs from the run's: {name} is {'changed' if file.exists() else 'missing'}."
    return None


def rebuild(path: Path, store: Store, run: Run, terms: Terms, closing: ExitStack) -> list[Side]:
    """The candidate, and then any live baseline. Raises EvalGateError."""
    if difference := _difference(path.parent, terms):
        raise Refusal(difference)
    try:
        sides = [ours := _side(path, store, run, terms, closing)]
        if _settings(ours.run, ours.suite.workspace.environment) != terms.settings:
            raise Refusal("the variables that its checks or judges read differ from the run's.")
        if run.baseline and run.baseline.run:
            linked = store.run(run.baseline.run).run
            if run.baseline.commit:
                sides.append(_at_commit(store, ours, linked, terms, closing))
            else:
                sides.append(_side(path, store, linked, terms, closing))
    except Invalid as error:
        raise Refusal(str(error)) from None
    for each, suite in sides:
        for name, value in terms.limits[each.id].items():
            setattr(suite.target.target, name, value)
    return sides


def _side(path: Path, store: Store, run: Run, terms: Terms, closing: ExitStack) -> Side:
    workspace = Workspace(path.parent)
    workspace.code = RunsCode(path.parent, terms)
    closing.enter_context(workspace)
    with masking(workspace):
        file = SuiteFile(path, workspace.environment)
        suite = Caseless(file, workspace, _target_of(run, file, store.prompt(run)), Selection(), 1)
    here = fingerprints(suite)
    if differing := [what for what in _OF_THE_TARGET if here[what] != run.fingerprints.get(what)]:
        raise Refusal(f"{' and '.join(differing)} differ from the run's, for {suite.target.name}.")
    return Side(_with_our_secrets(run, suite), suite)


def _target_of(run: Run, file: SuiteFile, prompt: str | None) -> str | LoadedTarget:
    """Only the worker's own suite says what may be called. The web app adds ", prompt v3" to a target's name."""
    if run.target.kind == "simulator":
        return LoadedTarget(run.target_name, run.target, Simulator(), prompt, set())
    names = [name for name in file.targets if f"{run.target_name}, ".startswith(f"{name}, ")]
    if not names:
        raise Refusal(f'its suite has no target "{run.target_name}".')
    name = max(names, key=len)
    if prompt is not None:
        file.prompts[name] = prompt
    return name


def _at_commit(store: Store, ours: Side, linked: Run, terms: Terms, closing: ExitStack) -> Side:
    assert ours.run.baseline
    baselines = closing.enter_context(Baselines(store, ours.suite, terms.concurrency))
    baselines.reopen(ours.run.baseline)
    assert baselines.live
    if isinstance(target := baselines.live.target.target, Elsewhere):
        target.withheld = list(linked.withheld)
    return Side(_with_our_secrets(linked, baselines.live), baselines.live)


def _with_our_secrets(run: Run, suite: Suite) -> Run:
    """A secret's number depends on what else was loaded, so each is found by the setting that holds it."""
    checks = tuple(_ours(spec, suite.check_specs, f"the check {spec.kind}") for spec in run.checks)
    settings = read_judges(suite.file, suite.workspace) if run.judges else {}
    bench = Bench(settings, (), run.policy, suite.workspace.environment, 1)
    judges = {
        name: _ours(options, map(bench.options, [name]), f"the judge {name}") for name, options in run.judges.items()
    }
    return replace(run, checks=checks, judges=judges)


def _ours(stored: T, candidates: Iterable[T], what: str) -> T:
    if not _SET_ASIDE.search(encode(stored)):
        return stored
    alike = [each for each in candidates if _unnumbered(each) == _unnumbered(stored)]
    if stored not in alike and len(alike) != 1:
        raise Refusal(f"the run's suite has a secret written out in {what}, and its own has no setting like that one.")
    return stored if stored in alike else alike[0]
