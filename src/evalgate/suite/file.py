"""Finding and reading the suite file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalgate.core.convert import convert
from evalgate.core.errors import EvalGateError, Invalid, Mistakes, SuiteError
from evalgate.files.environment import Environment
from evalgate.files.text import mistake_in, shown
from evalgate.files.yaml import line_of, read_yaml
from evalgate.suite.format import Settings

FILE_NAMES = ("evalgate.yaml", "evalgate.yml", "evalgate.json")
PARTS = ("targets", "cases", "checks")  # read entry by entry, each by its own rules


def find_suite(path: Path) -> Path:
    """The suite file that `path` is, or holds."""
    if path.is_dir():
        found = next((path / name for name in FILE_NAMES if (path / name).is_file()), None)
        if found is None:
            raise EvalGateError(f"There is no {FILE_NAMES[0]} in {path.resolve()}. Give the path of a suite.")
        return found.parent.resolve() / found.name
    if not path.exists():
        raise EvalGateError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise EvalGateError(f"{path} is not a suite. To run a file of cases, list it under cases in {FILE_NAMES[0]}.")
    return path.parent.resolve() / path.name


class SuiteFile:
    """The file's settings, its parts as they were written, and the mistakes found so far."""

    def __init__(self, path: Path, environment: Environment) -> None:
        self.path = path
        self.mistakes = Mistakes()
        self._document = read_yaml(path)
        if not isinstance(self._document, dict):
            raise mistake_in(path, 1, "a suite is a mapping with targets and cases.")
        self.settings = self._read_settings(environment)
        self.name = self.settings.name or (path.parent.name if path.name in FILE_NAMES else path.stem)
        if not self.name.isprintable():
            self.mistake("the name holds a control character.", "name")

    def _read_settings(self, environment: Environment) -> Settings:
        usable: dict[str, Any] = {}
        for key, value in self._document.items():
            if key not in PARTS and key != "$schema" and not key.startswith("x-"):  # x- keys hold anchors
                with self.noting():
                    if key.lower() in PARTS:
                        raise Invalid(f'write "{key}" in lower case.', key)
                    expanded = {key: _expand(environment, key, value)}
                    convert(expanded, Settings)
                    usable |= expanded
        return convert(usable, Settings)

    def entries(self, part: str) -> list[tuple[tuple[str | int, ...], Any]]:
        """The entries of a list, each with its path. One entry needs no list around it."""
        written = self._document.get(part)
        if isinstance(written, list):
            return [((part, index), entry) for index, entry in enumerate(written)]
        return [] if written is None else [((part,), written)]

    @property
    def targets(self) -> dict[str, Any]:
        written = self._document.get("targets")
        return written if isinstance(written, dict) else {}

    def line(self, *path: str | int) -> int:
        return line_of(self._document, path) or 1

    def mistake(self, message: str, *path: str | int) -> None:
        self.mistakes.add(shown(self.path), self.line(*path), message)

    @contextmanager
    def noting(self, *path: str | int) -> Iterator[None]:
        """Note the mistakes that reading the value at `path` raises, and go on."""
        try:
            yield
        except Invalid as error:
            for inner, message in error.problems:
                self.mistake(message, *path, *inner)
        except SuiteError as error:
            self.mistakes.include(error)


def _expand(environment: Environment, key: str, value: Any) -> Any:
    try:
        return environment.expand(value)
    except Invalid as error:
        raise error.under(key) from None
