import os

import pytest
from support import Send, completion, numbered, service

from evalgate.core.response import Usage

pytestmark = pytest.mark.usefixtures("quick_retries")

CACHED = {"prompt_tokens": 17_903, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 17_817}}


def answered(project, server, reply, case=None, **target):
    server.script = lambda _: reply
    return project.suite(server.model() | target, [case] if case else numbered(1)).result()


def test_the_prompt_history_template_and_parameters_are_sent(project, server):
    project.write("prompt.txt", "Plan: {{ plan }}")
    history = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]
    case = {"input": "{{ 7*7 }}", "messages": history, "vars": {"plan": "basic"}, "expected_keywords": "hidden"}
    options = {"prompt": "prompt.txt", "user": "Q: {{ input }}", "params": {"temperature": 0.5}, "api_key": "k"}
    answered(project, server, completion(), case, model="openai:smol:latest", **options)
    [sent] = server.received
    messages = [{"role": "system", "content": "Plan: basic"}, *history, {"role": "user", "content": "Q: {{ 7*7 }}"}]
    assert sent.json == {"model": "smol:latest", "temperature": 0.5, "messages": messages}
    assert (sent.path, sent.headers["Authorization"]) == ("/v1/chat/completions", "Bearer k")


def test_context_reaches_the_model_once(project, server):
    case = {"input": "q", "context": ["Thirty days."], "expected_keywords": "ok"}
    project.write("prompt.txt", "Use: {{ context }}")
    answered(project, server, completion(), case)
    answered(project, server, completion(), case, prompt="prompt.txt")
    assert server.questions == ["Context:\n\nThirty days.\n\nQuestion: q", "q"]


@pytest.mark.parametrize(
    "reply",
    [
        completion("Paris", reasoning_content="maybe Lyon"),
        completion("Paris", reasoning="maybe Lyon"),
        completion("maybe Lyon</think>\n\nParis"),
        completion("<think>\nmaybe Lyon\n</think>\n\nParis"),
    ],
)
def test_reasoning_is_stored_apart_from_the_answer(project, server, reply):
    result = answered(project, server, reply, {"input": "q", "checks": [{"not_contains": "Lyon"}]})
    assert (result.status, result.response.output, result.response.last.reasoning) == ("passed", "Paris", "maybe Lyon")


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, "content_filter"),
        completion(None, refusal="No."),
        Send({"error": {"code": "content_filter"}}, 400),
    ],
)
def test_a_flagged_refusal_is_recorded_and_cannot_ship_on_forbidden_words_alone(project, server, reply):
    server.script = lambda _: reply
    report = project.suite(server.model(), [{"input": "q", "forbidden_keywords": "x"}]).run()
    assert next(report.cases()).results[0].response.last.refused
    assert report.verdict != "ship"


def test_a_cut_off_answer_fails(project, server):
    assert answered(project, server, completion("ok", "length")).status == "failed"


def test_nul_and_half_an_emoji_do_not_stop_the_run(project, server, database):
    result = answered(project, server, completion("ok \0 \ud83d"))
    assert (result.status, result.response.output) == ("passed", "ok \0 \ufffd")


@pytest.mark.parametrize(
    "reply",
    [Send("<html>"), Send({"choices": []}), Send({"error": {"message": "overloaded"}}), completion("ok", "abort")],
)
def test_a_reply_with_no_answer_is_an_error(project, server, reply):
    assert answered(project, server, reply).status == "error"


def test_cached_tokens_are_billed_at_their_own_price(project, server):
    price = {"input": 2, "cached_input": 0.5, "output": 8}
    turn = answered(project, server, completion(usage=CACHED), price=price).response.last
    assert turn.usage == Usage(17_903, 10, 17_817)
    assert turn.cost == pytest.approx((86 * 2 + 17_817 * 0.5 + 10 * 8) / 1e6)


@pytest.mark.parametrize("name", ["gpt-5-mini", "gpt-4o", "gpt-5.4"])
@pytest.mark.parametrize("tokens", [17_903, 900_000])
def test_a_listed_model_costs_what_the_price_list_says(project, server, name, tokens):
    import genai_prices

    usage = genai_prices.Usage(input_tokens=tokens, cache_read_tokens=17_817, output_tokens=10)
    listed = genai_prices.calc_price(usage, name, provider_id="openai").total_price
    reply = completion(usage=CACHED | {"prompt_tokens": tokens})
    assert answered(project, server, reply, model=f"openai:{name}", price=None).response.cost == pytest.approx(
        float(listed)
    )


@pytest.mark.parametrize(("name", "usage"), [("unlisted", CACHED), ("gpt-4o", None), ("gpt-4o", {"prompt_tokens": 0})])
def test_an_unknown_cost_is_never_zero(project, server, name, usage):
    case = {"input": "q", "checks": [{"cost": 1}]}
    result = answered(project, server, completion(usage=usage), case, model=f"openai:{name}", price=None)
    assert (result.status, result.response.cost) == ("error", None)


def test_a_real_model_ships_with_a_good_prompt_and_is_blocked_with_a_bad_one(project):
    url = service(os.environ.get("EVALGATE_TEST_OLLAMA_URL"), "set EVALGATE_TEST_OLLAMA_URL; see CONTRIBUTING.md")
    project.write("good.txt", "Answer in one short sentence. Items can be returned within 30 days.")
    project.write("bad.txt", "Answer in one short sentence. Items can be returned within 90 days.")
    model = {"model": "ollama:smol", "base_url": url, "params": {"temperature": 0, "max_tokens": 60}}
    targets = {name: model | {"prompt": f"{name}.txt"} for name in ("good", "bad")}
    targets["cut"] = targets["good"] | {"params": {"temperature": 0, "max_tokens": 1}}
    targets["absent"] = model | {"model": "ollama:absent"}
    cases = [
        {"input": "What is the capital of France?", "expected_keywords": "Paris"},
        {"input": "Within how many days can items be returned?", "expected_keywords": "30", "forbidden_keywords": "90"},
    ]
    project.write("evalgate.yaml", {"targets": targets, "cases": cases})

    good = project.run(target="good")
    assert (good.verdict, project.run(target="bad").verdict) == ("ship", "block")
    assert good.summary.usage.output_tokens > 0
    assert any(result.response.last.cut_off for result in project.results(target="cut"))
    assert "not found" in project.refusal(target="absent")
