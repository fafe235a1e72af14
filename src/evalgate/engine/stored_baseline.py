"""Baselines that cannot be called again: a stored run, or an earlier results.jsonl."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct

from evalgate.core.baseline import Changes, OldCase
from evalgate.core.convert import convert_quickly, require_mapping
from evalgate.core.errors import EvalGateError, Invalid
from evalgate.core.policy import Policy
from evalgate.core.result import Status
from evalgate.core.run import Run
from evalgate.core.secrets import Masker
from evalgate.core.text import shorten
from evalgate.engine.evidence import read_cases
from evalgate.engine.pairing import KEPT_ANSWER, as_old
from evalgate.files.json import jsonl_items
from evalgate.files.text import mistake_in
from evalgate.gate.versions import rules_version
from evalgate.store.store import Store, StoredRun
from evalgate.targets import CALLING_NOTHING

LAST_SHIP = "last-ship"
POOLED = 20  # runs
_VERSION = ("the prompt", "the target's settings", "the target's code or files")


class Old(NamedTuple):
    label: str
    cases: list[OldCase]
    policy: Policy | None = None
    prompt: str | None = None
    simulated: bool = False
    changes: Changes | None = None  # to the suite, where its cases cannot show them


def last_ship(store: Store, suite: str, target: str) -> Run:
    """Of the same target, if one has shipped."""
    for name in (target, None):
        for stored in store.runs(200, suite, name, "ship"):
            if isinstance(stored, StoredRun) and not (stored.run.simulated or stored.run.filter):
                return stored.run
    raise EvalGateError(f'No run of "{suite}" has shipped yet, so there is no {LAST_SHIP}. Run it without a baseline.')


def from_run(store: Store, run: Run) -> Old:
    """With the samples of earlier runs of the same version."""
    judged: set[str] = set()
    cases = {case.id: case for case in _cases_of(store, run, judged)}
    recent = (stored.run for stored in store.runs(10 * POOLED, run.suite) if isinstance(stored, StoredRun))
    alike = [other for other in recent if other.created_at < run.created_at and _same_version(run, other)]
    pooled = alike[: POOLED - 1]
    for other in pooled:
        for case in _cases_of(store, other, judged):
            if case.id in cases and cases[case.id].version == case.version:
                cases[case.id].outcomes += [outcome for outcome in case.outcomes if outcome is not None]
    # The run may have been chosen for its luck, so the first pairs come from the whole pool.
    for number, case in enumerate(cases.values() if pooled else ()):
        start = number * run.samples % len(case.outcomes)
        case.outcomes = case.outcomes[start:] + case.outcomes[:start]
    label = f"run {run.id}" + (f" and {len(pooled)} before it" if pooled else "")
    return Old(label, list(cases.values()), run.policy, store.prompt(run), run.simulated)


def _cases_of(store: Store, run: Run, judged: set[str]) -> list[OldCase]:
    rules = rules_version(run.checks, run.judges)
    return [as_old(run, item, rules, judged) for item in read_cases(store, run)]


def _same_version(run: Run, other: Run) -> bool:
    """A replay adds no sample. Only a clean commit says what an application read, or what stood behind a URL."""
    if run.target.kind in CALLING_NOTHING or run.policy.thresholds != other.policy.thresholds:
        return False
    if run.target.kind == "http" and run.commit is None:
        return False
    if run.target.kind != "model" and any(each.commit and each.commit.dirty for each in (run, other)):
        return False
    same_commit = (run.commit and run.commit.sha) == (other.commit and other.commit.sha) or run.target.kind == "model"
    return same_commit and all(run.fingerprints.get(part) == other.fingerprints.get(part) for part in _VERSION)


class _Row(Struct):
    id: str
    status: Status
    input: str = ""
    output: str | None = None
    version: str = ""
    waived: bool = False
    simulated: bool = False
    latency_ms: float | None = None
    cost: float | None = None
    can_block: bool = False


def from_results(path: Path, unversioned: dict[tuple[str, str], str], masker: Masker) -> Old:
    """A row with no version is taken to be of today's case with its id and input, whose version `unversioned` has."""
    by_id: defaultdict[str, list[_Row]] = defaultdict(list)
    for line, item in jsonl_items(path):
        try:
            row = _read_row(item)
        except Invalid as error:
            raise mistake_in(path, line, f"this is not a row of results.jsonl: {error}") from None
        row.output = shorten(masker.mask(row.output or ""), KEPT_ANSWER)
        row.version, row.input = row.version or unversioned.get((row.id, row.input), "unknown"), ""
        by_id[row.id].append(row)
    if not by_id:
        raise mistake_in(path, None, "the file has no results.")
    simulated = any(row.simulated for rows in by_id.values() for row in rows)
    return Old(path.name, list(map(_as_old, by_id.values())), simulated=simulated)


def _read_row(item: Any) -> _Row:
    if isinstance(item, Invalid):
        raise item
    require_mapping("a row", item)
    checks = item["checks"] if isinstance(item.get("checks"), list) else []
    can_block = any(isinstance(check, dict) and check.get("on_fail") == "block" for check in checks)
    return convert_quickly(
        {name: item[name] for name in _Row.__struct_fields__ if name in item} | {"can_block": can_block}, _Row
    )


def _as_old(rows: list[_Row]) -> OldCase:
    outcomes = [None if row.status == "error" else row.status == "passed" for row in rows]
    telling = next((row for row in rows if row.status == "failed"), rows[0])
    latencies, costs = (
        [amount for row in rows if (amount := getattr(row, name)) is not None] for name in ("latency_ms", "cost")
    )
    return OldCase(
        telling.id,
        telling.version,
        any(row.can_block for row in rows),
        telling.waived,
        outcomes,
        True in outcomes and False not in outcomes,
        telling.output or "",
        fmean(latencies) if latencies else None,
        fmean(costs) if costs else None,
    )
