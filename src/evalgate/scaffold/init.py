"""Writing the planned files, without losing an edit, and showing how they have drifted."""

import os
import shlex
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from evalgate.core.codec import digest
from evalgate.core.errors import EvalGateError
from evalgate.scaffold.choices import RECORD, Record, read_record, write_record
from evalgate.scaffold.layouts import layout_of
from evalgate.scaffold.plan import SUITE, planned_files

State = Literal["missing", "current", "outdated", "edited"]

_DONE: dict[State, str] = {"missing": "wrote", "current": "unchanged", "outdated": "updated", "edited": "kept yours"}
_IGNORED = ".env\n.venv/\n__pycache__/\n"


class Start:
    def __init__(self, folder: Path, options: dict[str, Any]) -> None:
        """`options` go over those of the last time."""
        if folder.exists() and not folder.is_dir():
            raise EvalGateError(f"{folder} is a file. Give a folder.")
        self._shown, self._folder = folder, folder.resolve()
        self._record = read_record(self._folder)
        choices = self._record.choices.with_options(options)
        if choices.layout is None:
            choices = replace(choices, layout=layout_of(self._folder))
            if (self._folder / choices.prompt).exists():  # the starter's cases are about the starter's prompt
                choices = replace(choices, prompt="prompts/starter-prompt.txt")
        if not (self._folder / choices.prompt).resolve().is_relative_to(self._folder):
            raise EvalGateError(f"The prompt that {RECORD} names is outside {self._folder}. Correct it.")
        choices.validate()
        self._choices, self._files = choices, planned_files(self._folder, choices)
        self._states = {path: self._state(path) for path in self._files}
        left = self._record.files.keys() - set(map(self._name, self._files))
        self._unused = [f"{'unused':<10} {name}" for name in sorted(left) if (self._folder / name).exists()]
        self.has_drifted = bool(self._unused) or any(state != "current" for state in self._states.values())

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder)).as_posix()

    def _state(self, path: Path) -> State:
        if not os.path.lexists(path):
            return "missing"
        found = _content(path)
        if found == self._files[path]:
            return "current"
        is_ours = not path.is_symlink() and self._record.files.get(self._name(path)) == digest(found)
        return "outdated" if is_ours else "edited"

    def differences(self) -> Iterator[str]:
        for path, state in self._states.items():
            name = self._name(path)
            yield f"{state:<10} {name}"
            if state in ("edited", "outdated") and path.suffix != ".whl":
                old, new = (text.decode(errors="replace").splitlines() for text in (_content(path), self._files[path]))
                yield from unified_diff(old, new, name, f"{name}, as init writes it", lineterm="")
        yield from self._unused
        yield (
            "`evalgate init` writes what is missing or outdated, and keeps edits." if self.has_drifted else "No drift."
        )

    def write(self) -> list[str]:
        digests = dict(self._record.files)
        digests |= {self._name(p): digest(self._files[p]) for p, state in self._states.items() if state != "edited"}
        lines = [f"{_DONE[state]:<10} {self._name(path)}" for path, state in self._states.items()]
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._files.keys() <= {self._folder / SUITE}:  # another tool's layout gets the suite file alone
                # First, or after a failure the half-written starter would be taken for the user's own suite.
                write_record(self._folder, Record(self._choices, self._record.files))
            for path, state in self._states.items():
                if state in ("missing", "outdated"):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(self._files[path])
            if (self._folder / RECORD).exists():
                write_record(self._folder, Record(self._choices, digests))
            if self._choices.layout == "starter" and not os.path.lexists(ignore := self._folder / ".gitignore"):
                ignore.write_text(_IGNORED)
                lines.append(f"{_DONE['missing']:<10} {ignore.name}")
        except OSError as error:
            raise EvalGateError(f"Cannot write {error.filename}: {error.strerror}.") from None
        return [*lines, *self._unused, "", *self._advice()]

    def _advice(self) -> Iterator[str]:
        if self._unused:
            yield "Delete the unused files, unless you still need them."
        if "edited" in self._states.values():
            yield "To see what init would have put in the files that it kept, add --check to this command."
        new = [path for path, state in self._states.items() if state == "missing"]
        if any(path.suffix == ".whl" for path in new):
            yield "CI installs this copy of EvalGate from the wheel, so commit it too, or name a source with --install."
        if any(path.parent.name == "workflows" for path in new):
            yield "To stop a merge, make the workflow's gate a required check. Its first lines say how."
        if self._choices.layout == "aievalgate":
            yield f"These are AiEvalGate's files. The comments in {SUITE} say what they need."
        yield "Next: evalgate run" + ("" if self._shown == Path() else f" {shlex.quote(str(self._shown))}")


def _content(path: Path) -> bytes:
    """Git's line endings on Windows are no edit."""
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise EvalGateError(f"Cannot read {path}: {error.strerror}.") from None
    return content if path.suffix == ".whl" else content.replace(b"\r\n", b"\n")
