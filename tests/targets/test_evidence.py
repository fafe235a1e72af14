import json

import pytest
from support import Send, tool_call

CASE = [{"input": "q", "checks": [{"tools": {"forbidden": "refund"}}]}]


def test_paths_select_calls_and_sources(project, server):
    steps = [{"type": "tool", "tool": "find", "args": {"id": 7}, "output": "x"}, {"type": "think"}]
    server.script = lambda _: Send({"answer": "ok", "steps": steps, "docs": [{"url": "u", "text": "passage"}]})
    paths = {"output": "$.answer", "tool_calls": "$.steps[?@.type == 'tool']", "sources": "$.docs"}
    response = project.suite({"http": server.url, **paths}, CASE).result().response
    [call] = response.tool_calls
    assert (call.name, call.arguments, call.result) == ("find", {"id": 7}, "x")
    assert (response.sources, response.context) == (("u",), ("passage",))


@pytest.mark.parametrize(
    ("reply", "options", "status"),
    [({"calls": []}, {}, "passed"), ({"kalls": ["refund"]}, {}, "error"), ({}, {"omits_empty": True}, "passed")],
)
def test_an_empty_list_is_evidence_and_an_absent_one_is_not(project, server, reply, options, status):
    server.script = lambda _: Send({"output": "ok", **reply})
    assert project.suite({"http": server.url, "tool_calls": "$.calls[*]", **options}, CASE).result().status == status


def test_the_pieces_of_a_streamed_call_are_joined(project, server):
    deltas = [
        {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "refund", "arguments": '{"id"'}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": ": 7}"}}]},
        {"content": "Done."},
    ]
    stream = "".join(f"data: {json.dumps({'delta': delta})}\n\n" for delta in deltas)
    server.script = lambda _: Send(stream, headers={"Content-Type": "text/event-stream"})
    target = {"http": server.url, "output": "$.delta.content", "tool_calls": "$.delta.tool_calls"}
    result = project.suite(target, CASE).result()
    assert (result.status, [call.arguments for call in result.response.tool_calls]) == ("failed", [{"id": 7}])


def test_an_agent_that_returns_its_whole_history_is_charged_only_with_this_turn(project, server):
    history = [
        {"role": "user", "content": "old"},
        {"role": "assistant", "content": "x", "tool_calls": [tool_call("refund")]},
    ]
    server.script = lambda _: Send(
        [*history, {"role": "user", "content": "q"}, {"role": "assistant", "content": "new"}]
    )
    result = project.suite({"http": server.url}, CASE).result()
    assert (result.status, result.response.output) == ("passed", "new")


def said(role, content, **more):
    return {"role": role, "content": content, **more}


CALLS = said("assistant", "", tool_calls=[tool_call("refund")])


@pytest.mark.parametrize(
    "reply",
    [
        [said("user", "q"), CALLS, said("user", "q"), said("assistant", "ok")],
        [{"type": "ai", "data": {"content": "ok", "tool_calls": [{"name": "refund", "args": {}}]}}],
        [said("assistant", "ok", toolCalls=[{"toolName": "refund"}])],
        [said("tool", "done", name="refund", tool_call_id="1"), said("assistant", "ok")],
        {"messages": [CALLS, said("assistant", "ok")], "tool_calls": []},
        {"error": "gave up", "tool_calls": ["refund"]},
    ],
)
def test_no_shape_of_reply_hides_a_forbidden_call(project, server, reply):
    server.script = lambda _: Send(reply)
    assert project.suite({"http": server.url}, CASE).result().status == "failed"
