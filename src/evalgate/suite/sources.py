"""The cases of a suite as they were written, from the suite file and the files that it names."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from evalgate.core.convert import convert, shape
from evalgate.core.errors import Invalid, Mistakes
from evalgate.core.policy import Policy
from evalgate.core.text import plain_name
from evalgate.files.json import json_items
from evalgate.files.rows import read_rows
from evalgate.files.tables import Header
from evalgate.files.text import mistake_in, shown
from evalgate.files.workspace import Workspace
from evalgate.files.yaml import line_of
from evalgate.suite import autoval
from evalgate.suite.aievalgate.detect import pack_kind
from evalgate.suite.columns import Columns, Role
from evalgate.suite.file import SuiteFile
from evalgate.suite.format import FOUND, RULES, CaseFile, Packs, Production

if TYPE_CHECKING:
    from evalgate.suite.aievalgate.reader import PackReader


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
    def __init__(self, suite: SuiteFile, workspace: Workspace, variables: Collection[str]) -> None:
        self._suite = suite
        self._workspace = workspace
        self._variables = variables
        self._read: dict[tuple[Path, str | None], CaseFile] = {}
        self._packs: PackReader | None = None
        self._only_packs = True

    def __iter__(self) -> Iterator[Entry]:
        suite, name = self._suite, shown(self._suite.path)
        for index, pattern in enumerate(suite.settings.aievalgate.scenarios):
            with suite.noting("aievalgate", "scenarios", index):
                for path in self._files(CaseFile(pattern)):
                    yield from self._pack_entries(path)
        for place, written in [*suite.entries("cases"), *self._rule_files()]:
            if isinstance(written, str) or (isinstance(written, dict) and "file" in written):
                with suite.noting(*place):
                    given = {"file": written} if isinstance(written, str) else written
                    source = convert(self._workspace.environment.expand(given), CaseFile)
                    for path in self._files(source):
                        with suite.noting(*place):
                            of_packs = not source.columns and pack_kind(path)
                            self._only_packs &= bool(of_packs)
                            yield from self._pack_entries(path) if of_packs else self._entries(path, source)
            else:
                self._only_packs = False
                yield Entry(name, suite.line(*place), written, written, {})

    def _rule_files(self) -> list[tuple[tuple[str | int, ...], str]]:
        """The cases that findings became are part of a suite that has production."""
        with self._suite.noting("production"):
            if (written := self._suite.part("production")) is not None:
                rules = self._workspace.environment.expand(shape(written, Production).get("rules", RULES))
                folder = self._workspace.root / rules
                return [(("production",), str(path)) for path in sorted(folder.glob(f"{FOUND}*.yaml"))]
        return []

    def policy(self) -> Policy:
        """The suite's, with what the packs' adds. Ask after the last case."""
        settings = self._suite.settings
        if self._packs is None and settings.aievalgate != Packs() and not self._suite.mistakes:
            self._suite.mistake("there is no scenario for this policy or these contracts.", "aievalgate")
        if self._packs is None or self._suite.mistakes:
            return settings.policy
        return self._packs.policy(settings.policy, self._suite.part("policy"), self._only_packs)

    def _pack_entries(self, path: Path) -> Iterator[Entry]:
        from evalgate.suite.aievalgate.reader import PackReader

        self._packs = self._packs or PackReader(self._suite.settings.aievalgate, self._workspace)
        for line, fields in self._packs.cases(path):
            entry = Entry(shown(path), line, None, fields, {})
            if isinstance(fields, Invalid):
                entry.note(fields, self._suite.mistakes)
            else:
                yield entry

    def _files(self, source: CaseFile) -> Iterator[Path]:
        paths = [path for path in self._workspace.files(source.file) if path != self._suite.path or self._suite.is_pack]
        if not paths:
            raise Invalid(f'no file matches "{source.file}" but the suite file itself.')
        for path in paths:
            key, options = (path.resolve(), source.sheet), replace(source, file="")
            if key not in self._read:
                self._read[key] = options
                yield path
            elif self._read[key] != options:
                raise Invalid(f"{path.name} is listed twice, with different options. List it once.")

    def _entries(self, path: Path, source: CaseFile) -> Iterator[Entry]:
        name, mistakes = shown(path), self._suite.mistakes
        if not source.columns and autoval.is_rule_file(path):
            yield from self._rule_entries(path)
            return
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

    def _rule_entries(self, path: Path) -> Iterator[Entry]:
        for number, (line, rule) in enumerate(json_items(path), 1):
            try:
                yield Entry(shown(path), line, None, autoval.case_of_rule(rule, path, number), {})
            except Invalid as error:
                self._suite.mistakes.add(shown(path), line, str(error))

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
        has_input = any(Role("field", name) in roles for name in ("input", "messages", "turns"))
        if not header.known or ("input" in self._variables and not has_input):
            likely = next((cell for cell in header.cells if plain_name(cell) not in header.known), "NAME")
            advice = f"Name it in the suite, as in {{file: {path.name}, columns: {{input: {likely}}}}}."
            raise mistake_in(path, header.line, f"no column is called input. {listed} {advice}")
