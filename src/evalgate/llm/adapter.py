"""Every provider that does not speak OpenAI's chat protocol, through pydantic-ai."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import signature
from typing import Any, cast

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.providers import infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.core.case import Message
from evalgate.core.codec import mend
from evalgate.core.errors import Invalid, describe, unknown
from evalgate.core.response import ToolCall, Turn, Usage
from evalgate.core.tool_calls import read_arguments, read_call
from evalgate.core.transcript import without_thinking
from evalgate.llm.chat import Embedded, Form
from evalgate.llm.cost import Pricing

REMEMBERED = 10_000  # replies that asked for tools, whose signed reasoning must be sent back
CACHE_WRITE = 0.25  # what writing to a provider's cache adds to a token's price

_SPELLINGS = {"max_completion_tokens": "max_tokens", "max_output_tokens": "max_tokens", "stop": "stop_sequences"}
_SPELLINGS |= {"reasoning_effort": "thinking"}
_OWN_SETTINGS = ("anthropic_", "openai_", "google_", "bedrock_", "groq_", "mistral_", "openrouter_")


class Adapter:
    def __init__(
        self,
        provider: str,
        model: str,
        base_url: str | None,
        api_key: str | None,
        headers: Mapping[str, str],
        params: Mapping[str, Any],
        pricing: Pricing,
    ) -> None:
        """Raises Invalid."""
        self._name, self.pricing = f"{provider}:{model}", pricing
        self._tools = [_tool(offered["function"]) for offered in params.get("tools", ())]
        self._settings = _settings(provider, params, headers)
        self._asked_for_tools: OrderedDict[str, messages.ModelResponse] = OrderedDict()
        try:
            self._provider = _provider(provider, base_url, api_key)
            self._model = infer_model(self._name, lambda _: self._provider)
        except ImportError as error:
            raise Invalid(
                f'{provider} needs another package: pip install "pydantic-ai-slim[{provider}]". {error}'
            ) from None
        except Exception as error:
            raise Invalid(f"{provider}: {error}") from None
        self.address = str(self._provider.base_url)

    async def complete(self, said: Sequence[Message], form: Form | None = None) -> Turn:
        settings = self._settings
        if form and "seed" in settings:
            settings = settings | {"seed": settings["seed"] + form.draw}
        try:
            with _as_call_errors():
                reply = await model_request(
                    self._model,
                    list(self._history(said, form.shared if form else 0)),
                    model_settings=cast(ModelSettings, settings),
                    model_request_parameters=self._parameters(form and form.schema),
                    instrument=False,
                )
        except exceptions.ContentFilterError:
            return Turn("", refused=True)
        return self._turn(reply)

    def _parameters(self, schema: dict[str, Any] | None) -> ModelRequestParameters:
        if schema is None:
            return ModelRequestParameters(function_tools=self._tools)
        if not self._model.profile.get("supports_json_schema_output"):
            return ModelRequestParameters()  # the question holds the schema too
        wanted = OutputObjectDefinition(schema, "verdict", strict=True)
        return ModelRequestParameters(output_mode="native", output_object=wanted)

    def _history(self, said: Sequence[Message], shared: int) -> Iterator[messages.ModelMessage]:
        names: dict[str | None, str] = {}  # of the tools, by their calls' ids
        for message in said:
            role, text = message["role"], _text_of(message.get("content"))
            part: messages.ModelRequestPart
            if role == "assistant":
                calls = list(map(read_call, message.get("tool_calls") or ()))
                names |= {call.id: call.name for call in calls}
                yield self._as_reply(text, calls)
                continue
            if role == "tool":
                call_id = message.get("tool_call_id", "")
                part = messages.ToolReturnPart(names.get(call_id, ""), text, call_id)
            elif role in ("system", "developer"):
                part = messages.SystemPromptPart(text)
            elif shared:
                part, shared = messages.UserPromptPart([text[:shared], messages.CachePoint(), text[shared:]]), 0
            else:
                part = messages.UserPromptPart(text)
            yield messages.ModelRequest([part])

    def _as_reply(self, text: str, calls: list[ToolCall]) -> messages.ModelResponse:
        original = self._asked_for_tools.get(calls[0].id or "") if calls else None
        if original and _calls_of(original) == tuple(calls):  # some servers repeat their ids
            return original
        asked = [messages.ToolCallPart(call.name, call.arguments, call.id or "call") for call in calls]
        return messages.ModelResponse([*([messages.TextPart(text)] if text else ()), *asked])

    def _turn(self, reply: messages.ModelResponse) -> Turn:
        if reply.finish_reason == "error":
            raise CallError(f"the provider broke the answer off: {reply.provider_details}", Fault.PASSING)
        calls = _calls_of(reply)
        text, thought = without_thinking(
            mend("".join(p.content for p in reply.parts if isinstance(p, messages.TextPart)))
        )
        if calls:
            self._asked_for_tools[calls[0].id or ""] = reply
            if len(self._asked_for_tools) > REMEMBERED:
                self._asked_for_tools.popitem(last=False)
        said = (reply.provider_details or {}).get("finish_reason")
        ended_oddly = reply.state != "complete" or (said is not None and reply.finish_reason is None)
        ended_oddly |= said in ("pause_turn", "incomplete")
        counts = reply.usage
        usage = Usage(
            counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.output_reasoning_tokens
        )
        cost = self.pricing(usage) if usage.input_tokens else None
        if cost is not None and counts.cache_write_tokens:
            cost += CACHE_WRITE * (self.pricing(Usage(counts.cache_write_tokens)) or 0)
        return Turn(
            text,
            reply.thinking or thought,
            refused=reply.finish_reason == "content_filter",
            cut_off=reply.finish_reason == "length" or ended_oddly,
            tool_calls=calls,
            usage=usage if usage.input_tokens else None,
            cost=cost,
        )

    async def embed(self, texts: list[str]) -> Embedded:
        from pydantic_ai.embeddings import infer_embedding_model

        with _as_call_errors():
            model = infer_embedding_model(self._name, provider_factory=lambda _: self._provider)
            result = await model.embed(texts, input_type="document")
        return Embedded(result.embeddings, result.usage.input_tokens)

    async def close(self) -> None:
        async with self._provider:  # leaving it closes its connections
            pass


def _provider(name: str, base_url: str | None, api_key: str | None) -> Any:
    cls = infer_provider_class(name)
    given = {"azure_endpoint" if name.startswith("azure") else "base_url": base_url, "api_key": api_key}
    given = {option: value for option, value in given.items() if value}
    if refused := given.keys() - signature(cls).parameters.keys():
        raise Invalid(f"it takes no {min(refused)}.")
    provider = cls(**given)
    if name == "bedrock":  # botocore has no setting for one client's retries once it is made
        provider.client.meta.events.unregister("needs-retry.bedrock-runtime", unique_id="retry-config-bedrock-runtime")
    return provider


def _settings(provider: str, params: Mapping[str, Any], headers: Mapping[str, str]) -> dict[str, Any]:
    settings = {_SPELLINGS.get(name, name): value for name, value in params.items() if name != "tools"}
    for name in settings:
        if name not in ModelSettings.__annotations__ and not name.startswith(_OWN_SETTINGS):
            raise Invalid(unknown("parameter", name, ModelSettings.__annotations__), "params", name)
    if isinstance(stop := settings.get("stop_sequences"), str):
        settings["stop_sequences"] = [stop]
    if provider in ("anthropic", "bedrock"):
        settings.setdefault("max_tokens", 16_000 if provider == "anthropic" else 4096)  # with no limit, they stream
    if provider == "anthropic" and settings.keys() & {"temperature", "top_p", "top_k"}:
        headers = {"anthropic-version": "2023-06-01", **headers}  # later versions of its API drop these
    return (
        settings
        | ({"extra_headers": headers} if headers else {})
        | ({} if provider == "bedrock" else {"max_retries": 0})
    )


def _tool(function: dict[str, Any]) -> ToolDefinition:
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    return ToolDefinition(name=function["name"], description=function.get("description"), parameters_json_schema=schema)


def _calls_of(reply: messages.ModelResponse) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(c.tool_name, read_arguments(c.args or {}), id=c.tool_call_id) for c in reply.tool_calls)


def _text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    if not all(isinstance(part, dict) and "text" in part for part in content):
        raise CallError("only text can be sent to this provider")
    return "".join(part["text"] for part in content)


@contextmanager
def _as_call_errors() -> Iterator[None]:
    try:
        yield
    except (CallError, exceptions.ContentFilterError):
        raise
    except exceptions.ModelHTTPError as error:
        message = f"HTTP {error.status_code} for {error.model_name}. The server said: {str(error.body)[:4000]}"
        raise status_error(error.status_code, message, error.headers or {}) from None
    except exceptions.UserError as error:
        raise CallError(str(error), Fault.REFUSED) from None
    except Exception as error:
        raise CallError(describe(error), _fault_of(error)) from None


def _fault_of(error: BaseException | None) -> Fault:
    """By the names of its causes, since each SDK has exceptions of its own."""
    for _ in range(10):
        name = type(error).__name__
        if "Credential" in name or name == "RefreshError":
            return Fault.REFUSED
        if name in ("ConnectError", "EndpointConnectionError", "ClientConnectorError"):
            return Fault.UNREACHABLE
        error = error and (error.__cause__ or error.__context__)
    return Fault.PASSING
