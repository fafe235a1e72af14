"""Excel workbooks."""

import re
from collections.abc import Collection, Iterator
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError

from evalgate.core.errors import Invalid, describe, either
from evalgate.core.lists import Formatted
from evalgate.core.text import plain_name
from evalgate.files.tables import Cells, Table, find_header, table
from evalgate.files.text import MB, mistake_in

MAX_UNPACKED = 512 * MB

# calamine gives values alone, so these two are looked for in the XML.
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_DRESSES_NUMBERS = re.compile(rb'<xf [^>]*numFmtId="(?:[3-9]|10|3[7-9]|4[0-4])"|formatCode="[^"]*(?:%|#,#)')


def read_workbook(path: Path, known: Collection[str], sheet: str | None) -> Table:
    try:
        formats_numbers = _inspect(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [name for name in book.sheet_names if not sheet or plain_name(name) == plain_name(sheet)]
            if not names:
                raise mistake_in(path, None, f'there is no sheet "{sheet}". Use {either(book.sheet_names)}.')
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
    except (OSError, BadZipFile, CalamineError) as error:
        raise mistake_in(path, None, f"cannot read the workbook: {describe(error)}.") from None

    headers = {name: find_header(_rows(each, formats_numbers), known) for name, each in sheets.items()}
    chosen, header = max(headers.items(), key=lambda found: found[1].merit)
    rivals = [name for name, other in headers.items() if other.known - {"description"}]
    if len(rivals) > 1:
        advice = f"List the file once for each sheet that you want, as {{file: {path.name}, sheet: {chosen}}}."
        raise mistake_in(path, None, f"the sheets {', '.join(rivals)} all look like the table. {advice}")
    return table(path, header, islice(_rows(sheets[chosen], formats_numbers), header.line, None), known)


def _inspect(path: Path) -> bool:
    """Refuses what cannot be read rightly, and says whether any number is shown as a percentage or an amount."""
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
            raise mistake_in(path, None, f"the workbook unpacks to over {MAX_UNPACKED // MB} MB. Use CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/sheet") and (cell := _UNCOMPUTED.search(archive.read(name))):
                advice = "Open the workbook in a spreadsheet program, and save it."
                raise mistake_in(path, None, f"the formula in {cell[1].decode()} has no saved value. {advice}")
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    return bool(_DRESSES_NUMBERS.search(re.sub(rb"<cellStyleXfs.*?</cellStyleXfs>", b"", styles, flags=re.DOTALL)))


def _rows(sheet: Any, formats_numbers: bool) -> Iterator[Cells]:
    """A cell that is merged across rows counts in each of them, as it does for whoever reads the sheet."""
    if not sheet.start:
        return
    continued: dict[int, list[int]] = {}  # by row, the columns that go on from the row above
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
            continued.setdefault(row, []).append(left - sheet.start[1])
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows(preserve_errors=True)):
        if error := next((value for value in values if isinstance(value, CellError)), None):
            yield row + 1, Invalid(f"a cell in this row holds the error {error.value}.")
            continue
        cells = [value.strip() if type(value) is str else _as_text(value, formats_numbers) for value in values]
        is_empty = not any(cells)
        for column in continued.get(row, ()):
            if 0 <= column < len(above):
                cells[column] = above[column]
        above = cells
        yield row + 1, [] if is_empty else cells


def _as_text(value: Any, formats_numbers: bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        text = f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"  # a spreadsheet shows 15 digits
        return Formatted(text) if formats_numbers and (0 < abs(value) <= 1 or abs(value) >= 1000) else text
    return value.isoformat() if isinstance(value, date) else str(value)
