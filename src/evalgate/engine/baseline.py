"""From what --baseline names to a baseline, with the suite that runs it if it is live."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from evalgate.core.baseline import GIT, Baseline, Changes, Draws
from evalgate.core.codec import as_text
from evalgate.core.errors import EvalGateError, Invalid, either
from evalgate.core.run import Run
from evalgate.engine.elsewhere import Elsewhere, Opening
from evalgate.engine.old_copy import OldCopy
from evalgate.engine.plan import start_run
from evalgate.engine.stored_baseline import LAST_SHIP, Old, from_results, from_run, last_ship
from evalgate.files.workspace import Workspace
from evalgate.gate.versions import changes_since
from evalgate.store.store import NoSuchRun, Store, store_at
from evalgate.suite.file import SuiteFile
from evalgate.suite.load import Suite
from evalgate.suite.target import LoadedTarget, load_target
from evalgate.vcs import git


class Baselines(ExitStack):
    """Finds a candidate's baseline. Its methods raise EvalGateError. Close it when the run is done."""

    def __init__(self, store: Store, suite: Suite, concurrency: int) -> None:
        super().__init__()
        self._store, self._suite, self._concurrency = store, suite, concurrency
        self.live: Suite | None = None  # today's cases, with the old target
        self.linked: Run | None = None

    def start(self, name: str, order: Sequence[int] | None) -> Baseline:
        suite, commit = self._suite, None
        if name.startswith(GIT):
            commit = _commit_of(suite, name)
            old = self._at_commit(name, commit)
        elif name in suite.file.targets:
            self._other_target(name)
            assert self.live
            old = Old(f"the target {name}", [], None, self.live.target.prompt)
        else:
            old = _stored(self._store, suite, name)
        is_simulated = old.simulated or (self.live and self.live.target.target.is_simulated())
        if is_simulated and not suite.policy.allow_simulated:
            raise EvalGateError(f"The baseline {name} is simulated, and the policy does not set allow_simulated.")
        changes = self._changes_since(old)
        if self.live:
            called = f"{suite.file.name[:180]} (baseline)"
            self.linked = start_run(self._store, self.live, order, suite=called, is_baseline=True, commit=None)
        return Baseline(
            name=name,
            label=old.label,
            draws=self._draws(),
            changes=changes,
            run=self.linked.id if self.linked else None,
            commit=commit,
            saved=None if self.live else self._store.add_prompt(as_text(old.cases)),
            prompt=None if old.prompt is None else self._store.add_prompt(old.prompt),
        )

    def reopen(self, baseline: Baseline) -> None:
        if baseline.run is None:
            return
        self.linked = self._store.run(baseline.run).run
        if baseline.commit:
            self._at_commit(baseline.name, baseline.commit)
        else:
            self._other_target(baseline.name)

    def _changes_since(self, old: Old) -> Changes:
        if old.changes or not old.cases:
            return old.changes or Changes()
        suite = self._suite
        changes = changes_since(old.cases, old.policy, suite.inventory(), suite.policy, suite.archived_ids)
        return replace(changes, removed=(), vanished=()) if suite.filter else changes

    def _draws(self) -> Draws:
        if self._suite.target.target.replays:
            return "neither"
        return "both" if self.live and not self.live.target.target.replays else "candidate"

    def _today(self, target: str | LoadedTarget) -> Suite:
        """In a workspace of its own, since a target may set what its checks read."""
        suite = self._suite
        workspace = self.enter_context(Workspace(suite.workspace.root))
        return type(suite)(suite.file, workspace, target, suite.filter, suite.samples)

    def _other_target(self, name: str) -> None:
        ours = self._suite.target
        if name == ours.name:
            raise EvalGateError(f'The baseline "{name}" is the candidate itself. Choose the candidate with --target.')
        self.live = self._today(name)
        theirs = self.live.target
        mine, its = (
            s.workspace.environment.expand({**s.target.spec.options, "prompt": None}) for s in (self._suite, self.live)
        )
        if (
            ours.spec.kind == theirs.spec.kind == "http"
            and (mine, ours.prompt) == (its, theirs.prompt)
            and "start" not in mine
        ):
            raise EvalGateError(
                f'The baseline "{name}" is the candidate itself: both send the same request to one endpoint.'
            )

    def _at_commit(self, name: str, commit: str) -> Old:
        suite, scratch = self._suite, Path(self.enter_context(TemporaryDirectory(prefix="evalgate-baseline-")))
        copy = OldCopy(commit, suite.file.path, scratch.resolve())
        path, elsewhere = copy.suite, Elsewhere()
        opening = Opening(str(path), suite.target.name, str(copy.top), str(copy.repository), self._concurrency)
        self.callback(elsewhere.stop)
        try:
            opened = elsewhere.start(opening, copy.folder, copy.variables(suite.workspace.environment.inherited))
        except EvalGateError as error:
            raise EvalGateError(
                f"Cannot use the baseline at commit {commit[:12]}. {error}".replace(f"{copy.top}{os.sep}", "")
            ) from None
        if opened.is_local:
            old = self.enter_context(Workspace(path.parent))
            loaded = load_target(SuiteFile(path, old.environment), old, opened.name)
            assert loaded
            self.live = self._today(loaded)
            self.live.workspace.checkout = old.checkout
        else:
            # A case that lacks a variable of the old prompt errs in the child, and is then unpaired.
            self.live = self._today(LoadedTarget(opened.name, opened.spec, elsewhere, None, opened.variables))
            self.live.target = replace(self.live.target, prompt=opened.prompt)
            elsewhere.withheld = sorted(self.live.withheld)
        self.live.workspace.environment.masker.learn(opened.secrets)
        former = "" if opened.name == suite.target.name else f", target {opened.name}"
        changes = None
        if copy.is_new and not copy.moved_from:
            changes = Changes(rules=("the suite file is new",))
        elif unread := copy.moved_from or opened.unread:
            changes = Changes(unread=unread)
        return Old(f"{name} ({commit[:12]}{former})", opened.cases, opened.policy, opened.prompt, changes=changes)


def require_baseline(suite: Suite, name: str) -> None:
    """That there is one of this name, with nothing started or stored. Raises EvalGateError."""
    if name.startswith(GIT):
        _commit_of(suite, name)
    elif name not in suite.file.targets:
        with ExitStack() as closing:
            store, workspace = None, suite.workspace
            with suppress(EvalGateError):  # a results.jsonl needs none
                store = closing.enter_context(store_at(workspace.root, workspace.environment.values, create=False))
            _stored(store, suite, name)


def _commit_of(suite: Suite, name: str) -> str:
    try:
        return git.commit_of(name.removeprefix(GIT), git.top_of(suite.workspace.root))
    except Invalid as error:
        raise EvalGateError(f"Cannot use the baseline {name}: {error}") from None


def _stored(store: Store | None, suite: Suite, name: str) -> Old:
    if store and name == LAST_SHIP:
        return from_run(store, last_ship(store, suite.file.name, suite.target.name))
    if (path := Path(name)).is_dir():
        path /= "results.jsonl"
    if path.is_file():
        versions = zip(suite.selected(), suite.inventory(), strict=True)
        unversioned = {key: each.version for case, each in versions for key in ((case.id, case.input), (case.id, ""))}
        return from_results(path, unversioned, suite.workspace.environment.masker)
    if store:
        with suppress(NoSuchRun):
            return from_run(store, store.run(name, suite.file.name).run)
    kinds = either([f"a target ({', '.join(suite.file.targets)})", "git:REF", "a run", LAST_SHIP, "a results.jsonl"])
    raise EvalGateError(f'There is no baseline "{name}". Give {kinds}.')
