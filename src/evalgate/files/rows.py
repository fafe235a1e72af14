"""The one row reader: a file of any supported format, as rows of named values."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.core.convert import found
from evalgate.core.errors import Invalid, either
from evalgate.files.csv import read_csv
from evalgate.files.json import json_items, jsonl_items
from evalgate.files.tables import Header
from evalgate.files.text import mistake_in
from evalgate.files.yaml import yaml_items

FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".yaml", ".yml")

Row = tuple[int | None, dict[str, Any] | Invalid]  # a line, with its values or what is wrong with it


class Rows(NamedTuple):
    header: Header | None  # a table's; the values of its rows are all text
    rows: Iterator[Row]


def read_rows(path: Path, known: Collection[str], sheet: str | None = None) -> Rows:
    """`known` holds the plain names of the columns by which a table's header is recognised.

    A row that cannot be read is given as an Invalid. A file that cannot be read raises SuiteError.
    """
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return Rows(*read_csv(path, known))
        case ".xlsx":
            from evalgate.files.workbook import read_workbook

            return Rows(*read_workbook(path, known, sheet))
        case ".jsonl" | ".ndjson":
            return Rows(None, _mappings(jsonl_items(path)))
        case ".json":
            return Rows(None, _mappings(json_items(path)))
        case ".yaml" | ".yml":
            return Rows(None, _mappings(yaml_items(path)))
    raise mistake_in(path, None, f"this kind of file cannot be read. Use {either(FORMATS)}.")


def _mappings(items: Iterator[tuple[int | None, Any]]) -> Iterator[Row]:
    for line, item in items:
        if not isinstance(item, dict | Invalid):
            item = Invalid(f"each entry must be a mapping of keys to values, not {found(item)}.")
        elif isinstance(item, dict) and isinstance(item.get("cases"), list) and "input" not in item:
            item = Invalid('"cases" stands beside other keys here. Make it the only key, or give the list alone.')
        yield line, item
