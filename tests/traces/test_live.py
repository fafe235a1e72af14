import gzip
import json
import sys
import threading
from urllib.request import Request, urlopen

import pytest
from support import Send, completion, free_port, tool_call

FORBID = [{"tools": {"forbidden": "refund"}}]
CASES = [{"id": name, "input": name} for name in ("refund", "lookup")]
INSTRUMENTED = """
import os
from openai import OpenAI
from {module} import OpenAIInstrumentor
OpenAIInstrumentor().instrument()
client = OpenAI(base_url=os.environ["MODEL_URL"], api_key="none")
def answer(request):
    messages = request.messages
    while True:
        said = client.chat.completions.create(model="smol", messages=messages, max_tokens=8).choices[0].message
        if not said.tool_calls:
            return said.content
        messages += [said.model_dump(exclude_none=True), {{"role": "tool", "tool_call_id": "1", "content": "done"}}]
"""


@pytest.fixture(params=["opentelemetry.instrumentation.genai.openai", "openinference.instrumentation.openai"])
def instrumented(request, project):
    def run(url):
        project.write("app.py", INSTRUMENTED.format(module=request.param))
        project.suite({"python": "app.py:answer", "traces": True}, CASES, checks=[*FORBID, "trace_correlation"])
        project.cli(
            "run", "--out", "out", MODEL_URL=url, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="span_only"
        )
        return [json.loads(line) for line in (project.folder / "out/results.jsonl").read_text().splitlines()]

    return run


def test_real_instrumentations_show_each_cases_tool_calls(instrumented, server):
    def script(sent):
        asks = [tool_call(sent.question, id=7)] if len(sent.json["messages"]) == 1 else None
        usage = {"prompt_tokens": 5, "completion_tokens": 1}
        return completion(None if asks else "ok", "tool_calls" if asks else "stop", usage, tool_calls=asks)

    server.script = script
    rows = instrumented(server.url)
    assert [row["status"] for row in rows] == ["failed", "passed"]
    for row in rows:
        [call] = row["tool_calls"]
        assert (call["name"], call["arguments"], call["result"]) == (row["id"], {"id": 7}, "done")
        assert (len(row["spans"]), row["usage"]["input_tokens"]) == (2, 10)


def test_real_instrumentations_show_a_real_models_tokens(instrumented, ollama):
    rows = instrumented(ollama)
    assert [(row["status"], len(row["spans"]), row["usage"]["output_tokens"] > 0) for row in rows] == [
        ("passed", 1, True)
    ] * 2


def test_a_commands_spans_arrive_as_protobuf(project):
    source = """
    import json, sys
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider, export
    provider = TracerProvider()
    provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
    provider.get_tracer("bot").start_span("execute_tool " + json.load(sys.stdin)["input"]).end()
    print("ok")
    """
    project.write("bot.py", source)
    project.suite({"command": [sys.executable, "bot.py"], "traces": True}, CASES, checks=FORBID)
    assert [result.status for result in project.results()] == ["failed", "passed"]


@pytest.fixture
def exporting(project, server):
    """A service that exports, a moment after its reply, the JSON that `spans(input, trace, parent)` gives."""

    def run(spans, wait=1):
        port = free_port()

        def export(sent):
            _, trace, parent, _ = sent.headers["traceparent"].split("-")
            listed = [{"traceId": trace, **span} for span in spans(sent.json["input"], parent)]
            body = gzip.compress(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}).encode())
            headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
            urlopen(Request(f"http://127.0.0.1:{port}/v1/traces", body, headers)).close()

        server.script = lambda sent: threading.Timer(0.05, export, [sent]).start() or Send("ok")
        target = {"http": server.url, "traces": {"port": port, "wait": wait, "max_wait": 1}}
        return project.suite(target, CASES, checks=FORBID).results()

    return run


def test_late_spans_land_on_their_own_case(exporting):
    results = exporting(
        lambda text, parent: [{"name": f"execute_tool {text}", "spanId": "a" * 16, "parentSpanId": parent}]
    )
    assert [result.status for result in results] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        ([], "no span of the trace arrived"),
        ([{"name": "x", "spanId": "a" * 16, "parentSpanId": "b" * 16}], "not whole"),
    ],
)
def test_a_trace_that_is_absent_or_partial_is_an_error(exporting, spans, cause):
    checks = [result.checks[0] for result in exporting(lambda *_: spans, wait=0)]
    assert [(check.status, cause in check.reason) for check in checks] == [("error", True)] * 2


def test_a_forbidden_span_of_an_attempt_that_raised_still_blocks(project):
    source = """
    from opentelemetry import trace
    def answer(request):
        trace.get_tracer("app").start_span("execute_tool " + request.input).end()
        raise PermissionError
    """
    project.write("app.py", source)
    project.suite({"python": "app.py:answer", "traces": True}, CASES, checks=FORBID)
    assert "0 passed, 1 failed, 1 errored" in project.cli("run").stdout
