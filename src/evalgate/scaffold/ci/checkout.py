"""The repository that a job runs in."""

import os
from contextlib import suppress
from pathlib import Path

from evalgate.core.errors import EvalGateError, Invalid
from evalgate.files.environment import Environment
from evalgate.suite.file import FILE_NAMES
from evalgate.vcs import git
from evalgate.vcs.actions import Runner
from evalgate.vcs.base import base_of


class Checkout:
    def __init__(self, path: Path) -> None:
        """`path` is a suite file or its folder."""
        if not path.exists():
            raise EvalGateError(f"There is no file or folder {path}.")
        self.path = path.resolve()
        self.folder = self.path if self.path.is_dir() else self.path.parent
        try:
            self.top = git.top_of(self.folder)
            self.commit = git.commit_of("HEAD", self.top)
        except Invalid:
            raise EvalGateError(f"{self.folder} is in no git commit. Commit it, or use `evalgate run`.") from None
        self.runner = Runner(os.environ)  # and not .env, with which a change could send the token elsewhere
        self.environment = Environment(self.folder)
        self.masker = self.environment.masker
        self.suite_name = self.within(self.folder if self.path.name in FILE_NAMES else self.path) or "."

    def within(self, file: str | Path) -> str | None:
        """A path from the current folder, as one from the top."""
        path = Path(file).resolve()
        return path.relative_to(self.top).as_posix() if path.is_relative_to(self.top) else None

    def require_the_change(self) -> None:
        """This event checks out the base branch, which would be compared with itself, and ship."""
        values = self.runner.values
        if values.get("GITHUB_EVENT_NAME") == "pull_request_target" and values.get("GITHUB_SHA") == self.commit:
            raise EvalGateError(
                "On pull_request_target the checkout is the base branch, not the change. Use `on: pull_request`."
            )

    def starting_point(self) -> str:
        """A late run checks out an old merge, and what the base has gained since is no part of the change."""
        base = self.base(None)
        if self.runner.event.pull_request:
            with suppress(Invalid):
                fork = git.merge_base(base, self.top)
                return base if fork == git.commit_of(base, self.top) else fork
        return base

    def base(self, named: str | None) -> str:
        try:
            return base_of(self.top, self.runner, named)
        except Invalid as error:
            raise EvalGateError(f"Cannot find the base of the change: {error}") from None
