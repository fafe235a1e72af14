"""Files of labelled rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.core.codec import as_text, decode, encode
from evalgate.core.convert import plain
from evalgate.core.errors import EvalGateError, Invalid, Mistakes, nearest
from evalgate.core.text import fold, plain_name, quoted
from evalgate.files.rows import read_rows
from evalgate.files.spool import Spool
from evalgate.files.text import mistake_in, shown

_USUAL = dict.fromkeys(("true", "pass", "passed", "yes", "y", "1"), True)
_USUAL |= dict.fromkeys(("false", "fail", "failed", "no", "n", "0"), False)
_NO_VERDICT = ("", "error", "n/a", "na", "null", "unknown", "skipped", "?", "-")


class Labelled(NamedTuple):
    place: str  # its file and line
    should_pass: bool
    recorded: bool | None  # the check's verdict, if the file has it
    values: dict[str, Any]  # by plain names


class LabelledRows:
    """They are kept in `spool`, so that memory does not grow with them."""

    def __init__(
        self,
        spool: Spool,
        files: Sequence[Path],
        label: str,
        verdicts: str | None,
        columns: Mapping[str, str],
        passing: Collection[str],
    ) -> None:
        """`columns` has our name, then the file's. Raises EvalGateError."""
        self._spool, self._label = spool, label
        mistakes, passing = Mistakes(), set(map(_word, passing))
        labels, recorded = set[str](), set[str]()
        for file, line, values in _rows(files, [label, *([verdicts] if verdicts else ()), *columns.values()], mistakes):
            labels.add(word := _word(values.get(plain_name(label))))
            recorded.add(verdict := _word(values.get(plain_name(verdicts or ""))))
            mapped = {plain_name(ours): values.get(plain_name(theirs)) for ours, theirs in columns.items()}
            values.pop(plain_name(label), None)
            spool.add(encode([file, line, word, verdict, values | mapped]))
        if absent := sorted(passing - labels - recorded):
            raise EvalGateError(f"No row has the value {quoted(absent)}. The values are {quoted(sorted(labels))}.")
        self._read_label = _reader(label, labels, passing)
        self._read_verdict = _reader(verdicts or "", recorded, passing)
        self.kinds: set[bool] = set()  # of should_pass
        for file, line, *rest in self._records():
            try:
                self.kinds.add(self._read(file, line, *rest).should_pass)
            except Invalid as error:
                mistakes.add(file, line, str(error))
        mistakes.raise_any()

    def __iter__(self) -> Iterator[Labelled]:
        return starmap(self._read, self._records())

    def _records(self) -> Iterator[list[Any]]:
        return (decode(self._spool[index]) for index in range(len(self._spool)))

    def _read(self, file: str, line: int | None, word: str, verdict: str, values: dict[str, Any]) -> Labelled:
        if (should_pass := self._read_label(word)) is None:
            raise Invalid(f'{self._label} is "{word}", which is no label.' if word else f"{self._label} is empty.")
        return Labelled(f"{file}:{line}", should_pass, self._read_verdict(verdict), values)


def _rows(
    files: Sequence[Path], needed: list[str], mistakes: Mistakes
) -> Iterator[tuple[str, int | None, dict[str, Any]]]:
    for path in files:
        header, rows = read_rows(path, {*map(plain_name, needed), "input", "output", "context"})
        if header and header.cells and (absent := [name for name in needed if plain_name(name) not in header.known]):
            cause = f'no column is called "{absent[0]}". The columns are: {", ".join(header.cells)}.'
            raise mistake_in(path, header.line, cause)
        file, is_empty = shown(path), True
        for line, row in rows:
            is_empty = False
            try:
                if isinstance(row, Invalid):
                    raise row
                yield file, line, {plain_name(key): plain(value) for key, value in row.items()}
            except Invalid as error:
                mistakes.add(file, line, str(error))
        if is_empty:
            raise mistake_in(path, None, "the file has no rows.")


def _word(value: Any) -> str:
    return fold("" if value is None else as_text(value)).removesuffix(".0").rstrip(".")


def _reader(column: str, words: set[str], passing: set[str]) -> Callable[[str], bool | None]:
    """A column goes by --pass if it holds one of those values, and otherwise by the usual words."""
    by_passing = not passing.isdisjoint(words)

    def read(word: str) -> bool | None:
        if word in passing or word in _NO_VERDICT:
            return word in passing or None
        if not by_passing and word not in _USUAL:
            raise Invalid(f'{column} is "{word}", not pass or fail. Name the values that pass with --pass.')
        if word.isalpha() and (near := nearest(word, passing, 0.88)) and not word.endswith(near):
            raise Invalid(f'{column} is "{word}". Did you mean "{near}"?')
        return not by_passing and _USUAL[word]

    return read
