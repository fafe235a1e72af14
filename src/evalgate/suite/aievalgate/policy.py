"""A gate policy, joined to the suite's own."""

from typing import Any

from msgspec.structs import replace

from evalgate.core.convert import shape
from evalgate.core.policy import MIN_METRICS, Policy
from evalgate.suite.aievalgate.formats import GatePolicy


def joined(own: Policy, written: Any, gates: list[GatePolicy]) -> Policy:
    """Where both set a rule, the stricter holds."""
    if not gates:
        return own
    stated = shape(written or {}, Policy)

    def setting(name: str, *theirs: Any) -> list[Any]:
        return [*theirs, *([getattr(own, name)] if name in stated else [])]

    minimums = {metric: [own.min_metrics[metric]] for metric in stated.get("min_metrics", ())}
    for metric, minimum in (pair for gate in gates for pair in gate.min_metrics.items()):
        minimums.setdefault(metric, []).append(max(minimum, 1))
    severities = setting("block_severities", *(gate.block_severities for gate in gates))
    return replace(
        own,
        ai_only=True,
        min_metrics=MIN_METRICS | {metric: max(values) for metric, values in minimums.items()},
        required_reviewers=tuple(
            dict.fromkeys([*own.required_reviewers, *(n for g in gates for n in g.required_reviewers)])
        ),
        min_reviewer_score=max(setting("min_reviewer_score", *(gate.min_reviewer_score for gate in gates))),
        block_severities=tuple(sorted(set().union(*severities))),
        require_all_reviewer_passes=any(
            setting("require_all_reviewer_passes", *(g.require_all_reviewer_passes for g in gates))
        ),
    )
