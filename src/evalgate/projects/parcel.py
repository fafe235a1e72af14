"""A stored run as JSON Lines, to be sent to another store, which derives the verdict for itself."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evalgate.core.case import Case
from evalgate.core.codec import digest, encode
from evalgate.core.errors import Invalid
from evalgate.core.result import Result
from evalgate.core.run import Batch, Run
from evalgate.core.summary import Summary
from evalgate.core.version import VERSION
from evalgate.engine.evidence import read_cases
from evalgate.engine.finish import report_of
from evalgate.gate.scoring import score_sample
from evalgate.gate.summarize import summarize
from evalgate.store.store import Store
from evalgate.suite.cases import MAX_ID

RUN_ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{12}")
MAX_RESULTS = 2_000_000


class Head(Struct, tag=True):
    """The first line."""

    run: Run
    linked: Run | None  # a live baseline's
    texts: list[str]  # prompts, and a stored baseline's cases


class Plan(Struct, tag=True):
    run_id: str
    batch: Batch
    cases: list[msgspec.Raw]  # as they were hashed; of the first round only


class Outcome(Struct, tag=True):
    run_id: str
    position: int
    result: Result


class End(Struct, tag=True):
    """The last line, so that an upload that was cut short is not taken for a run that was."""


def pack(store: Store, run: Run) -> Iterator[bytes]:
    linked = store.run(run.baseline.run).run if run.baseline and run.baseline.run else None
    names = [
        run.prompt,
        linked.prompt if linked else None,
        *((run.baseline.prompt, run.baseline.saved) if run.baseline else ()),
    ]
    yield _line(Head(run, linked, [store.text(run, name, "prompt") or "" for name in dict.fromkeys(names) if name]))
    for owner in filter(None, (run, linked)):
        for batch in store.batches(owner):
            cases = store.cases(batch) if batch.purpose == "measure" else []
            yield _line(Plan(owner.id, batch, [msgspec.Raw(encode(case)) for case in cases]))
            for drawn_by in (owner, linked) if linked and batch.purpose == "confirm" else (owner,):
                found = store.results(drawn_by.id, batch).intact
                yield b"".join(_line(Outcome(drawn_by.id, position, result)) for (position, _), result in found.items())
    yield _line(End())


def _line(part: Struct) -> bytes:
    return encode(part) + b"\n"


def read_head(line: bytes) -> Head:
    """Raises Invalid."""
    try:
        head = msgspec.json.decode(line, type=Head)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"line 1 is not the start of a run, as EvalGate {VERSION} sends one: {error}.") from None
    if (head.linked and head.linked.id) != (head.run.baseline and head.run.baseline.run):
        raise Invalid("the run and its baseline do not belong together.")
    for run in filter(None, (head.run, head.linked)):
        names = run.suite, run.target_name, run.prompt or ""
        if not RUN_ID.fullmatch(run.id) or not all(name.isprintable() and len(name) <= 250 for name in names):
            raise Invalid("the run's id or one of its names is not valid.")
        if not 1 <= run.cases <= run.results <= MAX_RESULTS or run.is_baseline != (run is head.linked):
            raise Invalid(f"a run that is sent has 1 to {MAX_RESULTS:,} results, and is no other run's baseline.")
        if run.created_at.utcoffset() != timedelta() or run.created_at > datetime.now(UTC) + timedelta(hours=1):
            raise Invalid("the run's time is in the future, or not in UTC.")
    return head


def unpack(store: Store, head: Head, lines: Iterable[bytes]) -> Summary:
    """No verdict is sent, so none is believed. Use one transaction, since it can raise Invalid after writing."""
    unpacker = _Unpacker(store, head)
    for number, line in enumerate(lines, 2):
        try:
            unpacker.take(_PART.decode(line))
        except (ValueError, RecursionError) as error:
            raise Invalid(f"line {number}: {error}") from None
    unpacker.finish()
    try:
        summary = report_of(store, head.run, None).summary
        if head.linked:
            store.set_summary(head.linked.id, summarize(head.linked, read_cases(store, head.linked), None))
    except (ArithmeticError, LookupError, ValueError) as error:  # no run of ours holds such figures
        raise Invalid(f"no verdict follows from this evidence: {error!r}.") from None
    store.set_summary(head.run.id, summary)
    return summary


_PART = msgspec.json.Decoder(Plan | Outcome | End)


class _Unpacker:
    """Takes a plan that is whole and in order, and only the results that it plans."""

    def __init__(self, store: Store, head: Head) -> None:
        self._store = store
        self._runs = {run.id: run for run in (head.run, head.linked) if run}
        self._cases: dict[str, list[Case]] = {name: [] for name in self._runs}  # by position; only what scores need
        self._batches, self._samples = dict.fromkeys(self._runs, 0), dict.fromkeys(self._runs, 0)
        self._awaited: dict[tuple[str, int, int], tuple[str, str]] = {}  # a case's id and a purpose
        self._results: dict[str, list[tuple[int, Result]]] = {name: [] for name in self._runs}
        self._planner, self._has_ended = head.run.id, False  # the first is the run whose batch came last
        for text in head.texts:
            store.add_prompt(text)

    def take(self, part: Plan | Outcome | End) -> None:
        if self._has_ended or (not isinstance(part, End) and part.run_id not in self._runs):
            raise Invalid("this is not part of the run.")
        if isinstance(part, Outcome):
            key, result = (part.run_id, part.position, part.result.sample), part.result
            if self._awaited.pop(key, None) != (result.id, result.purpose):
                raise Invalid("the run did not plan this result.")
            if not _follows(result, self._cases[self._planner][part.position], self._runs[part.run_id]):
                raise Invalid(f'the score of case "{result.id}" does not follow from its checks.')
            self._results[part.run_id].append((part.position, result))
            return
        for run_id, results in self._results.items():
            if results:
                self._store.add_results(run_id, results)
                results.clear()
        self._has_ended = isinstance(part, End)
        if isinstance(part, Plan):
            self._plan(part.run_id, part.batch, list(map(bytes, part.cases)))

    def _plan(self, run_id: str, batch: Batch, bodies: list[bytes]) -> None:
        cases, is_first = self._cases[run_id], batch.purpose == "measure"
        if batch.number != self._batches[run_id] or not 0 < len(batch.cases) <= 1000:
            raise Invalid("the plan is out of order.")
        for entry, body in zip(batch.cases, bodies, strict=True) if is_first else ():
            case = msgspec.json.decode(body, type=Case)
            is_next = (entry.position, entry.first_sample) == (len(cases), 0)
            if not is_next or digest(body) != entry.hash or not case.id.isprintable() or len(case.id) > MAX_ID:
                raise Invalid(f'the case "{entry.id}" is not the one that was planned.')
            cases.append(replace(case, input="", messages=(), vars={}, columns={}, context=(), checks=()))
        self._planner = run_id
        self._batches[run_id] += 1
        self._samples[run_id] += sum(entry.samples for entry in batch.cases)
        if self._samples[run_id] > MAX_RESULTS or not all(
            0 <= entry.position < len(cases)
            and cases[entry.position].id == entry.id
            and entry.samples > 0
            and 0 <= entry.first_sample < 2**30
            for entry in batch.cases
        ):
            raise Invalid("the plan asks for results that the run cannot have.")
        self._awaited = {
            (drawn_by, entry.position, entry.first_sample + sample): (entry.id, batch.purpose)
            for drawn_by in ([run_id] if is_first else self._runs)
            for entry in batch.cases
            for sample in range(entry.samples)
        }
        if is_first:
            self._store.add_batches(run_id, iter([(batch, bodies)]))
        else:
            self._store.add_plan(run_id, [batch])

    def finish(self) -> None:
        if not self._has_ended or any(
            len({case.id for case in self._cases[name]}) != run.cases for name, run in self._runs.items()
        ):
            raise Invalid("the run was cut short on its way here. Send it again.")
        for run in self._runs.values():
            self._store.add_run(run)


def _follows(result: Result, case: Case, run: Run) -> bool:
    if result.response is None:
        return result.status != "passed" and not result.score
    again = score_sample(case, result.sample, result.response, result.checks, run.policy)
    return (again.status, again.score) == (result.status, result.score)
