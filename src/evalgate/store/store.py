"""Reading and writing one project's runs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from sqlalchemy import URL, ColumnElement, Table, and_, bindparam, func, select

from evalgate.core.case import Case
from evalgate.core.codec import digest, encode
from evalgate.core.result import Result
from evalgate.core.run import Batch, Run
from evalgate.core.summary import Summary
from evalgate.store import tables
from evalgate.store.database import Database, StoreError
from evalgate.store.schema import ensure_current

DEFAULT_PROJECT = "default"
LATEST = "latest"

_CASE = msgspec.json.Decoder(Case)
_RESULT = msgspec.json.Decoder(Result)


class Damaged(StoreError):
    """What the store holds is not what was written to it."""


class StoredRun(NamedTuple):
    run: Run
    summary: Summary | None  # None while it runs, and if it was killed


class Found(NamedTuple):
    """The stored results of a batch, by (position, sample)."""

    intact: dict[tuple[int, int], Result]
    edited: set[tuple[int, int]]


class Store:
    def __init__(self, url: URL, project: str = DEFAULT_PROJECT) -> None:
        self.url = url
        self._project = project
        self._database = Database(url)
        try:
            ensure_current(self._database)
        except BaseException:
            self._database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def _ours(self, table: Table, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return and_(table.c.project_id == self._project, *conditions)

    def _fetch(self, query: Any, **values: Any) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query, values).all()

    # Writing

    def add_prompt(self, text: str) -> str:
        """Returns its hash, which is its version."""
        body = text.encode()
        with self._database.writing() as connection:
            self._database.upsert(connection, tables.prompts, [(self._project, digest(body), body)])
        return digest(body)

    def add_batch(self, run_id: str, batch: Batch, cases: Sequence[bytes]) -> None:
        """Store planned work, with the encoded case of each entry."""
        body = encode(batch)
        # In one order, so that two runs that share cases cannot deadlock.
        rows = sorted((self._project, entry.hash, case) for entry, case in zip(batch.cases, cases, strict=True))
        with self._database.writing() as connection:
            self._database.upsert(connection, tables.cases, rows)
            row = (self._project, run_id, batch.number, _signed(run_id, body), body)
            self._database.upsert(connection, tables.batches, [row])

    def add_run(self, run: Run) -> None:
        """Do this after its first round is stored, so that no run is ever seen with half a plan."""
        snapshot = encode(run)
        insert = tables.runs.insert().values(
            project_id=self._project,
            id=run.id,
            suite=run.suite,
            target=run.target_name,
            created_at=run.created_at,
            digest=_signed(run.id, snapshot),
            snapshot=snapshot,
        )
        with self._database.writing() as connection:
            connection.execute(insert)

    def add_results(self, run_id: str, results: Sequence[tuple[int, Result, bytes]]) -> None:
        """Each is a case's position, a result, and that result encoded. It replaces any with its key."""
        rows = [
            (self._project, run_id, position, r.sample, *_index_of(r), _signed(run_id, evidence), evidence)
            for position, r, evidence in results
        ]
        with self._database.writing() as connection:
            self._database.upsert(connection, tables.results, rows)

    def set_summary(self, run_id: str, summary: Summary | None) -> None:
        update = tables.runs.update().where(self._ours(tables.runs, tables.runs.c.id == run_id))
        with self._database.writing() as connection:
            connection.execute(update.values(verdict=summary and summary.verdict, summary=summary and encode(summary)))

    # Reading

    def _newest(self, limit: int, *conditions: ColumnElement[bool]) -> Sequence[Any]:
        runs = tables.runs
        return self._fetch(
            select(runs).where(self._ours(runs, *conditions)).order_by(runs.c.created_at.desc()).limit(limit)
        )

    def runs(self, limit: int) -> Iterator[StoredRun | Damaged]:
        """The newest first."""
        for row in self._newest(limit):
            try:
                yield _stored_run(row)
            except Damaged as error:
                yield error

    def run(self, name: str, suite: str | None = None, target: str | None = None) -> StoredRun:
        """The run whose id starts with `name`, or the "latest" of that suite and target."""
        runs = tables.runs.c
        if name == LATEST:
            narrowed = [column == value for column, value in ((runs.suite, suite), (runs.target, target)) if value]
            rows = self._newest(1, *narrowed)
        else:
            rows = self._newest(2, runs.id.startswith(name, autoescape=True))
        if len(rows) != 1:
            cause = "More than one run starts with" if rows else "No stored run matches"
            raise StoreError(f'{cause} "{name}". List them with: evalgate runs')
        return _stored_run(rows[0])

    def prompt(self, run: Run) -> str | None:
        if run.prompt is None:
            return None
        prompts = tables.prompts
        rows = self._fetch(select(prompts.c.body).where(self._ours(prompts, prompts.c.hash == run.prompt)))
        if not rows or not _matches(rows[0].body, run.prompt):
            raise Damaged(f"The prompt of run {run.id} was edited or removed.")
        return str(rows[0].body.decode())

    def batches(self, run: Run) -> Iterator[Batch]:
        """The whole plan, in order."""
        batches = tables.batches
        wanted = self._ours(batches, batches.c.run_id == run.id, batches.c.number >= bindparam("start"))
        query = select(batches).where(wanted).order_by(batches.c.number).limit(32)
        number = cases = 0
        while rows := self._fetch(query, start=number):
            for row in rows:
                if not _matches(row.body, row.digest, run.id):
                    raise Damaged(f"The plan of run {run.id} was edited.")
                batch = msgspec.json.decode(row.body, type=Batch)
                if batch.number != number:
                    raise Damaged(f"Part of the plan of run {run.id} was removed.")
                number, cases = number + 1, cases + len(batch.cases)
                yield batch
        if cases < run.cases:
            raise Damaged(f"Part of the plan of run {run.id} was removed.")

    def cases(self, batch: Batch) -> list[Case]:
        """The case of each entry."""
        cases = tables.cases
        query = select(cases.c.hash, cases.c.body).where(self._ours(cases, cases.c.hash.in_(bindparam("hashes"))))
        bodies: dict[str, bytes] = dict(self._fetch(query, hashes=[entry.hash for entry in batch.cases]))
        for entry in batch.cases:
            if not _matches(bodies.get(entry.hash), entry.hash):
                raise Damaged(f'The stored case "{entry.id}" was edited or removed.')
        return [_CASE.decode(bodies[entry.hash]) for entry in batch.cases]

    def results(self, run_id: str, batch: Batch, *, only_erred: bool = False) -> Found:
        c = tables.results.c
        in_batch = c.run_id == run_id, c.position.between(batch.cases[0].position, batch.cases[-1].position)
        query = select(c.position, c.sample, c.digest, c.evidence, c.case_id, c.purpose, c.status, c.score, c.erred)
        query = query.where(self._ours(tables.results, *in_batch, *([c.erred] if only_erred else [])))
        ids = {entry.position: entry.id for entry in batch.cases}
        found = Found({}, set())
        for position, sample, signature, evidence, *index in self._fetch(query):
            result = _RESULT.decode(evidence) if _matches(evidence, signature, run_id) else None
            if result and (result.id, result.sample) == (ids.get(position), sample) and _index_of(result) == index:
                found.intact[position, sample] = result
            else:
                found.edited.add((position, sample))
        return found

    def count_results(self, run_id: str) -> int:
        results = tables.results
        return int(self._fetch(select(func.count()).where(self._ours(results, results.c.run_id == run_id)))[0][0])


def _index_of(result: Result) -> list[Any]:
    """The columns that repeat a result's evidence, for queries."""
    return [result.id, result.purpose, result.status, result.score, result.erred]


def _signed(run_id: str, body: bytes) -> str:
    """A digest that also changes if the row is copied from another run."""
    return digest(run_id.encode() + body)


def _matches(body: object, signature: str, run_id: str = "") -> bool:
    return isinstance(body, bytes) and _signed(run_id, body) == signature


def _stored_run(row: Any) -> StoredRun:
    if not _matches(row.snapshot, row.digest, row.id):
        raise Damaged(f"The snapshot of run {row.id} was edited.")
    try:
        summary = None if row.summary is None else msgspec.json.decode(row.summary, type=Summary)
    except ValueError:
        raise Damaged(f"The summary of run {row.id} was edited.") from None
    if row.verdict != (summary and summary.verdict):
        raise Damaged(f"The verdict of run {row.id} was edited.")
    return StoredRun(msgspec.json.decode(row.snapshot, type=Run), summary)
