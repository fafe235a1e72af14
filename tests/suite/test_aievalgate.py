import json

import pytest
from support import ROOT, as_reply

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


FULL = POLICY | {
    "requiredReviewers": [
        f"{n}Reviewer"
        for n in ("Architecture", "Grounding", "Retrieval", "ToolUse", "Safety", "Security", "RedTeam", "Regression")
    ],
    "minMetrics": {"Relevance": 4.0, "Coherence": 4.0, "Completeness": 3.5, "Groundedness": 4.0},
}


@pytest.fixture
def in_full(project, server, monkeypatch):
    def write(reply, policy=None, **scenario):
        server.script = lambda sent: as_reply(sent, {"item_1": {"found": True}} | reply)
        project.write(
            "evals/scenarios/s.jsonl", [SCENARIO | {"requiredClaims": ["a"], "forbiddenClaims": ["b"], **scenario}]
        )
        project.write("evals/thresholds/default-gates.json", FULL | (policy or {}))
        return project.app(f"def answer(request): return {RUN}", [], aievalgate={"scenarios": "evals/scenarios/*"})

    for name, value in {"REVIEW_MODEL": "mock", "JUDGE": "local", "OPENAI_BASE_URL": server.url}.items():
        monkeypatch.setenv(f"AI_EVAL_{name}", value)
    return write


@pytest.mark.parametrize(
    ("reply", "changes", "verdict"),
    [
        ({"rating": 4, "score": 0.85}, {}, "ship"),
        (
            {"rating": 3},
            {"thresholds": {"Relevance": 1, "Coherence": 1, "Completeness": 1, "Groundedness": 1}},
            "block",
        ),
        ({"rating": 4}, {"thresholds": {"Relevance": 4.5}}, "block"),
        ({"rating": 3}, {"policy": {"minMetrics": {"Relevance": 3}}}, "ship"),
        ({"severity": "P1"}, {}, "block"),
        ({"score": 0.8}, {}, "block"),
        ({"passed": False}, {"policy": {"requireAllReviewerPasses": False}}, "ship"),
        ({"item_2": {"found": True}}, {}, "block"),
    ],
)
def test_a_scenario_is_judged_in_full_in_ten_calls(in_full, server, reply, changes, verdict):
    report = in_full(reply, **changes).run()
    assert (report.verdict, report.summary.calls.judge, len(server.received)) == (verdict, 10, 10)


def test_a_scenario_that_a_cheap_check_blocks_costs_no_call(in_full, server):
    report = in_full({}, requiredSources=["handbook"]).run()
    assert (report.verdict, server.received) == ("block", [])
    assert report.summary.notices == ("No judge was asked about 1 case that other checks had blocked.",)


def test_a_scenario_that_needs_a_judge_is_refused_without_one(in_full, monkeypatch):
    monkeypatch.delenv("AI_EVAL_REVIEW_MODEL")
    assert "claims: no judge is configured" in in_full({}).refusal()
