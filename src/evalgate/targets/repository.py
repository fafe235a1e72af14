"""A repository as the target."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response
from evalgate.core.secrets import find_secrets, names_a_secret
from evalgate.core.text import plural
from evalgate.files.checkout import Checkout
from evalgate.files.workspace import Workspace
from evalgate.targets.base import Target
from evalgate.vcs.git import clone, current_commit, tracked_files

_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


class Repository(Target):
    """A local folder, or a shallow clone of a URL, for the checks on files and builds."""

    source: str
    branch: str | None = None  # or a tag
    env: dict[str, str] = {}  # for builds, which get none of the environment's secrets

    instant: ClassVar[bool] = True

    def load(self, workspace: Workspace) -> None:
        values = workspace.environment.values
        self._cloned = bool(self.branch or _URL.match(self.source))
        root = self._clone(workspace) if self._cloned else (workspace.root / self.source).resolve()
        if not root.is_dir():
            raise Invalid(f"there is no folder {self.source}. Paths start from the folder of the suite file.")
        names = tracked_files(root) or _all_files(root)
        harmless = {name: value for name, value in values.items() if not (names_a_secret(name) or find_secrets(value))}
        self._checkout = workspace.checkout = Checkout(
            root, [name for name in names if os.path.lexists(root / name)], harmless | self.env
        )
        self._commit = current_commit(root)

    def _clone(self, workspace: Workspace) -> Path:
        root = Path(workspace.enter_context(TemporaryDirectory(prefix="evalgate-clone-")))
        clone(self.source, self.branch, root, workspace.root, workspace.environment.values, self.timeout)
        return root

    def variables(self) -> set[str]:
        return set()

    def identity(self) -> Iterable[Path | str]:
        if self._cloned:
            return [repr(self._commit)]
        return [*self._checkout.files, *(self._checkout.root / name for name in self._checkout.files)]

    async def call(self, request: Request) -> Response:
        commit = self._commit
        at = f" at commit {commit.sha[:12]}{', with changes' if commit.dirty else ''}" if commit else ""
        return Response.of(f"A repository of {plural(len(self._checkout.files), 'file')}{at}.")


def _all_files(root: Path) -> list[str]:
    names = []
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", ".evalgate", "__pycache__")]
        names += [Path(folder, name).relative_to(root).as_posix() for name in files]
    return sorted(names)
