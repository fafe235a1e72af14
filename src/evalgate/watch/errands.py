"""A scan, a fix or a question that is stored by one process and carried out by another."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evalgate.core.errors import EvalGateError
from evalgate.engine.opening import suite_file
from evalgate.store.database import PROJECT_VARIABLE, URL_VARIABLE
from evalgate.store.store import store_at
from evalgate.watch.desk import Desk, open_desk

KIND = "errand"


class Errand(Struct, frozen=True):
    kind: Literal["scan", "fix", "ask"]
    subject: str  # for ask, the request
    follows: str | None = None  # the errand before it in a chat
    earlier: tuple[tuple[str, str], ...] = ()  # that chat's requests and conclusions
    target: str | None = None
    push: bool = False
    max_cost: float | None = None
    outcome: str | None = None
    failed: bool = False


def carry_out(path: Path, project: str, errand_id: str) -> None:
    """Its steps are stored as the investigation with the same id, and its outcome in the errand."""
    with suite_file(path, None) as (_, workspace):
        store = store_at(workspace.root, workspace.environment.values | {PROJECT_VARIABLE: project}, create=False)
    with store:
        if (stored := store.record(KIND, errand_id)) is None:
            raise EvalGateError(f"{store.database} has no request {errand_id}. Use the server's {URL_VARIABLE}.")
        errand = msgspec.json.decode(stored, type=Errand)
        try:
            with open_desk(path, errand.subject, errand.max_cost, project=project) as desk:
                desk.journal.id = errand_id
                errand = replace(errand, outcome=desk.scrub(_outcome(desk, errand)))
        except EvalGateError as error:
            errand = replace(errand, outcome=str(error), failed=True)
        store.put_records([(KIND, errand_id, errand)])


def _outcome(desk: Desk, errand: Errand) -> str:
    from evalgate.watch.agent import investigate
    from evalgate.watch.loop import fix_findings
    from evalgate.watch.scan import scan

    if errand.kind == "ask":
        return investigate(desk, errand.subject, target=errand.target, push=errand.push, earlier=errand.earlier)
    if errand.kind == "fix":
        findings = fix_findings(desk, target=errand.target, push=errand.push)
        return "\n".join(f"Finding {f.id}: {f.obstacle or f.stage}." for f in findings) or "No finding is open."
    report = scan(desk)
    return "\n".join([*report.totals("new finding"), *report.doubts()])
