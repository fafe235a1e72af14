import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.response import Span
from evalgate.traces.tree import Tree

FORBID = [{"tools": {"forbidden": "refund"}}]


def otlp_span(trace, number, parent=None, **attributes):
    pairs = [{"key": k, "value": v if isinstance(v, dict) else {"stringValue": v}} for k, v in attributes.items()]
    ids = {"traceId": trace * 32, "spanId": f"{number:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
    return {"name": "step", "attributes": pairs, **ids}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def root(trace):
    return otlp_span(trace, 1, **{"evalgate.case_id": trace, "output.value": "ok"})


def nested(depth):
    value = {"stringValue": "x"}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return value


def test_a_trace_that_is_spread_over_exports_is_one_response(project):
    project.write(
        "traces.jsonl", [export(otlp_span("a", 2, 1, **{"tool.name": "refund"})), export(root("b")), export(root("a"))]
    )
    project.suite({"recorded": "traces.jsonl"}, [{"id": "a"}, {"id": "b"}], checks=FORBID)
    assert [result.status for result in project.results()] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        ([otlp_span("a", 2, 1, x=nested(70))], "nested more than 64 levels"),
        ([otlp_span("a", 2, 1, x={"intValue": "many"})], 'the span "step" cannot be read'),
        ([otlp_span("a", n, 1) for n in range(2, 20_003)], "over 20,000 spans"),
        ([otlp_span("a", 2, 1, **{"gen_ai.operation.name": "chat", "gen_ai.output.messages": "[{"})], "not whole JSON"),
    ],
    ids=["deep", "broken", "huge", "cut"],
)
def test_a_bad_trace_errs_for_its_case_alone(project, spans, cause):
    project.write("traces.jsonl", [export(root("a"), *spans, root("b"))])
    bad, good = project.suite({"recorded": "traces.jsonl"}, [{"id": "a"}, {"id": "b"}], checks=FORBID).results()
    assert (bad.status, good.status) == ("error", "passed")
    assert cause in bad.reason + "".join(check.reason for check in bad.checks)


def test_a_row_too_deep_to_parse_errs_for_its_case_alone(project):
    deep = '{"id": "a", "output": "ok", "spans": ' + "[" * 5000 + "]" * 5000 + "}\n"
    project.write("rows.jsonl", deep + json.dumps({"id": "b", "output": "ok", "tool_calls": []}))
    bad, good = project.suite({"recorded": "rows.jsonl"}, [{"id": "a"}, {"id": "b"}], checks=FORBID).results()
    assert (bad.status, good.status) == ("error", "passed")


def test_an_attribute_too_deep_to_parse_errs_for_its_case_alone(project):
    deep = '{"arrayValue": {"values": [' * 2000 + "]}}" * 2000
    text = json.dumps(export(root("a"), otlp_span("a", 2, 1, x={"deep": 1}), root("b"))).replace('{"deep": 1}', deep)
    project.write("traces.json", text)
    bad, good = project.suite({"recorded": "traces.json"}, [{"id": "a"}, {"id": "b"}], checks=FORBID).results()
    assert ("nested more than 64 levels" in bad.checks[0].reason, good.status) == (True, "passed")


def model(number, **attributes):
    return otlp_span("a", number, 1, **{"gen_ai.operation.name": "chat", **attributes})


ASKS = {"gen_ai.response.finish_reasons": "tool_calls"}


@pytest.mark.parametrize(
    ("spans", "status"),
    [
        ([model(2, **{"gen_ai.output.messages": "[{"}), otlp_span("a", 3, 1, **{"tool.name": "refund"})], "failed"),
        ([model(2, **ASKS), otlp_span("a", 3, 1, **{"tool.name": "lookup"})], "passed"),
        ([model(2, **ASKS), otlp_span("a", 3, 1, **{"tool.name": "lookup"}), model(4, **ASKS)], "error"),
        ([model(2) | {"droppedAttributesCount": 9}], "error"),
        ([otlp_span("a", 3, 2)], "error"),
    ],
)
def test_a_partial_trace_hides_no_call_and_gives_no_pass(project, spans, status):
    project.write("traces.jsonl", [export(root("a"), *spans)])
    assert project.suite({"recorded": "traces.jsonl"}, [{"id": "a"}], checks=FORBID).result().status == status


@given(st.lists(st.integers(-1, 7), max_size=8))
def test_every_span_is_under_a_root_or_in_a_cycle_and_never_both(parents):
    tree = Tree([Span("s", "", "t", str(n), str(parent)) for n, parent in enumerate(parents)])
    depths = dict(tree.downward)
    assert sorted([*depths, *tree.in_cycles()]) == list(range(len(parents)))
    assert all(depth == depths.get(parents[index], -1) + 1 for index, depth in depths.items())
