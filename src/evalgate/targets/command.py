"""A program as the target."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from evalgate.calls.process import run_process
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response
from evalgate.files.code import sources_in
from evalgate.files.workspace import Workspace
from evalgate.targets.replies import Application

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".php", ".pl", ".go", ".java", ".jar", ".dll")


class Command(Application):
    """Runs a program for each request, with no shell: JSON on its input, text or JSON on its output."""

    run: str | list[str]
    env: dict[str, str] = {}

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        self._root, self._dotenv = workspace.root, workspace.environment.file_settings()
        # Without this, Python writes to a pipe in the locale's encoding.
        self._env = workspace.environment.values | {"PYTHONIOENCODING": "utf-8"} | self.env
        try:
            words = shlex.split(self.run, posix=os.name != "nt") if isinstance(self.run, str) else self.run
            name, *arguments = words
        except ValueError:
            raise Invalid("write the command as a list, such as [python, bot.py].") from None
        local = os.path.dirname(name)  # noqa: PTH120 - pathlib drops the "./" that makes it local
        program = shutil.which(self._root / name if local else name, path=self._env.get("PATH"))
        if program is None:
            raise Invalid(f'the program "{name}" was not found, or is not executable.')
        self._command = [str(program), *arguments]

    def identity(self) -> Iterator[Path | str]:
        """The program, the script that it is given, and the source files beside that script."""
        yield from (self._dotenv, Path(self._command[0]))
        if "-m" in self._command:
            yield from sources_in(self._root)
        for word in self._command:
            script = self._root / word
            if script.suffix in _SCRIPTS and script.is_file():
                yield from sources_in(script.parent, script.suffix)

    async def call(self, request: Request) -> Response:
        sent = json.dumps(msgspec.to_builtins(request)) + "\n"  # ASCII, so any locale reads it rightly
        printed = await run_process(self._command, sent.encode(), self._root, self._env)
        return self.read_text(printed.decode("utf-8-sig", "replace").rstrip("\r\n"))
