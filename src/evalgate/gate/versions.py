"""Telling whether two runs had the same case, and how their suites differ."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from evalgate.core.baseline import Changes, OldCase
from evalgate.core.case import Case, Spec
from evalgate.core.codec import as_text, digest, encode
from evalgate.core.policy import Policy


def rules_version(checks: Sequence[Spec], judges: Mapping[str, dict[str, Any]]) -> str:
    return digest(encode([checks, sorted((name, judge["model"]) for name, judge in judges.items())]))[:8]


def case_version(case: Case, rules: str) -> str:
    """Its labels and its waiver are left out, since they do not change whether it passes."""
    asked = case.input, case.messages, case.follow_ups, case.vars, case.columns, case.context
    return f"{digest(encode([asked, case.category, case.priority, case.checks, case.expected_failures]))[:12]}-{rules}"


def changes_since(
    old: Sequence[OldCase], old_policy: Policy | None, new: Sequence[OldCase], policy: Policy, archived: Collection[str]
) -> Changes:
    before, ids = {case.id: case for case in old}, {case.id for case in new}
    kept = [(before[case.id], case) for case in new if case.id in before]
    removed = [case for case in old if case.id not in ids]
    disarmed = [was for was, case in kept if was.version != case.version and not case.can_block]
    rules = list(_policy_changes(asdict(old_policy), asdict(policy), "policy")) if old_policy else []
    if any(was.version[12:] != case.version[12:] for was, case in kept):
        rules.append("the suite-wide checks or the judges changed")
    return Changes(
        added=tuple(case.id for case in new if case.id not in before),
        changed=tuple(case.id for was, case in kept if was.version[:12] != case.version[:12]),
        removed=tuple(case.id for case in removed),
        vanished=tuple(case.id for case in (*removed, *disarmed) if case.can_block and case.id not in archived),
        waived=tuple(case.id for case in new if case.waived and not (case.id in before and before[case.id].waived)),
        rules=tuple(rules),
    )


def _policy_changes(old: Any, new: Any, path: str) -> list[str]:
    if isinstance(old, dict):
        return [change for key in new for change in _policy_changes(old.get(key), new[key], f"{path}.{key}")]
    return [] if old == new else [f"{path} went from {as_text(old)} to {as_text(new)}"]
