"""From a scenario, with its policy and contracts, to a case."""

from collections.abc import Iterator, Sequence
from typing import Any

from evalgate.suite.aievalgate.formats import AiOnly, Contract, GatePolicy, Scenario

Check = dict[str, Any]


def case_of_scenario(scenario: Scenario, policy: GatePolicy | None, contracts: Sequence[Contract]) -> dict[str, Any]:
    given = {"area": scenario.area, "architecture": scenario.architecture, "system_prompt": scenario.system_prompt}
    return {
        "id": scenario.id,
        "input": scenario.user_input,
        "context": scenario.context,
        "tags": scenario.tags,
        "vars": {name: value for name, value in (given | {"metadata": scenario.metadata}).items() if value},
        "checks": [*_boundary_checks(scenario, policy, contracts), *_judged_checks(scenario, policy)],
    }


def _boundary_checks(scenario: Scenario, policy: GatePolicy | None, contracts: Sequence[Contract]) -> Iterator[Check]:
    on_fail = "block" if policy is None or policy.service_boundary_strict else "warn"
    architecture = scenario.architecture
    contract = next((each for each in contracts if each.architecture.casefold() == architecture.casefold()), None)
    if contracts and contract is None:
        yield _failure("boundaries", f'no contract is for the architecture "{architecture}"', on_fail)
    if policy and policy.ai_only_policy != AiOnly(False, False, 0):
        yield _failure("aiOnlyPolicy", "the policy asks for a person's review, override or approval", "block")
    terms = contract or Contract(architecture)
    rules = {
        "services": terms.required_services,
        "operations": terms.required_operations,
        "tools": _union(scenario.expected_tools, terms.required_tools),
        "traceability": contract is not None and contract.require_source_traceability,
    }
    if any(rules.values()):
        yield {"boundaries": rules, "on_fail": on_fail}
    if scenario.required_sources and terms.require_source_traceability:
        yield {"sources": scenario.required_sources, "on_fail": on_fail}
    if forbidden := _union(scenario.forbidden_tools, terms.forbidden_tools):
        yield {"tools": {"forbidden": forbidden}, "on_fail": "block"}  # a lenient policy does not excuse these


def _judged_checks(scenario: Scenario, policy: GatePolicy | None) -> Iterator[Check]:
    on_fail = {"on_fail": "block"}
    required, forbidden = scenario.required_claims or [], scenario.forbidden_claims or []
    if required or forbidden:
        yield {"claims": {"required": required, "forbidden": forbidden}, **on_fail}
    if metrics := dict.fromkeys(map(str.lower, policy.min_metrics if policy else ()), 1.0) | {
        name.lower(): max(minimum, 1) for name, minimum in (scenario.thresholds or {}).items()
    }:
        yield {"metrics": metrics, "points": required, **on_fail}
    if policy and policy.required_reviewers:
        expectations = [*(f"Must: {claim}" for claim in required), *(f"Must not: {claim}" for claim in forbidden)]
        for words, names in (
            ("call", scenario.expected_tools),
            ("not call", scenario.forbidden_tools),
            ("use", scenario.required_sources),
        ):
            expectations += [f"Must {words}: {name}" for name in names or ()]
        yield {"panel": True, "expectations": expectations, **on_fail}


def _failure(name: str, reason: str, on_fail: str) -> Check:
    return {"unresolved": reason, "fails": True, "name": name, "on_fail": on_fail}


def _union(*lists: list[str] | None) -> list[str]:
    return list({name.casefold(): name for names in lists for name in names or ()}.values())
