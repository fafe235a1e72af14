"""Opening a user's text file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from evalgate.core.errors import Mistake, SuiteError

MB = 2**20
MAX_DOCUMENT = 64 * MB  # a file that is read whole
MAX_ROW = 16 * MB  # a line of JSONL, or a cell


def shown(path: Path) -> str:
    """The path as a message shows it: from the current folder, where it is inside it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def mistake_in(path: Path, line: int | None, message: str) -> SuiteError:
    return SuiteError(Mistake(shown(path), line, message))


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        advice = 'as "CSV UTF-8"' if path.suffix.lower() in (".csv", ".tsv") else "as UTF-8"
        raise mistake_in(path, _first_bad_line(path), f"the file is not UTF-8. Save it {advice}.") from None
    except OSError as error:
        raise mistake_in(path, None, f"cannot read the file: {error.strerror}.") from None


def read_text(path: Path) -> str:
    with open_text(path) as file:
        if path.stat().st_size > MAX_DOCUMENT:
            limit = f"the file is over {MAX_DOCUMENT // MB} MB. JSONL and CSV files can be of any size."
            raise mistake_in(path, None, limit)
        return file.read()


def _first_bad_line(path: Path) -> int | None:
    with path.open(encoding="utf-8", errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), None)
