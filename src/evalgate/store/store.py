"""Reading and writing one project's runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
from sqlalchemy import URL, Executable

from evalgate.core.case import Case
from evalgate.core.codec import digest, encode
from evalgate.core.result import Result
from evalgate.core.run import Batch, Run
from evalgate.core.summary import Summary
from evalgate.store import queries, tables
from evalgate.store.database import (
    DEFAULT_PROJECT,
    PROJECT_VARIABLE,
    ROLE_VARIABLE,
    URL_VARIABLE,
    Database,
    StoreError,
    locate,
)
from evalgate.store.schema import ensure_current

LATEST = "latest"
KEPT_CASES = 4 * 2**20  # bytes
BATCHES_AT_ONCE = 20  # in a transaction: few enough that other runs never wait long

_CASE = msgspec.json.Decoder(Case)
_RESULT = msgspec.json.Decoder(Result)


class Damaged(StoreError):
    """What the store holds is not what was written to it."""


class NoSuchRun(StoreError):
    """No stored run has that name."""


class StoredRun(NamedTuple):
    run: Run
    summary: Summary | None  # None while it runs, and if it was killed


class Found(NamedTuple):
    """The stored results of a batch, by (position, sample)."""

    intact: dict[tuple[int, int], Result]
    edited: set[tuple[int, int]]


class Store:
    def __init__(self, where: URL | Database, project: str = DEFAULT_PROJECT, role: str | None = None) -> None:
        """A Database is used as it is, for its own project, and is left open."""
        self._is_borrowed = isinstance(where, Database)
        self.database = where if isinstance(where, Database) else Database(where).of(project, role)
        self._written: dict[str, bytes] = {}  # the first cases that it stored, which a run reads back twice
        self._room = KEPT_CASES
        self.url, self.project = self.database.url, self.database.project
        try:
            if not self._is_borrowed:
                ensure_current(self.database.of(project))
        except BaseException:
            self.database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_borrowed:
            self.database.close()

    def reopened(self) -> "Store":
        """For use after this one may have been closed."""
        return self if self._is_borrowed else Store(self.url, self.project, self.database.role)

    def add_prompt(self, text: str) -> str:
        """Returns its hash, which is its version."""
        body = text.encode()
        with self.database.writing() as connection:
            self.database.upsert(connection, tables.prompts, [(self.project, digest(body), body)])
        return digest(body)

    def add_batches(self, run_id: str, planned: Iterator[tuple[Batch, list[bytes]]]) -> None:
        """Store planned work. Each batch comes with the encoded case of each of its entries."""
        while group := list(islice(planned, BATCHES_AT_ONCE)):
            cases, batches = [], []
            for batch, bodies in group:
                cases += [(self.project, entry.hash, body) for entry, body in zip(batch.cases, bodies, strict=True)]
                batches.append(self._batch_row(run_id, batch))
            cases.sort(key=lambda row: row[1])  # in one order, two runs that share cases cannot deadlock
            with self.database.writing() as connection:
                self.database.upsert(connection, tables.cases, cases)
                self.database.upsert(connection, tables.batches, batches)
            self._room -= sum(len(body) for _, _, body in cases)
            if self._room > 0:
                self._written.update((name, body) for _, name, body in cases)

    def add_plan(self, run_id: str, batches: Sequence[Batch]) -> None:
        """A later round, whose cases are stored already."""
        with self.database.writing() as connection:
            self.database.upsert(connection, tables.batches, [self._batch_row(run_id, batch) for batch in batches])

    def _batch_row(self, run_id: str, batch: Batch) -> tuple[Any, ...]:
        plan = encode(batch)
        return self.project, run_id, batch.number, digest(run_id.encode() + plan), plan

    def add_run(self, run: Run) -> None:
        """Do this after its first round is stored, so that no run is ever seen with half a plan."""
        snapshot = encode(run)
        row = {"project_id": self.project, "suite": run.suite, "target": run.target_name, "created_at": run.created_at}
        sealed = {"id": run.id, "digest": digest(run.id.encode() + snapshot), "snapshot": snapshot}
        listed = {name: getattr(run, name) for name in ("prompt", "simulated", "is_baseline", "cases")}
        with self.database.writing() as connection:
            connection.execute(tables.runs.insert(), row | sealed)
            connection.execute(tables.overviews.insert(), row | listed | {"run_id": run.id})

    def add_results(self, run_id: str, results: Iterable[tuple[int, Result]]) -> None:
        """Each comes with its case's position, and replaces a result with its key only if that one erred."""
        rows, salt = [], run_id.encode()
        for position, result in results:
            evidence = encode(result)
            key = self.project, run_id, position, result.sample
            rows.append(key + _index_of(result) + (digest(salt + evidence), evidence))
        with self.database.writing() as connection:
            self.database.upsert(connection, tables.results, rows)

    def discard_results(self, run_id: str, keys: Iterable[tuple[int, int]]) -> None:
        rows = [{"project": self.project, "run": run_id, "case": position, "draw": sample} for position, sample in keys]
        with self.database.writing() as connection:
            connection.execute(queries.DISCARD_RESULT, rows)

    def set_summary(self, run_id: str, summary: Summary | None) -> None:
        """None reopens the run."""
        of_run = {"project": self.project, "run": run_id}
        with self.database.writing() as connection:
            for each in (None, summary) if summary else (None,):  # PostgreSQL lets no summary replace another
                values = {"verdict": each and each.verdict, "summary": each and encode(each)}
                connection.execute(queries.UPDATE_RUN, of_run | values)
            figures = {name: summary and getattr(summary, name) for name in ("verdict", "passed", "score", "cost")}
            figures["summary"] = summary and digest(encode(summary))
            figures["stopped"] = summary and summary.stopped is not None
            figures["latency_ms"] = summary and summary.latency_ms and summary.latency_ms.p50
            figures["unsafe"] = summary and connection.scalar(queries.COUNT_UNSAFE, of_run)
            connection.execute(queries.UPDATE_OVERVIEW, of_run | figures)

    def _fetch(self, query: Executable, **values: Any) -> Sequence[Any]:
        with self.database.reading() as connection:
            return connection.execute(query, {"project": self.project, **values}).all()

    def runs(
        self, limit: int, suite: str | None = None, target: str | None = None, verdict: str | None = None
    ) -> Iterator[StoredRun | Damaged]:
        """The newest first."""
        for row in self._fetch(queries.newest_runs(limit, suite, target, verdict=verdict)):
            try:
                yield _stored_run(row)
            except Damaged as error:
                yield error

    def run(self, name: str, suite: str | None = None, target: str | None = None) -> StoredRun:
        """The run whose id starts with `name`, or the "latest" of that suite and target."""
        query = queries.newest_runs(1, suite, target) if name == LATEST else queries.newest_runs(2, prefix=name)
        rows = self._fetch(query)
        advice = "List them with: evalgate runs"
        if not rows:
            raise NoSuchRun(f'No stored run matches "{name}". {advice}')
        if len(rows) > 1:
            raise StoreError(f'More than one run starts with "{name}". {advice}')
        return _stored_run(rows[0])

    def prompt(self, run: Run) -> str | None:
        return self.text(run, run.prompt, "prompt")

    def text(self, run: Run, name: str | None, what: str) -> str | None:
        """What `add_prompt` stored under this hash."""
        if name is None:
            return None
        if (text := self.intact_text(name)) is None:
            raise Damaged(f"The {what} of run {run.id} was edited or removed.")
        return text

    def intact_text(self, name: str) -> str | None:
        rows = self._fetch(queries.PROMPT, hash=name)
        return rows[0].body.decode() if rows and _is_intact(rows[0].body, name) else None

    def batches(self, run: Run) -> Iterator[Batch]:
        """The whole plan, in order."""
        number = cases = 0
        while rows := self._fetch(queries.BATCHES, run=run.id, start=number):
            for row in rows:
                batch = batch_in(row, run.id)
                if batch.number != number:
                    raise Damaged(f"Part of the plan of run {run.id} was removed.")
                number, cases = number + 1, cases + len(batch.cases)
                yield batch
        if cases < run.cases:
            raise Damaged(f"Part of the plan of run {run.id} was removed.")

    def cases(self, batch: Batch) -> list[Case]:
        """The case of each entry."""
        if all(entry.hash in self._written for entry in batch.cases):
            return [_CASE.decode(self._written[entry.hash]) for entry in batch.cases]
        rows = self._fetch(queries.CASES, hashes=[entry.hash for entry in batch.cases])
        intact = {name: _CASE.decode(body) for name, body in rows if _is_intact(body, name)}
        if lost := [entry.id for entry in batch.cases if entry.hash not in intact]:
            raise Damaged(f'The stored case "{lost[0]}" was edited or removed.')
        return [intact[entry.hash] for entry in batch.cases]

    def results(self, run_id: str, batch: Batch, *, only_erred: bool = False) -> Found:
        query = queries.ERRED_RESULTS if only_erred else queries.RESULTS
        entries = {entry.position: entry for entry in batch.cases}
        low, high = min(e.first_sample for e in batch.cases), max(e.first_sample + e.samples for e in batch.cases) - 1
        found, salt = Found({}, set()), run_id.encode()
        rows = self._fetch(query, run=run_id, first=min(entries), last=max(entries), low=low, high=high)
        for row in map(tuple, rows):
            key = row[:2]
            entry = entries.get(key[0])
            if entry is None or not 0 <= key[1] - entry.first_sample < entry.samples:
                continue
            if (result := result_in(row, salt)) and result.id == entry.id:
                found.intact[key] = result
            else:
                found.edited.add(key)
        return found

    def add_replies(self, replies: dict[str, str]) -> None:
        bodies = sorted((request, reply.encode()) for request, reply in replies.items())
        rows = [(self.project, request, digest(request.encode() + body), body) for request, body in bodies]
        with self.database.writing() as connection:
            self.database.upsert(connection, tables.replies, rows)

    def put_records(self, records: Iterable[tuple[str, str, object]]) -> None:
        """Each is a kind, a name and a value. All are written, or none."""
        if rows := [(self.project, kind, name, encode(value)) for kind, name, value in records]:
            with self.database.writing() as connection:
                self.database.upsert(connection, tables.records, rows)

    def records(self, kind: str) -> dict[str, bytes]:
        return {name: bytes(body) for name, body in self._fetch(queries.RECORDS, kind=kind)}

    def record(self, kind: str, name: str) -> bytes | None:
        return next((bytes(row.body) for row in self._fetch(queries.RECORD, kind=kind, name=name)), None)

    def has_replies(self) -> bool:
        return bool(self._fetch(queries.ANY_REPLY))

    def reply(self, request: str) -> str | None:
        rows = self._fetch(queries.REPLY, request=request)
        return rows[0].body.decode() if rows and _is_intact(rows[0].body, rows[0].digest, request.encode()) else None

    def failed_cases(self, run_id: str) -> set[str]:
        return {row[0] for row in self._fetch(queries.FAILED_CASES, run=run_id)}

    def count_results(self, run_id: str) -> int:
        return int(self._fetch(queries.COUNT_RESULTS, run=run_id)[0][0])


def store_at(root: Path, values: Mapping[str, str], *, create: bool) -> Store:
    """The one that the environment's `values` name, or else that of the suite in the folder `root`."""
    url = locate(root, values.get(URL_VARIABLE), create=create)
    return Store(url, values.get(PROJECT_VARIABLE) or DEFAULT_PROJECT, values.get(ROLE_VARIABLE) or None)


def batch_in(row: Any, run_id: str) -> Batch:
    if not _is_intact(row.body, row.digest, run_id.encode()):
        raise Damaged(f"The plan of run {run_id} was edited.")
    return msgspec.json.decode(row.body, type=Batch)


def result_in(row: tuple[Any, ...], run_id: bytes) -> Result | None:
    """From the columns of `results` that follow the run's id. None if it was edited."""
    result = _RESULT.decode(row[-1]) if _is_intact(row[-1], row[-2], run_id) else None
    return result if result and result.sample == row[1] and _index_of(result) == row[2:-2] else None


def _index_of(result: Result) -> tuple[Any, ...]:
    """The columns that repeat a result's evidence, for queries."""
    erred = result.status != "passed" and result.erred
    unsafe = result.status == "failed" and any(c.status == "failed" and c.dimension == "safety" for c in result.checks)
    return result.id, result.purpose, result.status, result.score, erred, unsafe


def _is_intact(body: object, signature: str, salt: bytes = b"") -> bool:
    """The salt is the run's id, so that a row copied from another run is not intact."""
    return type(body) is bytes and digest(salt + body) == signature


def _stored_run(row: Any) -> StoredRun:
    if not _is_intact(row.snapshot, row.digest, row.id.encode()):
        raise Damaged(f"The snapshot of run {row.id} was edited.")
    try:
        summary = None if row.summary is None else msgspec.json.decode(row.summary, type=Summary)
    except ValueError:
        raise Damaged(f"The summary of run {row.id} was edited.") from None
    if row.verdict != (summary and summary.verdict):
        raise Damaged(f"The verdict of run {row.id} was edited.")
    return StoredRun(msgspec.json.decode(row.snapshot, type=Run), summary)
