"""Logs in PostgreSQL or ClickHouse.

The cursor holds a count and a checksum of each hour's rows. An hour is read again when they change, so a row is found
however late it comes.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from evalgate.calls.http import parse_url
from evalgate.core.errors import EvalGateError, Invalid, missing_extra
from evalgate.suite.format import Production
from evalgate.watch.logs.rows import QUERY_SECONDS, Cursor, LogRow, Names


class _Database:
    dialect: str
    hour: ClassVar[str]  # SQL, of the timestamp {}
    checksum: ClassVar[str]  # of the ids {}

    def __init__(self, production: Production) -> None:
        self._table, self._names = ".".join(map(_quoted, production.table.split("."))), Names(production.columns)

    def _rows(self, sql: str, seconds: int | None = None) -> Iterator[Sequence[Any]]:
        """The columns' names, and then each row."""
        raise NotImplementedError

    def since(self, cursor: Cursor) -> Iterator[LogRow | Invalid]:
        with self._explained():
            [columns] = self._rows(f"SELECT * FROM {self._table} LIMIT 0")
            theirs = {field: _quoted(column) for column in columns if (field := self._names[column])}
            if absent := [field for field in ("id", "input", "output", "timestamp") if field not in theirs]:
                raise Invalid(
                    f"it has no {absent[0]}. Its columns are: {', '.join(columns)}. Map one with production.columns."
                )
            hour = self.hour.format(theirs["timestamp"])
            _, *sums = self._rows(
                f"SELECT {hour}, count(*), {self.checksum.format(theirs['id'])} FROM {self._table} GROUP BY 1"
            )
            marks = {str(int(number)): f"{count} {checksum}" for number, count, checksum in sums}
            changed = [number for number, mark in marks.items() if cursor.get(number) != mark]
            if not changed:
                return
            where = f" WHERE {hour} IN ({', '.join(changed)})" if len(changed) < len(marks) else ""
            del theirs["timestamp"]
            rows = self._rows(f"SELECT {', '.join(theirs.values())} FROM {self._table}{where}")
            names = next(rows)
            for values in rows:
                try:
                    yield self._names.row(dict(zip(names, values, strict=True)), "(no id)")
                except Invalid as error:
                    yield Invalid(f"the row {values[list(theirs).index('id')]}: {error}")
            cursor.update(marks)

    def query(self, sql: str) -> list[dict[str, Any]]:
        try:
            names, *rows = self._rows(sql, QUERY_SECONDS)
        except Exception as error:
            raise Invalid(str(error)) from None
        return [dict(zip(names, row, strict=True)) for row in rows]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each driver has its own
            raise EvalGateError(f"Cannot read the logs in {self._table}: {' '.join(str(error).split())}") from None


class Postgres(_Database):
    dialect = "postgres"
    hour = "coalesce(floor(extract(epoch from {}::timestamptz) / 3600), -1)::bigint"
    checksum = "sum(hashtext({}::text))"

    def __init__(self, production: Production, url: str) -> None:
        super().__init__(production)
        try:
            import psycopg
        except ImportError:
            raise missing_extra("Reading logs from PostgreSQL", "postgres") from None
        with self._explained():
            self._connection = psycopg.connect(re.sub(r"^postgresql\+\w+", "postgresql", url), connect_timeout=10)
            self._connection.read_only = True

    def _rows(self, sql: str, seconds: int | None = None) -> Iterator[Sequence[Any]]:
        with self._connection.transaction(), self._connection.cursor("logs") as cursor:
            self._connection.execute("SELECT set_config('statement_timeout', %s, true)", [f"{seconds or 0}s"])
            cursor.itersize = 5000
            cursor.execute(sql.encode())
            yield [column.name for column in cursor.description or ()]
            yield from cursor

    def close(self) -> None:
        self._connection.close()


class ClickHouse(_Database):
    dialect = "clickhouse"
    hour = "ifNull(intDiv(toInt64(toUnixTimestamp(parseDateTimeBestEffortOrNull(toString({})))), 3600), -1)"
    checksum = "sum(cityHash64(toString({})))"

    def __init__(self, production: Production, values: Mapping[str, str]) -> None:
        super().__init__(production)
        try:
            from clickhouse_connect import get_client
        except ImportError:
            raise missing_extra("Reading logs from ClickHouse", "watch") from None
        if not (address := values.get("CLICKHOUSE_URL")):
            raise Invalid("CLICKHOUSE_URL is not set.")
        if address.startswith("chdb:"):
            where: dict[str, Any] = {"interface": "chdb", "path": address.removeprefix("chdb:")}
        else:
            url = parse_url(address)
            where = {"interface": url.scheme, "host": url.host, "port": url.port, "proxy_path": url.path.rstrip("/")}
            where["username"] = values.get("CLICKHOUSE_USER") or url.user or "default"
            where["password"] = values.get("CLICKHOUSE_PASSWORD") or url.password or ""
        if name := values.get("CLICKHOUSE_DATABASE"):
            where["database"] = name
        with self._explained():
            self._client = get_client(**where)

    def _rows(self, sql: str, seconds: int | None = None) -> Iterator[Sequence[Any]]:
        wanted = {"max_block_size": 8192, "max_threads": 2} | ({"max_execution_time": seconds} if seconds else {})
        known = self._client.server_settings
        settings = {name: value for name, value in wanted.items() if name in known and not known[name].readonly}
        if sql.endswith("LIMIT 0"):  # an empty result names no column
            yield [row[0] for row in self._client.query(f"DESCRIBE ({sql})").result_rows]
            return
        with self._client.query_row_block_stream(sql, settings=settings) as stream:
            yield stream.source.column_names
            for block in stream:
                yield from block

    def close(self) -> None:
        self._client.close()


def _quoted(name: str) -> str:
    if not name or set(name) & set('"\\\0'):
        raise Invalid(f"{name!r} cannot be the name of a table or a column.")
    return f'"{name}"'
