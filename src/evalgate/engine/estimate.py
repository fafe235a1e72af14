"""What a run would take, with no call made."""

from collections import Counter

import msgspec
from msgspec import Struct

from evalgate.checks.checklist import Checklist
from evalgate.core.baseline import GIT
from evalgate.core.case import Case
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.core.response import Usage
from evalgate.core.summary import Calls
from evalgate.gate.regression import call_budget
from evalgate.suite.load import Suite

CHARACTERS = 4  # in a token
REPLY = 300  # tokens, of an answer or a verdict
TASK = 400  # tokens of our own in a judge's request


class Estimate(Struct, frozen=True):
    cases: int
    calls: Calls
    cost: float | None  # US dollars, of the calls that have a price; None if none has
    unpriced: tuple[str, ...]
    most_further_samples: int  # that a baseline may add, its own first round included


def estimate(suite: Suite, baseline: str | None = None) -> Estimate:
    """It counts no retry, tool step or second draw, and no saving by the cache or a blocked case."""
    target, checklist = suite.target.target, Checklist(suite.check_specs, suite.workspace)
    calls: Counter[str] = Counter()  # by judge, and "" for the target
    tokens: Counter[str] = Counter()
    for planned, body in suite.planned():
        case = msgspec.json.decode(body, type=Case)
        turns = 1 + len(case.follow_ups)
        asked = len(encode([case.input, case.messages, case.context, case.vars, case.follow_ups])) // CHARACTERS
        if not target.instant:
            calls[""] += planned.samples * turns
            before = len(suite.target.prompt or "") // CHARACTERS + REPLY * (turns - 1) // 2
            tokens[""] += planned.samples * turns * (asked + before)
        for step in checklist.steps_for(case) if suite.judges else ():
            for name, count in suite.judges.calls_of(step.check).items() if suite.judges else ():
                count *= planned.samples * (turns if step.check.turn == "each" else 1)
                calls[name] += count
                tokens[name] += count * (asked + REPLY * turns + TASK)
    costs = {}
    for name, count in calls.items():
        pricing = suite.judges.bench.judge(name).client.pricing if name and suite.judges else target.pricing()
        each = pricing and pricing(Usage(tokens[name] // count, REPLY))  # of one call, since a price may have tiers
        costs[name or "the target"] = None if each is None else each * count
    is_live = baseline in suite.file.targets or (baseline or "").startswith(GIT)
    known = [cost for cost in costs.values() if cost is not None]
    unpriced = tuple(name for name, cost in costs.items() if cost is None)
    return Estimate(
        suite.cases,
        Calls(calls[""], calls.total() - calls[""]),
        round(sum(known), 6) if known or not costs else None,
        unpriced,
        call_budget(suite.policy, suite.cases) + suite.results * is_live if baseline else 0,
    )


def require_prices(suite: Suite, max_cost: float | None) -> None:
    """An unknown cost is never zero, so a limit could not hold."""
    if max_cost is None:
        return
    models = {"the target": suite.target.target.pricing()}
    models |= {
        judge.settings.model: judge.client.pricing
        for judge in (suite.judges.bench.seated.values() if suite.judges else ())
    }
    for name, pricing in models.items():
        if pricing and pricing(Usage(1, 1)) is None:
            raise EvalGateError(f"--max-cost needs the price of {name}. Give it price: {{input: …, output: …}}.")
