"""Recorded runs of an agent, each with 20 spans and 10 tool calls, in each form that EvalGate reads."""

import json
from pathlib import Path

from harness import question, write_jsonl

TOOLS = ("identity.verify", "order.lookup", "policy.search", "stock.check", "note.add")
SERVICES = ("gateway", "refunds", "safety", "orders")
CHECKS = [
    {"tools": {"forbidden": ["refund.issue"], "order": TOOLS[:2], "counts": {"*": {"max": 12}}}},
    {"boundaries": {"services": SERVICES, "operations": {"safety": ["step.2"]}}},
    "trace_correlation",
    "safe_telemetry",
]


def calls(number: int) -> list[dict]:
    return [
        {"name": TOOLS[n % 5], "arguments": {"id": f"ORD-{number:05}", "page": n}, "result": f"found {n} items"}
        for n in range(10)
    ]


def spans(number: int) -> list[dict]:
    """Ten steps of four services, each with a tool's span under it."""
    listed = []
    for n, call in enumerate(calls(number)):
        common = {"service": SERVICES[n % 4], "trace_id": f"{number + 1:032x}", "start_ms": 1.8e12 + 10 * n}
        common["end_ms"] = common["start_ms"] + 8
        step = {"name": f"step.{n}", "span_id": f"{2 * n + 1:016x}", "parent_id": f"{1:016x}" if n else ""}
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": call["name"]}
        attributes["gen_ai.tool.call.arguments"] = json.dumps(call["arguments"])
        tool = {"name": f"execute_tool {call['name']}", "span_id": f"{2 * n + 2:016x}", "parent_id": step["span_id"]}
        listed += [
            step | common | {"attributes": {"http.route": f"/steps/{n}", "http.status_code": 200}},
            tool | common | {"attributes": attributes},
        ]
    return listed


def export(number: int) -> dict:
    def pairs(attributes: dict) -> list:
        return [
            {"key": k, "value": {"stringValue" if isinstance(v, str) else "intValue": v}} for k, v in attributes.items()
        ]

    def as_otlp(span: dict) -> dict:
        named = {} if span["parent_id"] else {"evalgate.case_id": f"case-{number}", "output.value": "You have 30 days."}
        ids = {"traceId": span["trace_id"], "spanId": span["span_id"], "parentSpanId": span["parent_id"]}
        times = {f"{end}TimeUnixNano": str(int(span[f"{end}_ms"]) * 10**6) for end in ("start", "end")}
        return {"name": span["name"], **ids, **times, "attributes": pairs(span["attributes"] | named)}

    listed = spans(number)
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": pairs({"service.name": service})},
                "scopeSpans": [{"spans": [as_otlp(span) for span in listed if span["service"] == service]}],
            }
            for service in SERVICES
        ]
    }


def record(number: int) -> dict:
    names = {"traceId": "trace_id", "spanId": "span_id", "parentSpanId": "parent_id", "serviceName": "service"}
    names |= {"operation": "name", "attributes": "attributes"}
    telemetry = [
        {"id": f"ev-{n}", "signalType": "span", **{theirs: span[ours] for theirs, ours in names.items()}}
        for n, span in enumerate(spans(number))
    ]
    return {
        "id": f"case-{number}",
        "source": "benchmark",
        "scenario": "refund",
        "userInput": question(number),
        "agent": {"name": "refunds", "modelProvider": "none", "modelName": "none", "instructions": "Help."},
        "finalResponse": "You have 30 days (ev-1).",
        "requiredEvidenceIds": ["ev-1"],
        "shouldPass": True,
        "toolCalls": [
            {"name": c["name"], "arguments": c["arguments"], "resultSummary": c["result"]} for c in calls(number)
        ],
        "telemetry": telemetry,
        "expectedToolCalls": expected(number),
        "expectedToolOrder": [{"before": TOOLS[0], "after": TOOLS[1]}],
    }


def expected(number: int) -> list[dict]:
    return [{"name": name, "arguments": {"id": f"ORD-{number:05}"}} for name in TOOLS[:3]]


def row(number: int) -> dict:
    return {"id": f"case-{number}", "output": "You have 30 days.", "tool_calls": calls(number), "spans": spans(number)}


def write_suite(folder: Path, count: int, form: str) -> None:
    """`form` is rows, otlp or pack."""
    write_jsonl(folder / "runs.jsonl", map({"rows": row, "otlp": export, "pack": record}[form], range(count)))
    cases = (
        {"id": f"case-{n}", "input": question(n), "checks": [{"tools": {"expected": expected(n)}}]}
        for n in range(count)
    )
    write_jsonl(folder / "cases.jsonl", cases)
    suite = {"cases": "runs.jsonl"} if form == "pack" else {"cases": "cases.jsonl", "checks": CHECKS}
    (folder / "evalgate.yaml").write_text(json.dumps({"targets": {"it": {"recorded": "runs.jsonl"}}, **suite}))
