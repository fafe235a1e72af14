"""From a model's settings to a client for it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evalgate.calls.http import check_headers, parse_url
from evalgate.core.errors import Invalid, unknown
from evalgate.llm.cost import Price, listed_price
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
_OURS_TO_SET = ("model", "messages", "stream", "n")


def connect(
    model: str,
    environment: Mapping[str, str],
    *,
    base_url: str | None,
    api_key: str | None,
    headers: Mapping[str, str],
    params: Mapping[str, Any],
    price: Price | None,
) -> OpenAIChat:
    """A client for "provider:name". It makes no call. Raises Invalid."""
    provider_name, _, name = model.partition(":")
    if not name:
        raise Invalid(f'write the model as provider:name, such as "openai:{model}".', "model")
    if provider_name not in PROVIDERS:
        advice = "For any server that speaks OpenAI's chat protocol, use openai:NAME with base_url."
        raise Invalid(f"{unknown('provider', provider_name, PROVIDERS)} {advice}", "model")
    for key in _OURS_TO_SET:
        if key in params:
            raise Invalid(f'params cannot set "{key}": each call asks for one whole reply.', "params", key)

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
