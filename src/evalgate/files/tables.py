"""Tables as people save them: any separator, title rows above the header, empty rows and columns."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.core.errors import Invalid, describe, either
from evalgate.core.text import plain_name
from evalgate.files.text import MAX_ROW, MB, mistake_in, open_text

HEADER_WITHIN = 50  # rows
MAX_WORKBOOK = 512 * MB  # unpacked

_SPACE_AFTER_QUOTE = re.compile(r'(?<=[^",;\t|])" +$')

Cells = tuple[int, list[str]]  # a row, after its line number


class Header(NamedTuple):
    line: int
    cells: list[str]
    known: set[str]  # the plain names among them that the reader looks for

    @property
    def merit(self) -> tuple[int, bool]:
        return len(self.known), sum(bool(cell.strip()) for cell in self.cells) > 1


class Table(NamedTuple):
    header: Header
    rows: Iterator[tuple[int, dict[str, str] | Invalid]]  # the cells that are not empty, by column


def read_csv(path: Path, known: Collection[str]) -> Table:
    csv.field_size_limit(MAX_ROW)
    with open_text(path) as file:
        head = list(islice(file, HEADER_WITHIN))
    declared = re.fullmatch(r"sep=(.)\s*", head[0]) if head else None
    usual = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    headers = {
        separator: _find_header(_split(head, separator, strict=False), known)
        for separator in (declared[1] if declared else usual)
    }
    separator = max(headers, key=lambda separator: headers[separator].merit)
    return _table(path, headers[separator], _stream(path, separator, headers[separator].line))


def _split(lines: Iterable[str], separator: str, *, strict: bool, first: int = 1) -> Iterator[Cells]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise _BrokenRow(line, str(error)) from None


class _BrokenRow(Exception):
    pass


def _stream(path: Path, separator: str, first: int) -> Iterator[Cells]:
    with open_text(path) as file:
        # Strict, since an unclosed quote would otherwise swallow the rows after it.
        lines = (_SPACE_AFTER_QUOTE.sub('"', line) if line.endswith(" \n") else line for line in file)
        try:
            yield from _split(islice(lines, first - 1, None), separator, strict=True, first=first)
        except _BrokenRow as error:
            line, cause = error.args
            advice = f"a cell is over {MAX_ROW // MB} MB." if "limit" in cause else _QUOTING
            raise mistake_in(path, line, advice) from None


_QUOTING = 'a quote in this row is not closed at the end of its cell. Inside a quoted cell, write " as "".'


def read_workbook(path: Path, known: Collection[str], sheet: str | None) -> Table:
    from zipfile import BadZipFile, ZipFile

    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK:
                raise mistake_in(path, None, f"the workbook unpacks to over {MAX_WORKBOOK // MB} MB. Use CSV.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [name for name in book.sheet_names if not sheet or plain_name(name) == plain_name(sheet)]
            if not names:
                raise mistake_in(path, None, f'there is no sheet "{sheet}". Use {either(book.sheet_names)}.')
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except (OSError, BadZipFile, CalamineError) as error:
        raise mistake_in(path, None, f"cannot read the workbook: {describe(error)}.") from None

    headers = {name: _find_header(islice(_cells(s), HEADER_WITHIN), known) for name, s in sheets.items()}
    chosen = max(headers, key=lambda name: headers[name].merit)
    best = headers[chosen]
    rivals = [n for n, h in headers.items() if best.known and len(h.known) >= min(2, len(best.known))]
    if len(rivals) > 1:
        advice = f"List the file once for each sheet that you want, as {{file: {path.name}, sheet: {chosen}}}."
        raise mistake_in(path, None, f"the sheets {', '.join(rivals)} all look like the table. {advice}")
    return _table(path, best, islice(_cells(sheets[chosen]), best.line - 1, None))


def _cells(sheet: Any) -> Iterator[Cells]:
    """A cell that is merged across rows counts in each of them, as it does for whoever reads the sheet."""
    if not sheet.start:
        return
    continued: dict[int, list[int]] = {}  # by row, the columns that go on from the row above
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
            continued.setdefault(row, []).append(left - sheet.start[1])
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = [value if type(value) is str else _as_shown(value) for value in values]
        own = any(cells)
        for column in continued.get(row, ()):
            if 0 <= column < len(above):
                cells[column] = above[column]
        above = cells
        yield row + 1, cells if own else []


def _as_shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"  # a spreadsheet shows 15 digits
    return value.isoformat() if isinstance(value, date) else str(value)


def _find_header(rows: Iterable[Cells], known: Collection[str]) -> Header:
    """The first of the rows that names the most known columns."""
    candidates = (
        Header(line, cells, {name for cell in cells if (name := plain_name(cell[:200])) in known})
        for line, cells in rows
        if any(cells)
    )
    return max(candidates, key=lambda header: header.merit, default=Header(1, [], set()))


def _table(path: Path, header: Header, rows: Iterator[Cells]) -> Table:
    names = [cell.strip() for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    plain = [plain_name(name) or name for name in names if name]
    if twice := next((name for name in plain if plain.count(name) > 1), None):
        raise mistake_in(path, header.line, f'two columns are called "{twice}". Rename or remove one.')
    return Table(header._replace(cells=[name for name in names if name]), _named(names, islice(rows, 1, None)))


def _named(names: list[str], rows: Iterator[Cells]) -> Iterator[tuple[int, dict[str, str] | Invalid]]:
    width = len(names)
    for line, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells[width:]):
            advice = "If a cell holds the separator, put it in quotes; otherwise give the column a name."
            yield line, Invalid(f"this row has more cells than the header's {width}. {advice}")
        elif cells[:width] != names:  # a header again, as when exports are joined
            values = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
            if values:
                yield line, values
