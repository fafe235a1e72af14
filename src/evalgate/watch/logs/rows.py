"""A row of a log, and what every source of them can do."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import blake2b
from math import isfinite
from typing import Any, Protocol, get_args

from msgspec import Struct

from evalgate.core.case import Message
from evalgate.core.codec import as_text, decode
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid
from evalgate.core.response import Response, Turn
from evalgate.core.text import plain_name
from evalgate.suite.format import LogField
from evalgate.targets.turns import read_turn

FIELDS: tuple[LogField, ...] = get_args(LogField)
QUERY_SECONDS = 30

Cursor = dict[str, str]  # what was read of each part of a source, such as a file or an hour


class LogRow(Struct, gc=False, omit_defaults=True):
    """Its fields after `output` are as the log has them."""

    id: str
    input: str
    output: str
    model: Any = None
    latency_ms: Any = None
    timestamp: Any = None
    history: Any = None
    context: Any = None
    tool_calls: Any = None

    def mark(self) -> int:
        """By which it is known when it is read again. An id is not enough: logs repeat them, or have none."""
        text = repr((self.id, self.input, self.output, self.timestamp))
        return int.from_bytes(blake2b(text.encode(), digest_size=7).digest())

    def latency(self) -> float | None:
        return self.latency_ms if type(self.latency_ms) in (int, float) else _number(self.latency_ms)

    def response(self) -> Response:
        """Raises CallError."""
        latency = self.latency()
        if self.context is None and self.tool_calls is None:
            return Response((Turn(self.output, latency_ms=latency),))
        fields = {"latency_ms": latency, "context": _data(self.context), "tool_calls": _data(self.tool_calls)}
        return Response((read_turn({"output": self.output, **fields}),))

    def messages(self) -> list[Message]:
        """The texts that came before its input."""
        history = _data(self.history)
        said = [m for m in history if isinstance(m, dict)] if isinstance(history, list) else []
        kept = [
            {"role": m["role"], "content": as_text(plain(m["content"]))}
            for m in said
            if m.get("role") in ("user", "assistant") and m.get("content")
        ]
        return kept[:-1] if kept and kept[-1] == {"role": "user", "content": self.input} else kept


def _number(cell: Any) -> float | None:
    """A latency that is no number is unknown. A check of it then errs, and the other checks still see the row."""
    try:
        return None if cell is None or not isfinite(number := float(cell)) else number
    except (TypeError, ValueError):
        return None


def _data(cell: Any) -> Any:
    """A table holds a list as JSON in a text."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError):
            return decode(cell)
    return None if cell == "" else cell


class Names(dict[str, str | None]):
    """Our field for each of a log's keys, however it is spelt."""

    def __init__(self, columns: Mapping[LogField, str]) -> None:
        self.ours: dict[str, str] = {plain_name(columns.get(field, field)): field for field in FIELDS}

    def __missing__(self, key: str) -> str | None:
        self[key] = field = self.ours.get(plain_name(key))
        return field

    def row(self, values: Any, place: object) -> LogRow:
        """`place` is its id if it has none. Raises Invalid."""
        if not isinstance(values, dict):
            raise Invalid("it is not a mapping.")
        fields = {field: value for key, value in values.items() if (field := self[key])}
        if "output" not in fields:
            raise Invalid(f"it has no output. Its keys are: {', '.join(values)}. Map one with production.columns.")
        if (output := fields["output"]) is None:
            if not _data(fields.get("tool_calls")):
                raise Invalid("its output is null.")
            output = ""
        asked, name = fields.get("input"), fields.get("id")
        fields["id"] = str(place if name is None or name == "" else name)
        fields["output"] = output if type(output) is str else as_text(plain(output))
        fields["input"] = asked if type(asked) is str else "" if asked is None else as_text(plain(asked))
        return LogRow(**fields)


class Logs(Protocol):
    dialect: str  # sqlglot's name for its SQL

    def since(self, cursor: Cursor) -> Iterator[LogRow | Invalid]:
        """Every row that is new, and perhaps some that are not. It moves the cursor past what it has given."""

    def query(self, sql: str) -> list[dict[str, Any]]:
        """Runs a SELECT that has been vetted. Raises Invalid."""
