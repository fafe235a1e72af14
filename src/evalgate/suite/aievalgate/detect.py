"""Telling AiEvalGate's packs from other files."""

from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from evalgate.core.errors import SuiteError
from evalgate.core.text import letters_of
from evalgate.files.json import TooBig, jsonl_items
from evalgate.targets.aievalgate import is_record

PACK_SUFFIXES = (".jsonl", ".ndjson")

Kind = Literal["scenarios", "records"]


def pack_kind(path: Path) -> Kind | None:
    """By its first rows, since one of them may be broken."""
    if path.suffix.lower() in PACK_SUFFIXES:
        with suppress(SuiteError), closing(jsonl_items(path)) as rows:
            return next(filter(None, (kind_of_row(row) for _, row in islice(rows, 3))), None)
    return None


def kind_of_row(row: Any) -> Kind | None:
    row = row.scalars if isinstance(row, TooBig) else row
    if not isinstance(row, dict) or "input" in row:
        return None
    if is_record(row):
        return "records"
    keys = set(map(letters_of, row))
    return "scenarios" if "userinput" in keys and keys & {"architecture", "area"} else None
