"""The cases of a suite as they were written, from the suite file and the files that it names."""

import glob
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evalgate.core.convert import convert
from evalgate.core.errors import Invalid, Mistakes
from evalgate.core.text import plain_name
from evalgate.files.environment import Environment
from evalgate.files.rows import read_rows
from evalgate.files.tables import Header
from evalgate.files.text import mistake_in, shown
from evalgate.files.yaml import line_of
from evalgate.suite.columns import Columns, Role
from evalgate.suite.file import SuiteFile
from evalgate.suite.format import CaseFile


class Entry(Struct, gc=False):
    """One case, not yet validated."""

    file: str
    line: int | None
    written: Any  # for the lines of its parts
    fields: Any
    columns: dict[str, Any]
    in_table: bool = False

    def note(self, error: Invalid, mistakes: Mistakes) -> None:
        for path, message in error.problems:
            mistakes.add(self.file, line_of(self.written, path, self.line), message)


class Sources:
    def __init__(self, suite: SuiteFile, environment: Environment, variables: Collection[str]) -> None:
        self._suite = suite
        self._environment = environment
        self._variables = variables
        self._read: dict[tuple[Path, str | None], CaseFile] = {}

    def __iter__(self) -> Iterator[Entry]:
        suite, name = self._suite, shown(self._suite.path)
        for place, written in suite.entries("cases"):
            if isinstance(written, str) or (isinstance(written, dict) and "file" in written):
                with suite.noting(*place):
                    given = {"file": written} if isinstance(written, str) else written
                    source = convert(self._environment.expand(given), CaseFile)
                    for path in self._files(source):
                        with suite.noting(*place):
                            yield from self._entries(path, source)
            else:
                yield Entry(name, suite.line(*place), written, written, {})

    def _files(self, source: CaseFile) -> Iterator[Path]:
        root = self._suite.path.parent
        matches = glob.glob(source.file, root_dir=root, recursive=True)  # noqa: PTH207 - it skips hidden files
        names = [source.file] if (root / source.file).is_file() else matches
        # "~$" marks the lock file of a workbook that is open.
        paths = [path for name in sorted(names) if (path := root / name).is_file() and path.name[:2] != "~$"]
        paths = [path for path in paths if path != self._suite.path]
        if not paths:
            hint = f' For a folder, write "{source.file.rstrip("/")}/*".' if (root / source.file).is_dir() else ""
            raise Invalid(f'no file matches "{source.file}". Paths start from the folder of the suite file.{hint}')
        for path in paths:
            key, options = (path.resolve(), source.sheet), replace(source, file="")
            if key not in self._read:
                self._read[key] = options
                yield path
            elif self._read[key] != options:
                raise Invalid(f"{path.name} is listed twice, with different options. List it once.")

    def _entries(self, path: Path, source: CaseFile) -> Iterator[Entry]:
        name, mistakes = shown(path), self._suite.mistakes
        columns = Columns(source, self._variables)
        header, rows = read_rows(path, columns.known, source.sheet)
        if header and header.cells:
            self._check_header(path, header, columns)
        # People type YAML, so an unknown key is a mistake. The other formats are exports, with extra fields.
        as_in_place = path.suffix.lower() in (".yaml", ".yml") and not source.columns
        empty = True
        for line, row in rows:
            empty = False
            entry = Entry(name, line, row, row, {}, header is not None)
            try:
                if isinstance(row, Invalid):
                    raise row
                if not as_in_place:
                    entry.fields, entry.columns = columns.sort(row, entry.in_table)
            except Invalid as error:
                entry.note(error, mistakes)
            else:
                yield entry
        if empty:
            raise mistake_in(path, None, "the file has no cases.")
        if absent := columns.absent():
            raise mistake_in(path, None, f'no row has the key "{absent[0]}", which columns names.')

    def _check_header(self, path: Path, header: Header, columns: Columns) -> None:
        listed = f"The columns are: {', '.join(header.cells)}."
        if absent := [theirs for name, theirs in columns.mapped.items() if name not in header.known]:
            raise mistake_in(path, header.line, f'no column is called "{absent[0]}". {listed}')
        roles = set()
        for cell in header.cells:
            try:
                roles.add(columns.role(cell, in_table=True))
            except Invalid as error:
                self._suite.mistakes.add(shown(path), header.line, str(error))
        has_input = bool({Role("field", "input"), Role("field", "messages")} & roles)
        if not header.known or ("input" in self._variables and not has_input):
            likely = next((cell for cell in header.cells if plain_name(cell) not in header.known), "NAME")
            advice = f"Name it in the suite, as in {{file: {path.name}, columns: {{input: {likely}}}}}."
            raise mistake_in(path, header.line, f"no column is called input. {listed} {advice}")
