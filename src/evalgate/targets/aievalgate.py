"""What a system did, in AiEvalGate's two formats: a run result, and an observability record."""

from typing import Any

from msgspec import Struct

from evalgate.core.convert import convert_quickly
from evalgate.core.response import Span
from evalgate.core.text import letters_of


class Camel(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    """A misspelt key is refused, since a list that is left out means that there were none."""


class _Call(Camel):
    name: str
    arguments: dict[str, Any] | None = None
    result_summary: str | None = None


class _ServiceTrace(Camel):
    service_name: str
    operation: str
    input_summary: str | None = None
    output_summary: str | None = None
    source_ids: list[str] | None = None
    metadata: dict[str, Any] | None = None

    def as_span(self) -> Span:
        told = {"input_summary": self.input_summary, "output_summary": self.output_summary}
        attributes = {key: value for key, value in (told | {"source_ids": self.source_ids}).items() if value}
        return Span(self.operation, self.service_name, attributes=(self.metadata or {}) | attributes)


class _RunResult(Camel):
    final_answer: str
    scenario_id: str | None = None
    retrieved_sources: list[str] | None = None
    retrieved_context: list[str] | None = None
    tool_calls: list[_Call] | None = None
    service_traces: list[_ServiceTrace] | None = None
    metadata: dict[str, Any] | None = None


class _Telemetry(Camel):
    id: str
    signal_type: str
    service_name: str
    operation: str
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    attributes: dict[str, Any] | None = None

    def as_span(self) -> Span:
        return Span(
            self.operation,
            self.service_name,
            (self.trace_id or "").strip(),
            (self.span_id or "").strip(),
            (self.parent_span_id or "").strip(),
            attributes=self.attributes or {},
            signal=self.signal_type.lower(),
            id=self.id,
        )


class _Observed(Camel):
    id: str
    final_response: str
    tool_calls: list[_Call] | None = None
    telemetry: list[_Telemetry] | None = None
    structured_output: Any = None


OBSERVED_KEYS = frozenset(map(letters_of, _Observed.__struct_fields__))


def is_record(row: dict[str, Any]) -> bool:
    keys = set(map(letters_of, row))
    return len(keys & {"finalresponse", "shouldpass", "userinput", "telemetry", "expectedfailedmetrics"}) >= 3


def fields_from_aievalgate(row: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of a turn and its id, or None if the row is in neither format. Raises Invalid."""
    keys = {letters_of(key): key for key in row}
    if "runresult" in keys and isinstance(inner := row[keys["runresult"]], dict):  # one of its artifacts
        return fields_from_aievalgate(inner)
    if "finalanswer" in keys and keys.keys() & {"scenarioid", "servicetraces", "retrievedsources"}:
        result = convert_quickly(row, _RunResult)
        return {
            "id": result.scenario_id,
            "output": result.final_answer,
            "tool_calls": _calls(result.tool_calls),
            "sources": result.retrieved_sources or [],
            "context": result.retrieved_context or [],
            "spans": [trace.as_span() for trace in result.service_traces or ()],
            "metadata": result.metadata or None,
        }
    if not is_record(row):
        return None
    observed = convert_quickly({key: row[key] for name, key in keys.items() if name in OBSERVED_KEYS}, _Observed)
    return {
        "id": observed.id,
        "output": observed.final_response,
        "tool_calls": _calls(observed.tool_calls),
        "spans": [item.as_span() for item in observed.telemetry or ()],
        "structured_output": observed.structured_output,
    }


def _calls(calls: list[_Call] | None) -> list[dict[str, Any]]:
    return [{"name": c.name, "arguments": c.arguments or {}, "result": c.result_summary} for c in calls or ()]
