import pytest
from support import Send, numbered

pytestmark = pytest.mark.usefixtures("quick_retries")

HOSTILE = 'a "b" & c/../{{ 7*7 }} ${HOME}\n'


def called(project, server, reply, case=None, path="/chat", **options):
    server.script = lambda _: reply
    return project.suite({"http": {"url": server.url + path, **options}}, [numbered(1)[0] | (case or {})]).result()


def stream(text):
    return Send(text, headers={"Content-Type": "text/event-stream"})


def test_case_data_stays_text_in_the_url_and_the_body(project, server):
    body = {"question": "{{ input }}", "n": "{{ vars.n }}"}
    called(project, server, Send("ok"), {"input": HOSTILE, "vars": {"n": 3}}, "/chat?q={{ input }}", body=body)
    [sent] = server.received
    assert sent.json == {"question": HOSTILE, "n": 3}
    assert (sent.path.count("&"), sent.path.startswith("/chat?q=a%20%22b%22%20%26")) == (0, True)


def test_a_form_body_is_encoded(project, server):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    called(project, server, Send("ok"), {"input": "a&b=c"}, headers=headers, body={"q": "{{ input }}"})
    assert server.received[0].body == b"q=a%26b%3Dc"


def test_a_case_cannot_add_a_header_or_choose_the_host(project, server):
    case = numbered(1, vars={"user": "a\r\nX-Admin: 1"})
    assert (
        "line break"
        in project.suite({"http": {"url": server.url, "headers": {"X-User": "{{ user }}"}}}, case).refusal()
    )
    assert "cannot choose the host" in project.suite({"http": "http://{{ user }}/chat"}, case).refusal()


def test_by_default_the_whole_request_is_sent_without_the_expectations(project, server):
    called(project, server, Send("ok"))
    assert set(server.received[0].json) == {
        "id",
        "input",
        "vars",
        "context",
        "prompt",
        "messages",
        "session_id",
        "sample",
    }


@pytest.mark.parametrize(
    ("reply", "options", "output"),
    [
        (Send({"data": {"answer": "é"}}), {"output": "$.data.answer"}, "é"),
        (Send({"output": "é"}), {}, "é"),
        (Send({"a": "é", "error": {"code": 0, "message": ""}}), {"output": "$.a"}, "é"),
        (stream('data: {"t": "a"}\n\nevent: done\ndata: {"t": "a"}\n\n'), {"output": "$.t", "done": "done"}, "a"),
        (stream("data: a\n\ndata: END\n\n"), {"done": "END"}, "a"),
        (stream("data: a\n\nevent: close\n\n"), {}, "a"),
        (stream("data: a\n\ndata: [DONE]\n\ndata: late\n\n"), {}, "a"),
        (stream('data: "a "\n\nevent: ping\ndata: x\n\ndata: "done"\n\n'), {}, "a done"),
        (stream("data: done\n\ndata: !\n\nevent: done\ndata: x\n\n"), {"done": "done"}, "done!"),
        (stream("event: step\ndata: x\n\nevent: token\ndata: a\n\n"), {"event": "token"}, "a"),
        (Send('{"t": "a"}\n{"t": "b"}\n', headers={"Content-Type": "application/x-ndjson"}), {"output": "$.t"}, "ab"),
        (Send({"output": 1, "b": 2}), {"output": "$"}, '{"output":1,"b":2}'),
        (Send("é".encode("latin-1"), headers={"Content-Type": "text/plain; charset=ISO-8859-1"}), {}, "é"),
        (stream(": ping\r\n\r\ndata: a\r\n\r\ndata:  b\r\ndata: c\r\n\r\ndata: [DONE]\r\n\r\n"), {}, "a b\nc"),
        (
            stream('data: {"t": "a"}\n\ndata: {"n": 1}\n\ndata: {"t": "b"}\n\nevent: end\n\n'),
            {"output": "$.t", "done": "end"},
            "ab",
        ),
    ],
)
def test_json_text_and_event_streams_are_read(project, server, reply, options, output):
    assert called(project, server, reply, **options).response.output == output


@pytest.mark.parametrize(("last", "done"), [("data: [DONE]", None), ("event: end\ndata: {}", "end")])
def test_a_stream_that_stays_open_ends_at_its_last_event(project, server, last, done):
    reply = Send(f"data: ok\n\n{last}\n\n", headers={"Content-Type": "text/event-stream", "Content-Length": 999})
    assert called(project, server, reply, timeout=5, done=done).status == "passed"


def test_cost_and_usage_are_read_by_path(project, server):
    reply = Send({"a": "ok", "usd": 0.5, "u": {"prompt_tokens": 3, "total_tokens": 3}})
    turn = called(project, server, reply, output="$.a", cost="$.usd", usage="$.u").response.last
    assert (turn.cost, turn.usage.input_tokens) == (0.5, 3)


@pytest.mark.parametrize(
    ("reply", "options", "reason"),
    [
        (Send({"other": "ok"}), {"output": "$.answer"}, "$.answer selects nothing"),
        (Send({"answer": None}), {"output": "$.answer"}, "$.answer selects nothing"),
        (Send("ok"), {"output": "$.answer"}, "not JSON"),
        (Send({"error": "ok, but it broke"}), {}, "reports an error"),
        (Send({"a": "ok", "error": "upstream"}), {"output": "$.a"}, "reports an error"),
        (stream("event: step\ndata: x\n\ndata: ok\n\n"), {}, "set event"),
        (stream('data: {"choices": [{"delta": "ok"}]}\n\n'), {"output": "$..delta"}, "before the answer did"),
        (stream('data: {"t": "ok"}\n\ndata: {"t": "gua'), {"output": "$.t"}, "not whole JSON"),
        (Send("ok", 400), {}, "HTTP 400"),
        (stream("data: ok\n\nevent: error\ndata: broke\n\n"), {}, "reports an error: broke"),
        (stream("data: ok\n\n"), {"done": "[DONE]"}, "ended without [DONE]"),
        (stream('data: {"t": "ok"}\n\n'), {}, "set output"),
        (Send(b"ok" * 2**23 + b"!"), {}, "over 16 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_reply_is_an_error_with_its_cause(project, server, reply, options, reason):
    result = called(project, server, reply, **options)
    assert (result.status, reason in result.reason) == ("error", True)


def test_a_redirect_is_not_followed(project, server):
    server.script = lambda _: Send("", 307, {"Location": "/elsewhere"})
    assert "/elsewhere" in project.suite({"http": server.url}, numbered(1)).refusal()
    assert {sent.path for sent in server.received} == {"/"}


def test_no_cookie_passes_from_one_case_to_another(project, server):
    server.script = lambda _: Send("ok", headers={"Set-Cookie": "seen=1"})
    project.suite({"http": server.url.replace("127.0.0.1", "localhost")}, numbered(3), concurrency=1).run()
    assert [sent.headers.get("Cookie") for sent in server.received] == [None] * 3


@pytest.mark.parametrize(
    "reply",
    [
        Send({"choices": [{"text": "ok", "finish_reason": "length"}]}),
        stream('data: {"delta": {"text": "ok"}}\n\ndata: {"delta": {"stop_reason": "max_tokens"}}\n\n'),
        Send('{"text": "ok", "done": true, "done_reason": "length"}', headers={"Content-Type": "application/x-ndjson"}),
    ],
)
def test_a_providers_reply_that_was_cut_off_fails(project, server, reply):
    assert called(project, server, reply, output="$..text").status == "failed"
