"""Finding and reading the suite file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalgate.core.case import Selection
from evalgate.core.convert import convert
from evalgate.core.errors import EvalGateError, Invalid, Mistakes, SuiteError
from evalgate.core.policy import Policy
from evalgate.files.environment import Environment
from evalgate.files.text import mistake_in, shown
from evalgate.files.yaml import line_of, read_yaml
from evalgate.suite import autoval
from evalgate.suite.aievalgate.alone import stand_in_suite
from evalgate.suite.aievalgate.detect import pack_kind
from evalgate.suite.format import Packs, Settings

SUFFIXES = (".yaml", ".yml", ".json")
FILE_NAMES = ("evalgate.yaml", "evalgate.yml", "evalgate.json")
# These are read entry by entry, each by its own rules.
PARTS = ("targets", "cases", "checks", "judge", "judges", "embeddings", "reviewers", "production")


def find_suite(path: Path, *, optional: bool = False) -> Path:
    """The suite file or pack that `path` is, or holds. An `optional` one need not exist."""
    if path.is_dir():
        found = next((path / name for name in FILE_NAMES if (path / name).is_file()), None)
        if found is None and not optional and not autoval.is_layout(path):
            raise EvalGateError(f"There is no {FILE_NAMES[0]} in {path.resolve()}. Give the path of a suite.")
        return path.resolve() / (found.name if found else FILE_NAMES[0])
    if not path.exists():
        raise EvalGateError(f"There is no file or folder {path}.")
    if path.suffix.lower() not in SUFFIXES and not pack_kind(path):
        raise EvalGateError(
            f"{path} is not a suite, or a pack of AiEvalGate's with a record in it. "
            f"To run a file of cases, list it under cases in {FILE_NAMES[0]}."
        )
    return path.parent.resolve() / path.name


def suite_name(path: Path, environment: Environment) -> str:
    return SuiteFile(path, environment).name if path.suffix.lower() in SUFFIXES else path.stem


class SuiteFile:
    """The file's settings, its parts as they were written, and the mistakes found so far."""

    def __init__(
        self, path: Path, environment: Environment, target: str | None = None, packs: Packs | None = None
    ) -> None:
        """`target` and `packs` are the caller's choices. With no suite file, `target` is the target itself."""
        self.path = path
        self.mistakes = Mistakes()
        self.is_pack = path.suffix.lower() not in SUFFIXES
        if not path.exists() and autoval.is_layout(path.parent) and not (packs and packs.scenarios):
            self._document, target = autoval.stand_in_suite(target), None
        elif self.is_pack or (packs and not path.exists()):
            self._document, target = stand_in_suite(path if self.is_pack else None, target), None
        elif not path.exists():
            self._document = {}
        else:
            self._document = read_yaml(path)
        if not isinstance(self._document, dict):
            raise mistake_in(path, 1, "a suite is a mapping with targets and cases.")
        self.chosen_target = target
        self.settings = self._read_settings(environment)
        if packs:
            own = self.settings.aievalgate
            both = Packs(
                own.scenarios + packs.scenarios, packs.policy or own.policy, packs.boundaries or own.boundaries
            )
            self.settings = replace(self.settings, aievalgate=both)
        self.name = self.settings.name or (path.parent.name if path.name in FILE_NAMES else path.stem)
        self.origin = self.name  # which stays, whatever the file is then used for
        self.prompts: dict[str, str] = {}  # by target, in place of its file's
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

    def part(self, name: str) -> Any:
        return self._document.get(name)

    def repurpose(self, purpose: str, policy: Policy, **parts: Any) -> None:
        """For a run of other targets, cases and checks before the suite's judges."""
        self.name = f"{self.name[:180]} ({purpose})"
        self._document = {**self._document, "production": None, **parts}
        self.chosen_target = None
        self.settings = replace(self.settings, policy=policy)
        if "production" not in parts:  # or else the suite's own cases are among them
            self.settings = replace(self.settings, select=Selection(), aievalgate=Packs(), samples=1)

    def adopt(self, name: str, policy: Policy, **parts: Any) -> None:
        """For cases from elsewhere: only the suite's judges and reviewers stay."""
        self.repurpose("", policy, **{"checks": [], **parts})
        self.name = name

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
