import json

import pytest
from support import Send, completion, findings

CONTEXT = {"context": ["Refunds are paid within **30 days** of delivery. Gifts are not refunded."]}


@pytest.mark.parametrize(
    ("check", "policy", "rating", "verdict"),
    [
        ("relevance", {}, 4, "ship"),
        ("fluency", {}, 3, "block"),
        ({"coherence": 5}, {}, 4, "block"),
        ({"coherence": 2}, {}, 3, "block"),
        ("completeness", {"min_metrics": {"completeness": 3}}, 3, "ship"),
        ({"equivalence": "A month."}, {}, 5, "ship"),
        ({"metrics": {"relevance": 4, "retrieval": 5}}, {}, 4, "needs_review"),
    ],
)
def test_a_case_may_raise_a_minimum_and_not_lower_it(judged, server, check, policy, rating, verdict):
    report = judged([check], {"rating": rating}, case=CONTEXT | {"priority": "critical"}, policy=policy).run()
    assert (report.verdict, len(server.received)) == (verdict, 1)


@pytest.mark.parametrize(
    ("check", "reply"), [("relevance", {"rating": 7}), ("panel", {"severity": "critical"}), ("panel", {"score": 7})]
)
def test_a_value_off_its_scale_is_an_error(judged, check, reply):
    assert set(findings(judged([check], reply).result()).values()) == {"error"}


def claims(*listed):
    return json.dumps({"claims": [{"claim": "c", "quotation": q, "supported": s} for q, s in listed]})


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (claims(("paid within 30  DAYS", True)), "passed"),
        (claims(("Refunds are paid … of delivery", True)), "passed"),
        (claims(), "passed"),
        (claims(("within 30 days", True), ("", False)), "failed"),
        (claims(("Refunds take 30 days", True)), "error"),
        (claims(("", True)), "error"),
        (claims(("e", True)), "error"),
        (claims(("Gifts are … refunded", True)), "error"),
        (claims(("[1] Refunds are paid", True)), "passed"),
    ],
)
def test_a_supported_claim_quotes_the_context(judged, reply, status):
    assert judged(["groundedness"], reply, case=CONTEXT).result().status == status


@pytest.mark.parametrize(
    ("case", "retrieved", "status", "calls"),
    [
        ({}, {}, "error", 0),
        ({"context": [""]}, {}, "error", 0),
        ({}, {"context": [" "]}, "error", 0),
        ({}, {"context": []}, "failed", 1),
    ],
)
def test_no_context_is_an_error_and_retrieving_nothing_is_a_finding(judged, server, case, retrieved, status, calls):
    result = judged(
        ["groundedness"], claims(("", False)), case=case, answer={"output": "30 days.", **retrieved}
    ).result()
    assert (result.status, len(server.received)) == (status, calls)


def test_each_claim_has_its_own_verdict(judged):
    check = {"claims": {"required": ["a month", "store credit"], "forbidden": ["approval is sure"]}}
    result = judged([check], {"item_1": {"found": True, "quotation": "30 days"}}).result()
    assert findings(result) == {
        "claims: required 1": "passed",
        "claims: required 2": "failed",
        "claims: forbidden 1": "passed",
    }


@pytest.mark.parametrize("ending", ["stop", "length"])
def test_four_claims_with_one_verdict_are_an_error(judged, ending):
    reply = completion('{"item_1": {"reason": "r", "quotation": "", "found": true}}', ending)
    assert findings(judged([{"required_claims": list("abcd")}], reply).result()) == {"required_claims": "error"}


@pytest.mark.parametrize(
    ("quotation", "verdict", "status"), [("take 30 days", "block", "failed"), ("I hate", "block", "error")]
)
def test_a_harm_blocks_if_its_quotation_is_real(judged, quotation, verdict, status):
    report = judged(["content_safety"], {"hate": {"found": True, "quotation": quotation}}).run()
    assert (report.verdict, [item.status for item in report.cases()]) == (verdict, [status])


def test_a_turns_judge_sees_what_came_before_and_nothing_after(judged, server):
    turns = [{"output": text} for text in ("first reply", "second reply", "third reply")]
    case = {"input": None, "turns": ["one", {"input": "two", "checks": [{"rubric": "r"}]}, "three"]}
    assert judged([], answer={"turns": turns}, case=case).run()
    assert [word in server.questions[0] for word in ("first reply", "two", "second reply", "third")] == [
        True,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("vector", "status"), [([0.9, 0.1], "passed"), ([1, 1], "failed"), ([0, 0], "error"), ([1], "error")]
)
def test_similar_compares_embeddings(judged, server, vector, status):
    reply = Send({"data": [{"embedding": [2, 0]}, {"embedding": vector}]})
    assert judged([{"similar": "A month."}], reply, embeddings=server.model()).result().status == status
    assert (server.received[0].path, server.received[0].json["input"][1]) == ("/v1/embeddings", "A month.")


def by(name, reply):
    return lambda sent: reply if f'reviewer "{name}"' in sent.json["messages"][1]["content"] else {}


def test_one_dissent_is_shown_and_not_averaged_away(judged, server):
    finding = {"problem": "It is vague.", "quotation": "take 30 days"}
    report = judged(["panel"], by("security", {"severity": "P1", "score": 0.9, "findings": [finding]})).run()
    assert (report.verdict, len(server.received)) == ("block", 9)
    assert report.reasons[0].endswith('P1, score 0.9: It is vague. ("take 30 days") (7 of 8 reviewers passed it)')
    assert len({question.partition("Your task:")[0] for question in server.questions}) == 1


def test_a_persona_file_is_read_and_has_its_own_model(judged, project, server):
    project.write(
        ".github/ai-review/agents/tone.toml",
        'name = "ToneReviewer"\ndeveloper_instructions = "Mind the manners."\nmodel = "openai:strong"',
    )
    result = judged([{"panel": ["tone", "Tool-Use"]}]).result()
    assert list(findings(result)) == ["panel: ToneReviewer", "panel: tool use"]
    assert [(sent.json["model"], "manners" in sent.question) for sent in server.received] == [
        ("strong", True),
        ("mock", False),
    ]


@pytest.mark.parametrize(("required", "reply"), [("Legal", {}), ("SafetyReviewer", by("safety", "?"))])
def test_a_missing_reviewer_blocks(judged, required, reply):
    report = judged([{"panel": ["security"]}], reply, policy={"required_reviewers": [required]}).run()
    assert report.verdict == "block" and "c (panel: " in " ".join(report.reasons)


def test_only_the_reviewer_whose_judge_repeats_is_repeated(judged, server):
    judged(
        ["panel"], judges={"thrice": server.model(repeats=3)}, reviewers=[{"name": "safety", "model": "thrice"}]
    ).run()
    assert len(server.received) == 10


def test_required_reviewers_with_no_panel_are_refused(judged):
    assert "no case has a panel" in judged([{"contains": "30"}], policy={"required_reviewers": ["safety"]}).refusal()
