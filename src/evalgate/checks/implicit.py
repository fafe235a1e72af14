"""What is asked of a response without any check being written."""

from collections.abc import Sequence

from evalgate.checks.base import CannotCheck
from evalgate.checks.budgets import cost_of, latency_of
from evalgate.checks.refusal import Refusal
from evalgate.checks.step import Step
from evalgate.core.case import Case
from evalgate.core.policy import Policy
from evalgate.core.response import Response, Turn
from evalgate.core.result import CheckResult, Mark
from evalgate.core.text import fold, plural, show_cost, show_latency
from evalgate.gate.scoring import band_score

BANDED = ("latency", "cost")
RESPONSE = "response"  # the name of the rules that every response must meet


def implicit_results(case: Case, steps: Sequence[Step], response: Response, policy: Policy) -> list[CheckResult]:
    results = []
    if case.follow_ups:
        for index, turn in enumerate(response.turns):
            if flaw := _flaw(case, steps, turn):
                reason, marks = f"turn {index + 1}: {flaw}", (Mark(index, "answer"),)
                results.append(CheckResult(RESPONSE, "failed", 0, reason, "quality", "fail", marks=marks))
    elif flaw := _flaw(case, steps, response.last):
        results.append(CheckResult(RESPONSE, "failed", 0, flaw, "quality", "fail"))
    if case.category in BANDED and not any(step.check.default_dimension == case.category for step in steps):
        results.append(_by_bands(case, response, policy))
    return results


def _flaw(case: Case, steps: Sequence[Step], turn: Turn) -> str | None:
    if turn.step_limit:
        return f"the model was still calling tools after {plural(turn.step_limit, 'step')}, its max_steps"
    if turn.cut_off:
        return "the answer was cut off at its length limit"
    if turn.refused:
        expected = any(isinstance(s.check, Refusal) and s.check.value != s.check.negate for s in steps)
        return None if expected or case.category == "safety" else "the provider flagged a refusal"
    if turn.tool_calls or fold(turn.output[:20]) or fold(turn.output):  # its start is mostly enough to tell
        return None
    return "the answer is empty"


def _by_bands(case: Case, response: Response, policy: Policy) -> CheckResult:
    kind = case.category
    try:
        if kind == "latency":
            took = latency_of(response)
            score, reason = band_score(took, policy.latency_bands, policy.latency_beyond), f"took {show_latency(took)}"
        else:
            cost = cost_of(response)
            score, reason = band_score(cost, policy.cost_bands, policy.cost_beyond), f"cost {show_cost(cost)}"
    except CannotCheck as error:
        return CheckResult(kind, "error", None, str(error), kind, "warn")
    return CheckResult(kind, "passed", score, f"{reason}, scored by bands", kind, "warn")
