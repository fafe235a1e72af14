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
        "python": "evalgate.checks.python:Python",
    },
)
