"""Files of labelled rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.core.codec import as_text
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid, Mistakes
from evalgate.core.text import fold, plain_name, quoted
from evalgate.files.rows import read_rows
from evalgate.files.text import mistake_in, shown

_USUAL = dict.fromkeys(("true", "pass", "passed", "yes", "y", "1", "1.0"), True)
_USUAL |= dict.fromkeys(("false", "fail", "failed", "no", "n", "0", "0.0"), False)


class Labelled(NamedTuple):
    place: str  # its file and line
    should_pass: bool
    recorded: bool | None  # the check's verdict, if the file has it
    values: dict[str, Any]  # by plain names


class Labels:
    """Reads which values mean that the check passes."""

    def __init__(self, passing: Collection[str]) -> None:
        self._passing = set(map(fold, passing))
        self.seen: set[str] = set()

    def read(self, column: str, value: Any) -> bool:
        text = fold("" if value is None else as_text(plain(value)))
        self.seen.add(text)
        if not text:
            raise Invalid(f"{column} is empty.")
        if text in self._passing or (self._passing and text not in _USUAL):
            return text in self._passing
        if text not in _USUAL:
            raise Invalid(f'{column} is "{text}", not pass or fail. Name the values that pass with --pass.')
        return _USUAL[text] and not self._passing & _USUAL.keys()

    def unseen(self) -> str | None:
        absent = sorted(self._passing - self.seen)
        return f"No row has the value {quoted(absent)}. The values are {quoted(sorted(self.seen))}." if absent else None


def labelled_rows(
    files: Sequence[Path], label: str, verdicts: str | None, columns: Mapping[str, str], labels: Labels
) -> Iterator[Labelled]:
    """`columns` has our name, then the file's. Raises SuiteError."""
    mistakes = Mistakes()
    needed = [label, *([verdicts] if verdicts else ()), *columns.values()]
    for path in files:
        header, rows = read_rows(path, {*map(plain_name, needed), "input", "output", "context"})
        if header and (absent := [name for name in needed if plain_name(name) not in header.known]):
            raise mistake_in(
                path, header.line, f'no column is called "{absent[0]}". The columns are: {", ".join(header.cells)}.'
            )
        for line, row in rows:
            try:
                if isinstance(row, Invalid):
                    raise row
                values = {plain_name(key): value for key, value in row.items()}
                recorded = labels.read(verdicts, values.get(plain_name(verdicts))) if verdicts else None
                should_pass = labels.read(label, values.pop(plain_name(label), None))
            except Invalid as error:
                mistakes.add(shown(path), line, str(error))
            else:
                values |= {plain_name(ours): values.get(plain_name(theirs)) for ours, theirs in columns.items()}
                yield Labelled(f"{shown(path)}:{line}", should_pass, recorded, values)
    mistakes.raise_any()
