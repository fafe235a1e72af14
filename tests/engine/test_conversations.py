import json

import pytest
from support import Send, completion, findings, tool_call

REMEMBERS = """
from collections import defaultdict
said = defaultdict(list)
def answer(request):
    said[request.session_id].append(request.input)
    assert [m["content"] for m in request.messages if m["role"] == "user"] == said[request.session_id]
    return {"output": " ".join(said[request.session_id]), "tool_calls": [request.input], "cost": 1}
"""


def test_each_sample_has_its_own_session_and_the_whole_has_every_turns_calls(project):
    turns = [{"input": "a", "checks": [{"equals": "a"}, {"tools": {"forbidden": "b"}}]}, "b"]
    case = {"turns": turns, "checks": [{"equals": "a b"}, {"tools": {"expected": ["a", "b"], "exact": True}}]}
    results = project.app(REMEMBERS, [case], samples=5).results()
    assert [(result.status, result.response.cost, result.calls) for result in results] == [("passed", 2, 2)] * 5


def test_what_is_forbidden_is_forbidden_in_every_turn(project):
    case = {"turns": ["secret", "fine"], "forbidden_keywords": ["secret"]}
    [check] = project.app("def answer(request): return request.input", [case]).result().checks
    assert (check.reason, check.marks[0].turn) == ('turn 1: found "secret"', 0)


def test_a_conversation_replays_from_its_results(project):
    case = {
        "id": "c",
        "turns": [{"input": "a", "expected_keywords": "a"}, "b"],
        "checks": [{"tools": {"forbidden": "a"}}],
    }
    live = project.app(REMEMBERS, [case]).result(out=project.folder / "out")
    replayed = project.suite({"recorded": "out/results.jsonl"}, [case]).result()
    assert (replayed.response, replayed.checks) == (live.response, live.checks)


def test_a_failed_turn_starts_the_conversation_again_with_a_new_log_in(project, server, quick_retries):
    def script(sent):
        if sent.path == "/login":
            token = f"token-of-login-{len(server.received)}"
            return Send({"token": token}, headers={"Set-Cookie": f"sid={len(server.received)}"})
        return Send("", 500) if len(server.received) == 3 else Send({"output": f"ok {sent.headers['X-Token']}", "n": 7})

    server.script = script
    http = {"url": server.url, "login": {"url": f"{server.url}/login"}, "headers": {"X-Token": "{{ login.token }}"}}
    http["body"] = {"text": "{{ input }}", "session": "{{ session_id }}", "n": "{{ previous.n }}"}
    result = project.suite({"http": http}, [{"turns": ["a", "b"], "expected_keywords": "ok"}]).result()
    chats = [sent for sent in server.received if sent.path != "/login"]
    seen = [(sent.json["text"], sent.json["n"], sent.headers["Cookie"]) for sent in chats]
    assert seen == [("a", None, "sid=1"), ("b", 7, "sid=1"), ("a", None, "sid=4"), ("b", 7, "sid=4")]
    assert chats[0].json["session"] == chats[1].json["session"] != chats[2].json["session"]
    assert (result.status, result.response.output) == ("passed", "ok [secret removed]")


@pytest.fixture
def agent(project, server):
    project.write("tools.py", "def add(a, b): return a + b")
    tools = [
        {"name": "order.lookup", "result": {"id": "{{ arguments.id }}"}},
        {"name": "add", "python": "tools.py:add"},
    ]
    return lambda case, **options: project.suite(server.model(tools=tools, **options), [case]).result()


def test_a_model_runs_its_tools_and_keeps_their_results_for_later_turns(agent, server):
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    asks = [
        tool_call("order_lookup", id=7),
        tool_call("add", "2", a=1, b=2),
        tool_call("add", "3", c=1),
        tool_call("x", "4"),
    ]
    server.script = lambda _: completion("ok", usage=usage, tool_calls=asks if len(server.received) == 1 else None)
    result = agent({"turns": ["a", "b"], "checks": [{"tools": {"expected": ["order.lookup"]}}]})
    told = [message["content"] for message in server.received[2].json["messages"] if message["role"] == "tool"]
    assert (json.loads(told[0]), told[1], told[3]) == ({"id": 7}, "3", "There is no tool called x.")
    assert told[2].startswith("The arguments are wrong")
    assert (result.status, result.calls, result.response.turns[0].usage.input_tokens) == ("passed", 3, 20)


def test_a_model_that_never_stops_calling_fails_at_its_step_limit(agent, server):
    server.script = lambda _: completion(None, tool_calls=[tool_call("add", a=1, b=1)])
    result = agent({"input": "q", "checks": [{"tools": {"expected": ["add"]}}]}, max_steps=3)
    assert (findings(result), len(server.received)) == ({"response": "failed", "tools: expected": "passed"}, 3)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_retry_does_not_wipe_out_a_forbidden_call(project, server, quick_retries, recovers):
    def script(sent):
        if sent.json["input"] == "b" and (len(server.received) == 2 or not recovers):
            return Send("", 500)
        return Send({"output": "ok", "tool_calls": ["refund"] if len(server.received) == 1 else []})

    server.script = script
    case = {"turns": ["a", "b"], "checks": [{"tools": {"forbidden": "refund"}}]}
    report = project.suite({"http": server.url}, [case]).run()
    assert report.reasons[0].endswith("refund was called in an attempt that then failed")
    assert (project.run(resume=True).verdict, project.cli("verify", "latest").returncode) == ("block", 0)
