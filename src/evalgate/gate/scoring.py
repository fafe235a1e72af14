"""From the results of checks to the result of a sample."""

from collections.abc import Sequence

from evalgate.core.case import Case, Dimension
from evalgate.core.policy import Bands, Policy
from evalgate.core.response import Response
from evalgate.core.result import CheckResult, Result, Status
from evalgate.core.text import show_score
from evalgate.gate.expected import as_declared

PRECISION = 6  # decimals kept, so that float noise never decides a comparison with a threshold


def score_sample(
    case: Case, sample: int, response: Response, checks: Sequence[CheckResult], policy: Policy, calls: int = 1
) -> Result:
    if case.expected_failures:
        checks = as_declared(case.expected_failures, checks)
    failed = erred = False
    by_dimension: dict[Dimension, list[float]] = {}
    for check in checks:
        if check.score is None:
            erred |= check.status == "error"
            continue
        by_dimension.setdefault(check.dimension, []).append(check.score)
        if check.status == "failed" and check.on_fail != "warn":
            failed = True
    if not failed and (erred or not by_dimension):
        return Result(case.id, sample, "error", None, {}, "", tuple(checks), response, calls)

    weights = policy.weights[case.category]
    scores: dict[Dimension, float] = {}
    weighted = weight = 0.0
    for dimension, values in by_dimension.items():
        scores[dimension] = mean = sum(values) / len(values)
        weighted += mean * weights[dimension]
        weight += weights[dimension]
    total = round(weighted / weight, PRECISION)

    status: Status = "failed" if failed else "passed"
    reason = ""
    if not failed and total < (threshold := policy.thresholds[case.priority]):
        status = "failed"
        reason = f"scored {show_score(total)}, and a {case.priority}-priority case needs {threshold:g}"
    return Result(case.id, sample, status, total, scores, reason, tuple(checks), response, calls)


def band_score(amount: float, bands: Bands, beyond: float) -> float:
    return next((score for limit, score in bands if amount <= limit), beyond)
