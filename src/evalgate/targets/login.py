"""Logging in to an HTTP service, once for each session."""

from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import Struct

from evalgate.calls.errors import CallError
from evalgate.calls.http import Cookies, HttpClient
from evalgate.core.codec import decode
from evalgate.core.secrets import MASK, names_a_secret
from evalgate.core.template import Variables
from evalgate.targets.http_request import HttpRequest, Method

SHORTEST_SECRET = 12  # a shorter cookie is a setting, such as a language


class Login(Struct, frozen=True, forbid_unknown_fields=True):
    """A request that starts each session. Its cookies are kept, and templates read its reply as `login`."""

    url: str
    method: Method = "POST"
    headers: dict[str, str] = {}
    body: Any = None


class LoggedIn(NamedTuple):
    reply: Any
    secrets: list[str]

    def masked(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text


async def log_in(
    http: HttpClient, method: Method, request: HttpRequest, variables: Variables, cookies: Cookies
) -> LoggedIn:
    """Raises CallError."""
    reply: Any = ""
    try:
        reply = (await http.send(method, *request.fill(variables), cookies=cookies)).text.strip()
    except CallError as error:
        if not (error.status in (302, 303) and cookies.values()):  # a form's log-in sends the browser onward
            error.args = (f"cannot log in: {error}",)
            raise
    with suppress(ValueError):
        reply = decode(reply)
    secrets = [*cookies.values(), *_secrets_in(reply, "token")]
    return LoggedIn(reply, [secret for secret in secrets if len(secret) >= SHORTEST_SECRET])


def _secrets_in(value: Any, key: str) -> list[str]:
    if isinstance(value, dict):
        return [secret for name, item in value.items() for secret in _secrets_in(item, name)]
    return [value] if isinstance(value, str) and (names_a_secret(key) or key in ("jwt", "session")) else []
