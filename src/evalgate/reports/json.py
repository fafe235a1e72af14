"""summary.json, results.jsonl and a JSON file for each case."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict

from evalgate.core.codec import encode
from evalgate.core.result import CaseResults, CheckResult, Result
from evalgate.gate.versions import case_version
from evalgate.reports.report import Report
from evalgate.reports.words import reason_of


def indented(value: Any) -> str:
    return msgspec.json.format(encode(value), indent=2).decode() + "\n"


def summary_json(report: Report) -> Iterator[str]:
    yield indented(report.summary)


def results_jsonl(report: Report) -> Iterator[str]:
    for item in report.cases():
        yield "".join(encode(result_row(report, item, result)).decode() + "\n" for result in item.results)


def case_json(report: Report, item: CaseResults) -> str:
    return indented(case_record(report, item))


def case_record(report: Report, item: CaseResults) -> dict[str, Any]:
    results = [result_row(report, item, result) for result in item.results]
    return {
        "run_id": report.run.id,
        "status": item.status,
        "score": item.score,
        "case": item.case,
        "results": results,
    }


def result_row(report: Report, item: CaseResults, result: Result) -> dict[str, Any]:
    """Flat, so that a `recorded` target can replay it."""
    row: dict[str, Any] = {
        "id": result.id,
        "sample": result.sample,
        "status": result.status,
        "score": result.score,
        "input": item.case.input,
        "output": None,
    }
    if response := result.response:
        turn = asdict(response.last)
        if len(response.parts) > 1:
            of_all = ("output", "tool_calls", "sources", "usage", "evidence_gap", "turns", "whole")
            turn |= {name: getattr(response, name) for name in of_all} | {"spans": None, "context": None}
        turn["abandoned"] = response.abandoned or None
        turn |= {"cost": response.cost, "latency_ms": response.latency_ms, "input": None}
        row |= {name: v for name, v in turn.items() if v is not None and v is not False and v is not UNSET}
    if result.reason:
        row["reason" if result.response else "error"] = result.reason
    row["version"] = case_version(item.case, report.rules_version)
    if report.run.waives(item.case):
        row["waived"] = True
    if report.run.simulated:
        row["simulated"] = True
    if result.judgements:
        row["judgements"] = result.judgements
    row["scores"], row["checks"] = result.scores, list(map(_check_row, result.checks))
    return row


def _check_row(check: CheckResult) -> dict[str, Any]:
    row = asdict(check)
    del row["step"]
    row["reason"] = reason_of(check)
    row["marks"] = list(map(asdict, check.marks))
    for name in ("marks", "log", "expected", "required", "steering", "detail", "value"):
        if row[name] is None or (name != "value" and not row[name]):
            del row[name]
    return row
