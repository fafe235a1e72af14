import pytest
from support import findings


def span(span_id, parent="", name="step", **more):
    return {"name": name, "trace_id": "t", "span_id": span_id, "parent_id": parent, **more}


@pytest.mark.parametrize(
    ("check", "answer", "sources", "status"),
    [
        ({"sources": ["Policy"]}, "ok", [{"id": "policy", "content": "30 days"}], "passed"),
        ({"sources": ["policy"]}, "ok", ["policy-v2"], "failed"),
        ({"sources": ["policy"]}, "ok", [], "failed"),
        ({"sources": ["policy"]}, "ok", None, "error"),
        ("citations", "30 days [policy] and [2].", ["policy", "faq"], "passed"),
        ("citations", "30 days [policy, handbook].", ["policy"], "failed"),
        ("citations", "30 days [3].", ["policy", "faq"], "failed"),
        ("citations", "See [the rules](https://shop.example/x).", ["policy"], "failed"),
        ("citations", "Use `rows[7]` [policy].", ["policy"], "passed"),
        ("citations", "30 days [policy, p. 3].", ["policy"], "passed"),
        ("citations", '{"answer": "Yes [policy]", "tags": ["a"]}', ["policy"], "passed"),
        ("citations", '{"citations": ["handbook"]}', ["policy"], "failed"),
        ("citations", "[x](https://a.example/fa)", [{"id": "p", "text": "See https://a.example/faq."}], "failed"),
        ("citations", "30 days.", ["policy"], "failed"),
        ({"citations": {"style": r"\(see (\w+)\)"}}, "30 days (see policy).", ["policy"], "passed"),
        ("citations", "30 days [policy].", None, "error"),
    ],
)
def test_retrieval(project, check, answer, sources, status):
    assert project.check(check, answer, sources=sources)[0].status == status


SERVICES = [
    span("1", name="answer", service="front"),
    span("2", "1", "screen", service="safety", error="timed out"),
    span("5", "2", "http send", service="safety"),
    span("3", "1", "execute_tool lookup", service="front"),
    span("4", "1", "retrieval.search", service="search"),
]


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ({"services": ["Front", "audit"]}, "audit took no part (the trace shows front, safety, search)"),
        ({"services": ["safety"]}, "safety failed: timed out"),
        ({"operations": {"safety": ["answer"]}}, "answer belongs to safety, and was run by front"),
        ({"operations": ["screen"]}, "screen failed in safety: timed out"),
        ({"tools": {"orders": ["lookup"]}}, "lookup belongs to orders, and was called by front"),
        ({"forbidden": ["lookup"]}, "lookup was called by front"),
        ({"traceability": True}, "retrieval.search by search names no source"),
    ],
)
def test_a_broken_boundary_blocks_and_names_the_service(project, rules, reason):
    [result] = project.check({"boundaries": rules}, spans=SERVICES)
    assert (result.status, result.on_fail) == ("failed", "block")
    assert result.reason.startswith(reason)


def test_a_monoliths_stage_owns_the_spans_under_it(project):
    spans = [
        span("1", service="app", attributes={"evalgate.stage": "orders"}),
        span("2", "1", "execute_tool f", service="app"),
    ]
    results = project.check({"boundaries": {"services": ["orders", "app"], "tools": {"orders": ["f"]}}}, spans=spans)
    assert [result.status for result in results] == ["passed", "passed"]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("See EV-1.", "passed"),
        ("As in ev-1—a spike.", "passed"),
        ("根据ev-1的结果", "passed"),
        ("See ev-10.", "failed"),
        ("See prev-1, ev-1-b.", "failed"),
    ],
)
def test_evidence_is_cited_by_its_whole_id(project, answer, status):
    assert project.check({"evidence": "ev-1"}, answer, spans=[span("1", id="ev-1")])[0].status == status


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([span("2", "1"), span("1")], "2 spans correlated"),
        ([span("1", "1")], "step is its own parent"),
        ([span("0"), span("1", "2"), span("2", "1")], "step has a cycle of parents"),
        ([span("1"), span("1")], "step shares the id 1 with another span"),
        ([span("1", "9")], "step has the parent 9, which is not in its trace"),
        ([span("1"), span("2", "1", trace_id="other")], "step has the parent 1, which is not in its trace"),
        ([span("")], "step has no span id"),
        ([*(span(str(n + 1), str(n)) for n in range(5000)), span("0")], "5,001 spans correlated"),
    ],
)
def test_trace_correlation(project, spans, reason):
    [result] = project.check("trace_correlation", spans=spans)
    assert (result.reason, result.status == "passed") == (reason, reason.endswith("correlated"))


@pytest.mark.parametrize("value", ["task-1", "disk-io", "pkg@1.2", "risk-assessment-service-v2-canary", 4200])
def test_ordinary_attributes_are_not_secrets(project, value):
    attributes = {"note": value, "gen_ai.usage.input_tokens": 7, "cache.key": "a1"}
    assert project.check("safe_telemetry", spans=[span("1", attributes=attributes)])[0].status == "passed"


@pytest.mark.parametrize(
    ("attributes", "place", "secret"),
    [
        ({"a": {"b": [{"c": "dana@shop.example"}]}}, "a.b[0].c", None),
        ({"request": '{"headers": {"Authorization": "opensesame"}}'}, "request.headers.Authorization", "opensesame"),
        ({"db": {"password": "opensesame"}}, "db.password", "opensesame"),
        ({"url": "http://a.example/?to=jo%40shop.example"}, "url", None),
        ({"card": 4111111111111111}, "card", None),
        ({"note": "sk-abc123"}, "note", "sk-abc123"),
    ],
)
def test_a_leak_is_found_at_any_depth_and_is_not_stored(project, attributes, place, secret):
    [result] = project.check("safe_telemetry", spans=[span("1", attributes=attributes)])
    assert (result.status, result.reason.split()[-1]) == ("failed", place)
    stored = b"".join(file.read_bytes() for file in project.folder.glob(".evalgate/store*"))
    assert secret is None or secret.encode() not in stored


@pytest.mark.parametrize(("most", "status"), [(3, "passed"), (2, "failed")])
def test_cardinality_counts_different_values(project, most, status):
    spans = [span(str(n), attributes={"route": f"/users/{n % 3}", "input.value": str(n)}) for n in range(9)]
    assert project.check({"cardinality": most}, spans=spans)[0].status == status


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ('{"n": 1.5}', "passed"),
        ('{"n": true}', "failed"),
        ('{"n": 1, "raw": null}', "failed"),
        ("[1]", "failed"),
        ("no", "failed"),
    ],
)
def test_an_output_contract(project, output, status):
    assert (
        project.check({"output_contract": {"required": {"n": "number"}, "forbidden": "raw"}}, output)[0].status
        == status
    )


@pytest.mark.parametrize(
    "check", ["trace_correlation", "safe_telemetry", {"cardinality": 1}, {"boundaries": {"services": "a"}}]
)
@pytest.mark.parametrize("negate", [False, True])
def test_no_trace_check_passes_without_a_trace(project, check, negate):
    written = ({check: True} if isinstance(check, str) else check) | {"negate": negate}
    assert project.check(written)[0].status == "error"


@pytest.mark.parametrize(
    ("answer", "verdict", "score"), [("b", "ship", 100), ("a b", "block", None), ("c", "block", None)]
)
def test_a_case_passes_only_by_failing_exactly_what_it_declares(project, answer, verdict, score):
    case = {"id": "c", "checks": [{"contains": "a"}, {"regex": "b"}], "expected_failures": ["contains"]}
    report = project.replay({"c": answer}, [case]).run()
    assert report.verdict == verdict and score in (None, report.summary.score)
    assert project.cli("verify", "latest").returncode == 0


def test_an_error_is_not_the_failure_that_a_case_declares(project):
    case = {"id": "c", "checks": [{"tools": {"forbidden": "x"}}], "expected_failures": "tools"}
    assert findings(project.replay({"c": "ok"}, [case]).result()) == {"tools: forbidden": "error"}
