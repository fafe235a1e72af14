"""CSV files, whatever their separator."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from evalgate.core.errors import Invalid
from evalgate.files.tables import HEADER_WITHIN, Cells, Table, find_header, table
from evalgate.files.text import MAX_ROW, MB, open_text

_SPACE_AFTER_QUOTE = re.compile(r'(?<=[^",;\t|])" +$')
_QUOTING = 'a quote in this row is not closed at the end of its cell. Inside a quoted cell, write " as "".'


def read_csv(path: Path, known: Collection[str]) -> Table:
    """The separator is the one that gives the best header."""
    csv.field_size_limit(MAX_ROW)
    with open_text(path) as file:
        head = list(islice(file, HEADER_WITHIN))
    declared = re.fullmatch(r"sep=(.)\s*", head[0]) if head else None
    usual = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    headers = {
        separator: find_header(_split(head, separator, strict=False), known)
        for separator in (declared[1] if declared else usual)
    }
    separator, header = max(headers.items(), key=lambda found: found[1].merit)
    return table(path, header, _rows_after(path, separator, header.line), known)


def _rows_after(path: Path, separator: str, header_line: int) -> Iterator[Cells]:
    with open_text(path) as file:
        lines = (_SPACE_AFTER_QUOTE.sub('"', line) if line.endswith(" \n") else line for line in file)
        # Strict, since an unclosed quote would otherwise swallow the rows after it.
        for line, cells in _split(islice(lines, header_line - 1, None), separator, strict=True, first=header_line):
            if line > header_line or isinstance(cells, Invalid):
                yield line, cells


def _split(lines: Iterable[str], separator: str, *, strict: bool, first: int = 1) -> Iterator[Cells]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells))
            line = first + reader.line_num
    except csv.Error as error:  # no later row can be trusted to start where it seems to
        yield line, Invalid(f"a cell is over {MAX_ROW // MB} MB." if "limit" in str(error) else _QUOTING)
