"""promptfoo's tests, from wherever they are written, with `defaultTest` applied and list variables expanded."""

from collections.abc import Iterator
from itertools import chain, product
from math import prod
from typing import Any

from msgspec import Struct

from evalgate.core.codec import as_text
from evalgate.core.errors import Invalid
from evalgate.files.rows import read_rows
from evalgate.files.text import mistake_in
from evalgate.suite.promptfoo.ledger import Ledger, Unconvertible
from evalgate.suite.promptfoo.source import FILE, Source, is_file, listed, mapping, read_data, text_of
from evalgate.suite.promptfoo.table import table_tests
from evalgate.suite.promptfoo.templates import TAG, render, scalar_text

MAX_COMBINATIONS = 100_000
_KEYS = {"description", "vars", "assert", "options", "threshold", "metadata"}
_OPTIONS = {"prefix", "suffix", "transform", "postprocess", "provider", "rubricPrompt", "factuality"}
_OPTIONS |= {"disableVarExpansion", "disableDefaultAsserts"}
_MERGED = ("vars", "options", "metadata")  # name by name, with those of a scenario and of defaultTest
_TABLES = (".csv", ".tsv", ".xlsx")
_ROWS = (*_TABLES, ".jsonl", ".json", ".yaml", ".yml")


class Test(Struct):
    """One combination of one test's variables."""

    id: str
    place: str
    vars: dict[str, Any] = {}
    assertions: list[tuple[str, Any]] = []  # each with its place
    options: dict[str, Any] = {}
    threshold: Any = None
    description: str = ""
    tags: list[str] = []
    problems: list[str] = []  # why it would not be run as it was


def read_tests(source: Source, ledger: Ledger) -> list[Test]:
    reader = _Reader(source, ledger)
    written = enumerate(chain(reader.entries(source.config.get("tests"), "tests"), reader.of_scenarios()), 1)
    tests = [test for number, (place, each) in written for test in reader.expand(f"test-{number}", place, each)]
    return tests or list(reader.expand("test-1", source.place(), {}))


class _Reader:
    def __init__(self, source: Source, ledger: Ledger) -> None:
        self._source, self._ledger = source, ledger
        self._default_place = source.place("defaultTest")
        self._default: dict[str, Any] = {}
        try:
            self._default = mapping(source.loaded(source.config.get("defaultTest")), "defaultTest")
        except Unconvertible as why:
            ledger.hold_suite(self._default_place, why)

    def entries(self, written: Any, key: str = "", place: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
        """The mappings of a list, in which a text stands for those of a file."""
        for index, entry in enumerate(listed(written)):
            here = place or self._source.place(key, index)
            try:
                if isinstance(entry, dict) and "path" not in entry:
                    yield here, entry
                else:
                    yield from self._of_files(str(entry["path"] if isinstance(entry, dict) else entry))
            except Unconvertible as why:
                self._ledger.hold_suite(here, f"tests are missing: {why}")

    def _of_files(self, reference: str) -> Iterator[tuple[str, dict[str, Any]]]:
        source = self._source
        for path in source.files(reference):
            suffix = path.suffix.lower()
            if suffix not in _ROWS:
                raise Unconvertible(f"{path.name} is not a table, YAML or JSON. Save it as one.")
            row = None
            for line, row in table_tests(path) if suffix in _TABLES else read_rows(path, ()).rows:
                if isinstance(row, Invalid):
                    raise mistake_in(path, line, str(row))
                yield source.place_in(path, line), source.resolved(row, path)
            if row is None:
                raise Unconvertible(f"{path.name} has none. Check that it is the right file.")

    def of_scenarios(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for place, scenario in self.entries(self._source.config.get("scenarios"), "scenarios"):
            own = list(self.entries(scenario.get("tests") or [{}], place=place))
            if not scenario.get("config"):
                why = "tests are missing: the scenario has no config. Give it one, and import again."
                self._ledger.hold_suite(place, why)
            for (_, shared), (_, test) in product(self.entries(scenario.get("config"), place=place), own):
                yield place, self._in_scenario(place, shared, test)

    def _in_scenario(self, place: str, shared: dict[str, Any], test: dict[str, Any]) -> dict[str, Any]:
        both = shared | test | {"assert": listed(shared.get("assert")) + listed(test.get("assert"))}
        try:
            return both | {key: self._part(shared, key) | self._part(test, key) for key in _MERGED}
        except Unconvertible as why:
            self._ledger.hold_suite(place, why)
            return both

    def _part(self, test: dict[str, Any], key: str) -> dict[str, Any]:
        """A mapping, which may be in files."""
        parts = [self._source.content(part) if isinstance(part, str) else part for part in listed(test.get(key))]
        return {name: value for part in parts for name, value in mapping(part, key).items()}

    def expand(self, name: str, place: str, written: dict[str, Any]) -> Iterator[Test]:
        default = self._default
        try:
            variables, options, metadata = (self._part(default, key) | self._part(written, key) for key in _MERGED)
            fixed = options.get("disableVarExpansion")
            choices = [[value] if fixed else self._choices(value) for value in variables.values()]
            if prod(map(len, choices)) > MAX_COMBINATIONS:
                raise Unconvertible(f"its lists give over {MAX_COMBINATIONS:,} combinations. Split the test.")
        except Unconvertible as why:
            yield Test(name, place, description=as_text(written.get("description") or ""), problems=[str(why)])
            return
        odd = [*(default.keys() | written.keys()) - _KEYS, *(f"options.{key}" for key in options.keys() - _OPTIONS)]
        problems = [f"a test's {key} has no counterpart. Rewrite the case without it." for key in sorted(odd)]
        inherited = [] if options.get("disableDefaultAsserts") else listed(default.get("assert"))
        assertions = [(self._default_place, each) for each in inherited]
        assertions += [(place, each) for each in listed(written.get("assert"))]
        threshold = default.get("threshold") if written.get("threshold") is None else written["threshold"]
        tags = [f"{key}:{as_text(item)}" for key, value in metadata.items() for item in listed(value)]
        description = as_text(written.get("description") or "")
        combinations = list(product(*choices))
        for number, values in enumerate(combinations, 1):
            case_id = f"{name}.{number}" if len(combinations) > 1 else name
            test = Test(case_id, place, {}, assertions, options, threshold, description, tags, list(problems))
            self._fill(test, dict(zip(variables, values, strict=True)))
            yield test

    def _choices(self, value: Any) -> list[Any]:
        """A list of texts, or a glob, gives a case for each."""
        if is_file(value) and "*" in value:
            return [f"{FILE}{path.resolve()}" for path in self._source.files(value)]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    def _fill(self, test: Test, written: dict[str, Any]) -> None:
        for name, value in written.items():
            try:
                test.vars[name] = self._value(value)
            except Unconvertible as why:
                test.vars[name] = ""
                test.problems.append(f"the variable {name}: {why}")
        for _ in range(5):  # variables may read each other, and promptfoo goes this deep
            for name, value in test.vars.items():
                if isinstance(value, str) and TAG.search(value):
                    try:
                        test.vars[name] = render(value, test.vars, keep_if_missing=True)
                    except Unconvertible as why:
                        test.problems += {f"the variable {name}: {why}"}.difference(test.problems)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("package:"):
            raise Unconvertible("it comes from a JavaScript package. Write its value.")
        if is_file(value):
            path = self._source.files(value)[0]
            is_yaml = path.suffix in (".yaml", ".yml")
            value = as_text(self._source.resolved(read_data(path), path)) if is_yaml else text_of(path).strip()
        if isinstance(value, float) and value.is_integer():
            return int(scalar_text(value))
        return value.removesuffix("\n") if isinstance(value, str) else value
