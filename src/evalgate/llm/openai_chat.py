"""The OpenAI chat protocol, which most hosted and self-hosted servers speak."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from yarl import URL

from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.calls.http import HttpClient
from evalgate.core.case import Message
from evalgate.core.codec import decode, encode
from evalgate.core.response import Count, Turn, Usage
from evalgate.llm.chat import Embedded, Form
from evalgate.llm.cost import Pricing
from evalgate.llm.messages import ChatMessage, read_ending


class _Details(Struct):
    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class _Usage(Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Choice(Struct):
    message: ChatMessage | None = None
    finish_reason: str | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Embedding(Struct):
    embedding: list[float]


class _Embeddings(Struct):
    data: list[_Embedding]
    usage: _Usage | None = None


_DECODER = msgspec.json.Decoder(_Completion)
_FILTERED_PROMPT = re.compile(r'"code": ?"content_filter"')  # Azure's answer, with status 400


class OpenAIChat:
    def __init__(
        self,
        model: str,
        base_url: URL,
        headers: Mapping[str, str],
        params: Mapping[str, Any],
        pricing: Pricing,
    ) -> None:
        path = base_url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = base_url.with_path(f"{path}/chat/completions", keep_query=True)
        self.address = str(self._url.with_user(None).with_query(None))
        self._headers = {"Content-Type": "application/json", **headers}
        self._settings = {"model": model, **params}
        self._embeddings_url = base_url.with_path(f"{path}/embeddings", keep_query=True)
        self.pricing = pricing
        self._http = HttpClient()

    async def complete(self, messages: Sequence[Message], form: Form | None = None) -> Turn:
        request = {**self._settings, "messages": messages}
        if form and form.schema:
            wanted = {"name": "verdict", "strict": True, "schema": form.schema}
            request.setdefault("response_format", {"type": "json_schema", "json_schema": wanted})
        if form and isinstance(request.get("seed"), int):
            request["seed"] += form.draw
        body = encode(request)
        try:
            reply = await self._http.send("POST", self._url, self._headers, body)
        except CallError as error:
            if error.fault is Fault.REQUEST and _FILTERED_PROMPT.search(str(error)):
                return Turn("", refused=True)
            raise
        return self._read(reply.body)

    def _read(self, body: bytes) -> Turn:
        completion = _parse(body)
        choice = completion.choices[0] if completion.choices else _Choice()
        cut_off, filtered = read_ending(choice.finish_reason)
        if completion.error or not (choice.message or filtered):
            # Gateways report a provider's failure under status 200.
            message = f"the reply holds no answer: {body[:4000].decode(errors='replace')}"
            code = completion.error.get("code") if isinstance(completion.error, dict) else None
            raise status_error(code if isinstance(code, int) else 500, message, {})
        said = choice.message or ChatMessage()
        answer, reasoning = said.answer_and_reasoning()
        usage = _usage(completion.usage)
        return Turn(
            answer,
            reasoning,
            refused=filtered or said.is_refusal,
            cut_off=cut_off,
            tool_calls=said.calls(),
            usage=usage,
            cost=self.pricing(usage) if usage else None,
        )

    async def embed(self, texts: list[str]) -> Embedded:
        reply = await self._http.send(
            "POST", self._embeddings_url, self._headers, encode({**self._settings, "input": texts})
        )
        try:
            embeddings = msgspec.json.decode(reply.body, type=_Embeddings)
        except ValueError as error:
            raise CallError(f"the reply holds no embeddings ({error}): {reply.text[:400]}", Fault.PASSING) from None
        tokens = embeddings.usage and embeddings.usage.prompt_tokens
        return Embedded([each.embedding for each in embeddings.data], tokens or 0)

    async def close(self) -> None:
        await self._http.close()


def _parse(body: bytes) -> _Completion:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(body)
    try:
        return msgspec.convert(decode(body), _Completion)
    except ValueError as error:
        start = body[:4000].decode(errors="replace")
        raise CallError(f"the reply is not a chat completion ({error}): {start}", Fault.PASSING) from None


def _usage(usage: _Usage | None) -> Usage | None:
    # Servers that do not count tokens send zeros, which must not read as a free call.
    if usage is None or not usage.prompt_tokens or usage.completion_tokens is None:
        return None
    cached = usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens
    reasoning = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
    return Usage(usage.prompt_tokens, usage.completion_tokens, min(cached or 0, usage.prompt_tokens), reasoning or 0)
