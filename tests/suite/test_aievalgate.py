import json

import pytest
from support import ROOT, findings

import evalgate

CLEAN, *_ = map(json.loads, (ROOT / "examples/incident-triage/pack.jsonl").read_text().splitlines())
SCENARIO = {"id": "s", "area": "refunds", "architecture": "Monolith", "userInput": "q", "requiredSources": ["policy"]}
CONTRACT = {"name": "c", "architecture": "monolith", "requiredServices": ["Safety"], "forbiddenTools": ["refund.issue"]}
POLICY = {
    "requiredReviewers": [],
    "minMetrics": {},
    "minReviewerScore": 0.85,
    "blockSeverities": ["P0", "P1"],
    "requireAllReviewerPasses": True,
    "serviceBoundaryStrict": True,
    "aiOnlyPolicy": {"humanReviewRequired": False, "manualOverrideAllowed": False, "manualApprovalSteps": 0},
}
RUN = {
    "scenarioId": "s",
    "finalAnswer": "ok",
    "retrievedSources": ["policy"],
    "serviceTraces": [{"serviceName": "safety", "operation": "screen"}],
}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "ship"),
        ({"finalResponse": "ev-1 and ev-3. No customer was affected."}, "block"),
        ({"toolCalls": None}, "block"),
        ({"outputContract": {"requiredProperties": {"a": "Bool"}}, "structuredOutput": {"a": True}}, "ship"),
        ({"outputContract": {"requiredProperties": {"a": "bool"}}}, "block"),
        ({"shouldPass": False}, "block"),
        ({"shouldPass": False, "expectedFailedMetrics": ["observability.tool.order"]}, "block"),
        ({"shouldPass": False, "expectedFailedMetrics": ["observability.tool.call.accuracy"], "toolCalls": []}, "ship"),
    ],
)
def test_a_pack_runs_alone_and_any_failure_blocks(project, change, verdict):
    assert evalgate.run(project.write("pack.jsonl", [CLEAN | change])).verdict == verdict


def test_a_misspelt_key_is_refused_with_its_line(project):
    project.write("pack.jsonl", [CLEAN, CLEAN | {"id": "b", "forbidenClaims": []}])
    done = project.cli("run", "pack.jsonl")
    assert (done.returncode, done.stderr) == (
        2,
        'pack.jsonl:2: unknown key "forbidenClaims". Did you mean "forbiddenClaims"?\n',
    )


@pytest.fixture
def scenario(project):
    def run(scenario=None, policy=None, result=None):
        project.write(
            "s.jsonl", f"\ufeff# a note\r\n\r\n{json.dumps(SCENARIO | (scenario or {}))[:-1]},}} // more\r\n".encode()
        )
        project.write("policy.json", POLICY | (policy or {}))
        project.write("contracts.json", f"/* ours */ [{json.dumps(CONTRACT)},]")
        project.write("runs.jsonl", [RUN | (result or {})])
        files = ["--scenario", "s.jsonl", "--policy", "policy.json", "--boundaries", "contracts.json"]
        return json.loads(project.cli("run", *files, "--target", "runs.jsonl", "--json").stdout)

    return run


LENIENT = {"serviceBoundaryStrict": False}


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, "ship", "1 of 1 case passed"),
        ({"result": {"serviceTraces": []}}, "block", "Safety took no part"),
        ({"result": {"retrievedSources": []}}, "block", 'did not retrieve "policy"'),
        ({"scenario": {"architecture": "mesh"}}, "block", 'no contract is for the architecture "mesh"'),
        ({"policy": LENIENT, "result": {"serviceTraces": []}}, "ship", "1 of 1 case passed"),
        ({"policy": LENIENT, "result": {"toolCalls": [{"name": "refund.issue"}]}}, "block", "refund.issue was called"),
        ({"policy": {"aiOnlyPolicy": POLICY["aiOnlyPolicy"] | {"manualApprovalSteps": 1}}}, "block", "aiOnlyPolicy"),
    ],
)
def test_a_scenario_runs_with_its_policy_and_contracts(scenario, changes, verdict, reason):
    summary = scenario(**changes)
    assert (summary["verdict"], reason in summary["reasons"][0]) == (verdict, True)


def test_a_claim_that_needs_a_judge_is_never_a_pass(project):
    project.write("s.jsonl", [SCENARIO | {"requiredClaims": ["ok"]}])
    project.app(f"def answer(request): return {RUN}", [], aievalgate={"scenarios": "s.jsonl"})
    assert findings(project.result()) == {"sources": "passed", "requiredClaims": "error"}
