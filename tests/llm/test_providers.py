import json

import pytest
from anthropic.types import Message
from google.genai import types
from support import Send, filled, findings, numbered

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated by its provider")

VERDICT = '{"reason": "it does", "passed": true}'


def anthropic(*content, stop="end_turn", **usage):
    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": content,
        "stop_reason": stop,
    }
    return Send(Message(**reply, usage={"input_tokens": 100, "output_tokens": 10, **usage}).to_dict())


def gemini(*parts, stop="STOP"):
    candidate = types.Candidate(content=types.Content(role="model", parts=parts), finish_reason=stop)
    usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=100, candidates_token_count=10)
    return Send(
        types.GenerateContentResponse(candidates=[candidate], usage_metadata=usage).model_dump(
            mode="json", by_alias=True, exclude_none=True
        )
    )


def responses(*output):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return Send(
        {
            "id": "r",
            "object": "response",
            "created_at": 1,
            "model": "gpt-5-mini",
            "status": "completed",
            "output": output,
            "usage": usage,
        }
    )


def bedrock(*content, stop="end_turn"):
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    return Send(
        {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": stop,
            "usage": usage,
            "metrics": {"latencyMs": 1},
        }
    )


PROVIDERS = {  # a reply in text, and one that calls a tool
    "anthropic:claude-haiku-4-5": (
        lambda text: anthropic({"type": "text", "text": text}),
        anthropic({"type": "tool_use", "id": "t1", "name": "order_lookup", "input": {"id": 7}}, stop="tool_use"),
    ),
    "gemini:gemini-2.5-flash": (
        lambda text: gemini(types.Part(text=text)),
        gemini(
            types.Part(
                function_call=types.FunctionCall(name="order_lookup", args={"id": 7}), thought_signature=b"signed"
            )
        ),
    ),
    "openai-responses:gpt-5-mini": (
        lambda text: responses(
            {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }
        ),
        responses(
            {"type": "function_call", "id": "fc_1", "call_id": "t1", "name": "order_lookup", "arguments": '{"id": 7}'}
        ),
    ),
    "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0": (
        lambda text: bedrock({"text": text}),
        bedrock({"toolUse": {"toolUseId": "t1", "name": "order_lookup", "input": {"id": 7}}}, stop="tool_use"),
    ),
}
PROVIDERS["vertex:gemini-2.5-flash"] = PROVIDERS["gemini:gemini-2.5-flash"]
PROVIDERS["azure-responses:gpt-5-mini"] = PROVIDERS["openai-responses:gpt-5-mini"]


@pytest.fixture
def model(server, monkeypatch):
    for name, value in {
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "OPENAI_API_VERSION": "2025-04-01",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id-for-tests")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "key-for-tests-2")
    key = {"api_key": "key-for-tests-1"}
    return lambda name, **more: {"model": name, "base_url": server.url, **({} if "bedrock" in name else key), **more}


@pytest.mark.parametrize("name", PROVIDERS)
def test_each_provider_runs_tools_as_a_target_and_judges(project, server, model, name):
    says, calls = PROVIDERS[name]
    server.script = lambda _: (calls, says("ok"), says(VERDICT))[len(server.received) - 1]
    checks = [{"tools": {"expected": [{"name": "order.lookup", "arguments": {"id": 7}}]}}, {"rubric": "Is short."}]
    target = model(name, tools=[{"name": "order.lookup", "result": "delivered"}], params={"max_completion_tokens": 50})
    result = project.suite(target, numbered(1, checks=checks), judge=model(name)).result()
    assert (result.status, result.response.last.usage.input_tokens) == ("passed", 200)
    assert result.response.cost > 0 and result.judgements[0].cost > 0
    assert b"delivered" in server.received[1].body and b"passed" in server.received[2].body


@pytest.mark.parametrize("name", PROVIDERS)
def test_only_our_own_layer_retries(project, server, model, name, quick_retries):
    server.script = lambda _: Send({"error": {"message": "down", "code": 500}, "message": "down"}, 500)
    result = project.suite(model(name, retries=1), numbered(1)).result()
    assert (result.status, result.calls, len(server.received)) == ("error", 4, 4)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_429_is_waited_out_and_a_wrong_key_stops_the_run(project, server, model, name):
    error = {"error": {"message": "no"}, "message": "no"}
    server.script = lambda _: (
        Send(error, 429, {"Retry-After": "0.01"}) if len(server.received) < 5 else PROVIDERS[name][0]("ok")
    )
    assert project.suite(model(name), numbered(1)).run()
    server.script = lambda _: Send(error, 401)
    assert "stopped early" in project.refusal()


def test_geminis_requests_fit_its_own_sdks_types(project, server, model):
    says, calls = PROVIDERS[name := "gemini:gemini-2.5-flash"]
    server.script = lambda _: (calls, says("ok"), says(VERDICT))[len(server.received) - 1]
    project.suite(
        model(name, tools=[{"name": "order.lookup", "result": 1}]),
        numbered(1, checks=[{"rubric": "r"}]),
        judge=model(name),
    ).run()
    _, second, judging = (sent.json for sent in server.received)
    _, asked, answered = map(types.Content.model_validate, second["contents"])
    assert (asked.parts[0].thought_signature, answered.parts[0].function_response.name) == (b"signed", "order_lookup")
    config = types.GenerationConfig.model_validate(judging["generationConfig"])
    assert (config.response_mime_type, list(config.response_json_schema["properties"])) == (
        "application/json",
        ["reason", "passed"],
    )


@pytest.mark.parametrize(
    ("name", "reply", "reason"),
    [
        ("anthropic:claude-haiku-4-5", anthropic({"type": "text", "text": "ok"}, stop="max_tokens"), "cut off"),
        ("anthropic:claude-haiku-4-5", anthropic(stop="refusal"), "flagged a refusal"),
        ("gemini:gemini-2.5-flash", gemini(types.Part(text="ok"), stop="MAX_TOKENS"), "cut off"),
        ("gemini:gemini-2.5-flash", gemini(types.Part(text="ok"), stop="OTHER"), "cut off"),
        ("anthropic:claude-haiku-4-5", anthropic({"type": "text", "text": "ok"}, stop="pause_turn"), "cut off"),
        ("gemini:gemini-2.5-flash", gemini(stop="SAFETY"), "flagged a refusal"),
        ("gemini:gemini-2.5-flash", Send({"promptFeedback": {"blockReason": "SAFETY"}}), "flagged a refusal"),
    ],
)
def test_how_a_reply_ended_is_kept(project, server, model, name, reply, reason):
    server.script = lambda _: reply
    assert reason in project.suite(model(name), numbered(1)).result().checks[0].reason


def test_the_panels_material_is_marked_for_anthropics_cache(project, server, model):
    def script(sent):
        reply = filled(sent.json["output_config"]["format"]["schema"], {})
        return anthropic({"type": "text", "text": json.dumps(reply)}, cache_read_input_tokens=9000)

    server.script = script
    result = project.replay(
        {"c0": "ok"}, numbered(1, checks=["panel"]), judge=model("anthropic:claude-haiku-4-5")
    ).result()
    [shared] = {json.dumps(sent.json["messages"][0]["content"][0]) for sent in server.received}
    assert (result.status, "cache_control" in shared) == ("passed", True)
    assert result.judgements[0].cost == pytest.approx((100 + 9000 * 0.1 + 10 * 5) / 1e6)


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_real_model_judges_and_whatever_it_says_is_accounted_for(project, ollama, protocol):
    judge = {
        "model": f"{protocol}:smol",
        "base_url": ollama,
        "params": {"temperature": 0, "max_tokens": 150},
        "concurrency": 1,
    }
    checks = [{"rubric": "Names a city."}, "groundedness", {"panel": ["safety"]}]
    case = {
        "id": "c",
        "input": "What is the capital of France?",
        "context": ["Paris is the capital of France."],
        "checks": checks,
    }
    result = project.replay({"c": "Paris."}, [case], judge=judge).result()
    assert list(findings(result)) == ["rubric", "groundedness", "panel: safety"]
    assert all(note.reply and note.usage.input_tokens for note in result.judgements)
    assert all(check.status != "error" or "could not be used, twice" in check.reason for check in result.checks)
    assert protocol != "openai" or result.checks[0].status != "error"
