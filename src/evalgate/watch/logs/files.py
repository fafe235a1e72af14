"""Logs in files: JSONL, Parquet, OTLP, and any table that cases can be in."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC
from os import fstat
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from time import time
from typing import Any, BinaryIO

from msgspec import to_builtins

from evalgate.core.codec import decode, digest, encode
from evalgate.core.convert import plain
from evalgate.core.dates import read_moment
from evalgate.core.errors import Invalid, SuiteError, missing_extra
from evalgate.files.json import COMMENT_LINE, jsonl_items, parse_json
from evalgate.files.numbers import with_plain_numbers
from evalgate.files.rows import Row, read_rows
from evalgate.files.tables import TOTAL, Totals
from evalgate.files.text import MAX_ROW, MB
from evalgate.files.workspace import Workspace
from evalgate.suite.format import Production
from evalgate.targets.recordings import read_trace
from evalgate.targets.saved_traces import SavedTraces
from evalgate.traces.otlp import is_export
from evalgate.watch.logs.rows import QUERY_SECONDS, Cursor, LogRow, Names

SEAL = 4096  # bytes at each end of what was read, by which a file that was replaced is told from one that grew
WRITING_SECONDS = 60  # for which half a line at the end of a file may be a row that is still being written

_ONE_DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?(?:\[\s*\{|\{\r?\n)")
_NO_ROW = object()


class LogFiles:
    dialect = "duckdb"

    def __init__(self, paths: list[Path], production: Production, workspace: Workspace) -> None:
        self._paths, self._table, self._workspace = list(dict.fromkeys(paths)), production.table, workspace
        self._names = Names(production.columns)
        self._database: Any = None
        self._bad_time = ""  # what is wrong with the first timestamp that the copy lacks

    def since(self, cursor: Cursor) -> Iterator[LogRow | Invalid]:
        for path in self._paths:
            name = path.as_posix().removeprefix(f"{self._workspace.root.as_posix()}/")
            # One bad file does not hide the others. Its cursor stays, so every scan reports it.
            try:
                status = path.stat()
                if path.suffix.lower() in (".jsonl", ".ndjson", ".log") and _is_read_by_line(path):
                    yield from self._appended(path, name, cursor)
                elif cursor.get(name) != (mark := f"{status.st_size} {status.st_mtime_ns}"):
                    yield from self._whole(path, name)
                    cursor[name] = mark
            except SuiteError as error:
                yield Invalid(str(error))
            except OSError as error:
                yield Invalid(f"{name}: the file cannot be read: {error.strerror}.")

    def _appended(self, path: Path, name: str, cursor: Cursor) -> Iterator[LogRow | Invalid]:
        mark = cursor.get(name, "").split()
        offset, number, seal = mark if len(mark) == 3 else ("0", "0", "")
        read, place = self._names.row, _Place(name)
        with path.open("rb") as file:
            at, lines = (int(offset), int(number)) if seal == _seal(file, int(offset)) else (0, 0)
            file.seek(at)
            while line := file.readline(MAX_ROW):
                place.line, size, row = lines + 1, len(line), None
                try:
                    if size == MAX_ROW:
                        while not line.endswith(b"\n") and (line := file.readline(MAX_ROW)):
                            size += len(line)
                        raise Invalid(f"it is over {MAX_ROW // MB} MB.")
                    try:
                        values = decode(line)
                    except ValueError as error:
                        values = _as_typed(line, error)
                    row = None if values is _NO_ROW else read(values, place)
                except Invalid as error:
                    yield Invalid(f"{place}: {error}")
                except ValueError as error:
                    if not line.endswith(b"\n"):
                        if time() - fstat(file.fileno()).st_mtime > WRITING_SECONDS:
                            yield Invalid(f"{place}: the file ends in the middle of this row.")
                        break
                    yield Invalid(f"{place}: it is not JSON: {getattr(error, 'msg', error)}.")
                at, lines = at + size, lines + line.endswith(b"\n")
                if row:
                    yield row
            # Of the file that was read: the path may have been given to another by now.
            is_whole = fstat(file.fileno()).st_size >= at
            cursor[name] = f"{at} {lines} {_seal(file, at)}" if is_whole else ""

    def _whole(self, path: Path, name: str) -> Iterator[LogRow | Invalid]:
        with closing(SavedTraces()) as traces:
            for line, values in self._entries(path):
                try:
                    if isinstance(values, Invalid):
                        raise values
                    if is_export(values):
                        traces.add(values)
                    else:
                        row = self._names.row(values, f"{name}:{line}")
                        row.model = plain(row.model)
                        yield row
                except Invalid as error:
                    yield Invalid(f"{name}:{line}: {error}")
            for trace_id in traces:
                _, inputs, said = read_trace(*traces.read(trace_id))
                if isinstance(said, str):
                    yield Invalid(f"{name}: trace {trace_id}: {said}")
                else:
                    turn = said.last
                    row = LogRow(trace_id, "".join(inputs[:1]), turn.output, latency_ms=turn.latency_ms)
                    row.context, row.tool_calls = to_builtins(turn.context or None), to_builtins(turn.tool_calls)
                    yield row

    def _entries(self, path: Path) -> Iterator[tuple[int | None, Any]]:
        if path.suffix.lower() == ".parquet":
            return enumerate(_parquet(path), 1)
        if path.suffix.lower() == ".log":
            return jsonl_items(path)
        header, rows = read_rows(path, self._names.ours)
        if header is None:
            return rows
        fields = {cell: self._names[cell] for cell in header.cells}
        # A table leaves out its empty cells, and an empty answer is still an answer.
        empty = {cell: "" for cell, field in fields.items() if field == "output"}
        return (
            (line, empty | values if isinstance(values, dict) else values)
            for line, values in with_plain_numbers(self._without_totals(rows), fields)
        )

    def _without_totals(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A row that has an answer is a call, whatever it looks like."""
        for line, row in rows:
            cells = row.cells if isinstance(row, Totals) else row
            if isinstance(cells, dict) and TOTAL.fullmatch(next(iter(cells.values()), "")):
                said = ("output", "tool_calls") if isinstance(row, Totals) else ("input", "output", "tool_calls")
                if not any(self._names[column] in said for column in cells):
                    continue
            yield line, cells

    def query(self, sql: str) -> list[dict[str, Any]]:
        """On a copy with our names for the columns, in a database that can reach no file."""
        self._database = database = self._database or self._copied()
        if self._bad_time and "timestamp" in sql.lower():  # its row would be left out of the answer
            raise Invalid(self._bad_time)
        timer = Timer(QUERY_SECONDS, database.interrupt)
        timer.start()
        try:
            found = database.execute(sql)
            return [
                dict(zip((column[0] for column in found.description), row, strict=True)) for row in found.fetchall()
            ]
        except Exception as error:
            raise Invalid(str(error)) from None
        finally:
            timer.cancel()

    def _copied(self) -> Any:
        scratch = Path(self._workspace.enter_context(TemporaryDirectory()))
        with (scratch / "rows.jsonl").open("wb") as copy:
            copy.writelines(encode(self._for_sql(row)) + b"\n" for row in self.since({}) if isinstance(row, LogRow))
        database = _duckdb(str(scratch / "logs.db"))
        self._workspace.callback(database.close)
        texts = ", ".join(f"{name}: 'VARCHAR'" for name in ("id", "input", "output", "model", "timestamp"))
        table = self._table.replace('"', '""')
        database.execute(
            f'CREATE TABLE "{table}" AS SELECT * REPLACE (TRY_CAST("timestamp" AS TIMESTAMP) AS "timestamp") '
            f"FROM read_json(?, columns = {{{texts}, latency_ms: 'DOUBLE'}}, ignore_errors = true)",
            [str(scratch / "rows.jsonl")],
        )
        database.execute("SET enable_external_access = false; SET lock_configuration = true")
        return database

    def _for_sql(self, row: LogRow) -> dict[str, Any]:
        moment = None
        try:
            if row.timestamp not in (None, ""):
                moment = read_moment(str(row.timestamp)).astimezone(UTC).replace(tzinfo=None)
        except (Invalid, OverflowError) as error:
            self._bad_time = self._bad_time or f"the timestamp of the row {row.id} cannot be read: {error}"
        texts = {"id": row.id, "input": row.input, "output": row.output, "model": row.model}
        return texts | {"timestamp": moment, "latency_ms": row.latency()}


class _Place:
    """A file and line that is put in words only when it is needed."""

    def __init__(self, name: str) -> None:
        self.name, self.line = name, 0

    def __str__(self) -> str:
        return f"{self.name}:{self.line}"


def _as_typed(line: bytes, error: ValueError) -> Any:
    """A line that is not strictly JSON, by the rules of any other JSONL file. Raises `error` if it breaks those too."""
    with suppress(ValueError):
        text = line.decode("utf-8-sig").strip()
        return _NO_ROW if not text or text.startswith(COMMENT_LINE) else plain(parse_json(text))
    raise error


def _is_read_by_line(path: Path) -> bool:
    """Traces are not, nor is one JSON document, nor a file with no line feed to go on from."""
    with path.open("rb") as file:
        start = file.read(SEAL)
    holds_traces = b'"resourcespans"' in start[:100].lower().replace(b"_", b"")
    return not (holds_traces or _ONE_DOCUMENT.match(start) or b"}\r{" in start)


def _seal(file: BinaryIO, offset: int) -> str:
    file.seek(0)
    start = file.read(min(offset, SEAL))
    file.seek(max(0, offset - SEAL))
    return digest(start + file.read(min(offset, SEAL)))


def _duckdb(path: str) -> Any:
    try:
        import duckdb
    except ImportError:
        raise missing_extra("Reading Parquet, or querying log files,", "watch") from None
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": "300MB",
    }
    return duckdb.connect(path, config=config)


def _parquet(path: Path) -> Iterator[Any]:
    with _duckdb(":memory:") as database:
        try:
            found = database.execute("SELECT to_json(log) FROM read_parquet(?) AS log", [str(path)])
            while rows := found.fetchmany(10_000):
                yield from (decode(row[0]) for row in rows)
        except Exception as error:
            yield Invalid(f"the file cannot be read: {error}")
