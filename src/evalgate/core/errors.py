"""The errors that a user is meant to read."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from msgspec import Struct

KeyPath = tuple[str | int, ...]


class EvalGateError(Exception):
    """EvalGate could not run. The message names the cause and the next step."""


class Invalid(ValueError):
    """A value that a user wrote cannot be used. `path` leads to it from the value that was read."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.problems: list[tuple[KeyPath, str]] = [(path, message)]

    def __str__(self) -> str:
        return " ".join(message for _, message in self.problems)

    def under(self, *path: str | int) -> "Invalid":
        self.problems = [((*path, *inner), message) for inner, message in self.problems]
        return self

    def about(self, subject: str) -> "Invalid":
        self.problems = [(path, f"{subject}: {message}") for path, message in self.problems]
        return self

    @classmethod
    def all_of(cls, errors: Sequence["Invalid"]) -> "Invalid":
        merged = cls("")
        merged.problems = [problem for error in errors for problem in error.problems]
        return merged


class Mistake(Struct, frozen=True):
    """Something wrong in a user's file."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class SuiteError(EvalGateError):
    """The suite, or a file that it names, has mistakes."""

    def __init__(self, *mistakes: Mistake, unlisted: int = 0) -> None:
        self.mistakes, self.unlisted = mistakes, unlisted
        lines = [str(mistake) for mistake in mistakes]
        if unlisted:
            lines.append(f"… and {unlisted:,} more.")
        super().__init__("\n".join(lines))


class Mistakes:
    """Gathers mistakes, so that a user sees them together."""

    LISTED = 200

    def __init__(self) -> None:
        self._listed: dict[Mistake, None] = {}
        self._unlisted = 0

    def __bool__(self) -> bool:
        return bool(self._listed)

    def add(self, file: str, line: int | None, message: str) -> None:
        if len(self._listed) < self.LISTED:
            self._listed[Mistake(file, line, message)] = None
        else:
            self._unlisted += 1

    def include(self, error: SuiteError) -> None:
        for mistake in error.mistakes:
            self.add(mistake.file, mistake.line, mistake.message)
        self._unlisted += error.unlisted

    def raise_any(self) -> None:
        if self._listed:
            raise SuiteError(*self._listed, unlisted=self._unlisted)


def describe(error: BaseException) -> str:
    """An exception from code that is not ours, on one line."""
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def describe_with_place(error: BaseException) -> str:
    from traceback import extract_tb

    frames = [frame for frame in extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    if isinstance(error, SyntaxError) or not frames:  # the first names its own place
        return describe(error)
    return f"{describe(error)} (at {PurePath(frames[-1].filename).name}:{frames[-1].lineno})"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    return next((spellings[match] for match in get_close_matches(word.lower(), spellings, 1, cutoff)), None)


def either(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last


def unknown(what: str, word: object, known: Iterable[str]) -> str:
    """The message for a name that is not one of `known`."""
    known = list(known)
    guess = nearest(str(word), known)
    advice = f'Did you mean "{guess}"?' if guess else f"Use {either(known)}."
    return f'unknown {what} "{word}". {advice}'


def missing_extra(feature: str, extra: str) -> EvalGateError:
    return EvalGateError(f'{feature} needs the "{extra}" extra: pip install "evalgate-harness[{extra}]"')
