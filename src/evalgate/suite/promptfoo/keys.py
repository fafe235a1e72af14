"""Keeping the keys that are written in promptfoo's files out of ours."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from evalgate.core.codec import map_text
from evalgate.core.secrets import MASK, Masker, find_secrets, is_credential, names_a_secret
from evalgate.core.text import plain_name
from evalgate.suite.promptfoo.ledger import Ledger

KEY_REMOVED = f"what looks like a key was replaced by {MASK}. Put back what is not one."

_QUERY = re.compile(r"(?<=[?&])([\w-]+)=([^&#]+)")
_URLS = ("id", "url", "apiBaseUrl", "providers", "targets", "provider")  # the keys that may hold one
_SETTINGS = ("env", "headers", "auth", "passthrough")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +")
_REFERENCE = re.compile(r"\$\{\w+\}|\{\{.*?\}\}")
_FIELD = re.compile(r"(?!.*(?i:secret|key\b|token|passw))[a-z]{1,12}(?:[_.][a-z]{1,12}|[A-Z][a-z]{1,11}){0,2}")


def _is_written_out(value: Any) -> bool:
    return type(value) in (str, int) and bool(value) and not _REFERENCE.search(str(value))


def _secrets_in(value: Any, key: str = "", *, in_settings: bool = False, in_config: bool = False) -> Iterator[str]:
    """Among settings or in a config, a "key" or a "token" is a secret. Elsewhere it is mostly data."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            is_assertions = name == "config" and "type" in value  # a provider's also holds bodies and schemas
            is_config = in_config or is_assertions or (key == "config" and isinstance(item, str))
            yield from _secrets_in(item, name, in_settings=in_settings or key in _SETTINGS, in_config=is_config)
        return
    names_a_field = key == "key" and _FIELD.fullmatch(str(value))  # such as customer_name, for an assertion to read
    is_named = (in_settings or (in_config and not names_a_field)) and names_a_secret(key)
    if (is_named or is_credential(key, value)) and _is_written_out(value):
        yield _SCHEME.sub("", str(value), count=1)
    elif key in _URLS and isinstance(value, str) and "://" in value:
        yield from (secret for name, secret in _QUERY.findall(value) if names_a_secret(name))


class Keys:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._masker = Masker()
        self._mask = lru_cache(maxsize=1024)(self._masker.mask)  # every case repeats the same names
        self._names: dict[str, str] = {}  # of the variable that stands for each key

    def learn(self, value: Any) -> None:
        self._hide(_secrets_in(value))

    def _hide(self, secrets: Iterable[str]) -> None:
        # Also as Python spells it, in a string with a double quote and in one without.
        self._masker.learn(form for s in secrets for form in (s, repr(s)[1:-1], repr(s + '"')[1:-2]))
        self._mask.cache_clear()

    def set_aside(self, value: Any, owner: str, place: str, key: str = "") -> Any:
        """A provider's settings, with `${NAME}` for each key."""
        if isinstance(value, dict):
            return {name: self.set_aside(item, owner, place, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.set_aside(item, owner, place, key) for item in value]
        if names_a_secret(key) and _is_written_out(value):
            scheme = match[0] if (match := _SCHEME.match(str(value))) else ""
            return scheme + self._variable(str(value).removeprefix(scheme), f"{owner} {key}", place)
        if not isinstance(value, str):
            return value
        value = _QUERY.sub(lambda m: f"{m[1]}={self.set_aside(m[2], owner, place, m[1])}", value)
        for _, secret in find_secrets(value):
            value = value.replace(secret, self._variable(secret, f"{owner} secret", place))
        return value

    def _variable(self, secret: str, about: str, place: str) -> str:
        if secret not in self._names:
            stem = re.sub(r"[^A-Z0-9_]", "", plain_name(about).upper())
            self._names[secret] = f"{stem}_{len(self._names) + 1}" if stem in self._names.values() else stem
            self._hide([secret])
        name = self._names[secret]
        self._ledger.note(place, f"a key was not copied. Set {name} in the environment, or in .env beside the suite.")
        return f"${{{name}}}"

    def masked(self, value: Any) -> Any:
        return map_text(value, self._mask, keys=True)
