"""From a model's settings to a client for it."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from evalgate.calls.http import check_headers, parse_url
from evalgate.core.errors import Invalid, missing_extra, unknown
from evalgate.llm.chat import Chat
from evalgate.llm.cost import Price, Pricing, listed_price
from evalgate.llm.openai_chat import OpenAIChat


class Provider(NamedTuple):
    base_url: str
    url_variable: str
    key_variable: str
    hosted: bool  # it needs a key, and publishes prices


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", hosted=True),
    "ollama": Provider("http://localhost:11434/v1", "OLLAMA_BASE_URL", "OLLAMA_API_KEY", hosted=False),
}
ADAPTED = {  # our name, with pydantic-ai's and the price list's
    "anthropic": ("anthropic", "anthropic"),
    **dict.fromkeys(("gemini", "google", "google-gla"), ("google", "google")),
    **dict.fromkeys(("vertex", "google-vertex", "google-cloud"), ("google-cloud", "google")),
    "openai-responses": ("openai-responses", "openai"),
    "azure": ("azure", "azure"),
    "azure-responses": ("azure-responses", "azure"),
    "bedrock": ("bedrock", "aws"),
    **{
        name: (name, name) for name in ("cerebras", "cohere", "deepseek", "fireworks", "groq", "huggingface", "litellm")
    },
    **{name: (name, name) for name in ("mistral", "moonshotai", "nebius", "openrouter", "together", "vercel", "xai")},
}
_KEYS = {"anthropic": ("ANTHROPIC_API_KEY",), "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY")}
_OURS_TO_SET = ("model", "messages", "stream", "n")


def is_provider(name: str) -> bool:
    return name in PROVIDERS or name in ADAPTED


def connect(
    model: str,
    environment: Mapping[str, str],
    *,
    base_url: str | None,
    api_key: str | None,
    headers: Mapping[str, str],
    params: Mapping[str, Any],
    price: Price | None,
    uses_tools: bool = False,
) -> Chat:
    """A client for "provider:name". It makes no call. Raises Invalid."""
    provider_name, _, name = model.partition(":")
    if not name:
        raise Invalid(f'write the model as provider:name, such as "openai:{model}".', "model")
    if not is_provider(provider_name):
        advice = "For any server that speaks OpenAI's chat protocol, use openai:NAME with base_url."
        raise Invalid(f"{unknown('provider', provider_name, [*PROVIDERS, *ADAPTED])} {advice}", "model")
    for key in _OURS_TO_SET:
        if key in params:
            raise Invalid(f'params cannot set "{key}": each call asks for one whole reply.', "params", key)

    if provider_name == "openai" and uses_tools and not (base_url or environment.get("OPENAI_BASE_URL")):
        provider_name = "openai-responses"  # its newest models refuse tools on the chat route
    if provider_name in ADAPTED:
        theirs, priced_as = ADAPTED[provider_name]
        return _adapted(
            theirs, name, environment, base_url, api_key, headers, params, price or listed_price(priced_as, name)
        )
    provider = PROVIDERS[provider_name]
    base_url = base_url or environment.get(provider.url_variable)
    api_key = (api_key or environment.get(provider.key_variable, "")).strip()
    if provider.hosted and not (api_key or base_url):
        raise Invalid(f"{provider.key_variable} is not set. Set it in the environment, or in .env beside the suite.")
    url = parse_url(base_url or provider.base_url)
    if api_key and not url.user and "authorization" not in map(str.lower, headers):
        headers = {"Authorization": f"Bearer {api_key}", **headers}
    check_headers(url, headers)
    pricing = price or (listed_price(provider_name, name) if provider.hosted else lambda _: None)
    return OpenAIChat(name, url, headers, params, pricing)


def _adapted(
    provider: str,
    name: str,
    environment: Mapping[str, str],
    base_url: str | None,
    api_key: str | None,
    headers: Mapping[str, str],
    params: Mapping[str, Any],
    pricing: Pricing,
) -> Chat:
    if provider in _KEYS:
        api_key = api_key or next(filter(None, map(environment.get, _KEYS[provider])), None)
        base_url = base_url or environment.get(
            "ANTHROPIC_BASE_URL" if provider == "anthropic" else "GOOGLE_GEMINI_BASE_URL"
        )
        if not (api_key or base_url):
            raise Invalid(f"{_KEYS[provider][0]} is not set. Set it in the environment, or in .env beside the suite.")
        api_key = (api_key or "none").strip()
        base_url = base_url and re.sub(r"/v1(beta)?$", "", base_url.rstrip("/"))  # their SDKs add it
    if base_url:
        check_headers(parse_url(base_url), headers)
    if find_spec("pydantic_ai") is None:
        raise Invalid(str(missing_extra(f"The provider {provider}", "providers")))
    from evalgate.llm.adapter import Adapter

    return Adapter(provider, name, base_url, api_key, headers, params, pricing)
