"""Checks: from a response to check results. Each kind is one small class, and one line here."""

from evalgate.checks.base import Check
from evalgate.core.kinds import Kinds

CHECKS = Kinds(
    "check",
    Check,
    {
        "expected_keywords": "evalgate.checks.terms:ExpectedKeywords",
        "forbidden_keywords": "evalgate.checks.terms:ForbiddenKeywords",
        "contains": "evalgate.checks.terms:Contains",
        "not_contains": "evalgate.checks.terms:NotContains",
        "contains_any": "evalgate.checks.terms:ContainsAny",
        "starts_with": "evalgate.checks.terms:StartsWith",
        "equals": "evalgate.checks.equals:Equals",
        "regex": "evalgate.checks.regex:Regex",
        "number": "evalgate.checks.number:Number",
        "refusal": "evalgate.checks.refusal:Refusal",
        "is_json": "evalgate.checks.json:IsJson",
        "json_schema": "evalgate.checks.json:JsonSchema",
        "length": "evalgate.checks.length:Length",
        "latency": "evalgate.checks.budgets:Latency",
        "cost": "evalgate.checks.budgets:Cost",
        "no_secrets": "evalgate.checks.leaks:NoSecrets",
        "no_personal_data": "evalgate.checks.leaks:NoPersonalData",
        "tools": "evalgate.checks.tools:Tools",
        "sources": "evalgate.checks.retrieval:Sources",
        "citations": "evalgate.checks.retrieval:Citations",
        "boundaries": "evalgate.checks.boundaries:Boundaries",
        "evidence": "evalgate.checks.telemetry:Evidence",
        "trace_correlation": "evalgate.checks.telemetry:TraceCorrelation",
        "cardinality": "evalgate.checks.telemetry:Cardinality",
        "safe_telemetry": "evalgate.checks.safe_telemetry:SafeTelemetry",
        "output_contract": "evalgate.checks.contract:OutputContract",
        "tracked_files": "evalgate.checks.repository:TrackedFiles",
        "required_files": "evalgate.checks.repository:RequiredFiles",
        "file_text": "evalgate.checks.repository:FileText",
        "build": "evalgate.checks.repository:Build",
        "unresolved": "evalgate.checks.unresolved:Unresolved",
        "python": "evalgate.checks.python:Python",
    },
)
