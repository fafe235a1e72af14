"""`${NAME}` in a suite's settings, and the secrets that come by it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalgate.core.codec import map_text
from evalgate.core.errors import Invalid
from evalgate.core.secrets import Masker, find_secrets, names_a_secret
from evalgate.files.text import open_text

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_QUERY_VALUE = re.compile(r"(?<=[?&])([\w-]+)=([^&#]+)")
_SCHEME = re.compile(r"^(?i:bearer|basic|token) +")
_NAMED = "EVALGATE_MASKED_NAMES"  # a variable, so that it reaches the process of an old commit's target too
_LENT: set[str] = set()  # so that one suite never takes its settings from the .env of another


class Environment:
    """The process's variables over those of the `.env` beside the suite."""

    def __init__(self, root: Path) -> None:
        self.from_file = _read_dotenv(root / ".env")
        self.inherited = {name: value for name, value in os.environ.items() if name not in _LENT}
        self.values = self.from_file | self.inherited
        self.masker = Masker()
        self._secrets: set[str] = set()  # names
        self._set_aside: dict[str, str] = {}
        self.keep_secret(*filter(names_a_secret, self.values), *os.environ.get(_NAMED, "").split())

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Puts `.env` into the process's environment, where a user's own code looks for its keys."""
        names = self.from_file.keys() - os.environ.keys()
        _LENT.update(names)
        os.environ.update({name: self.from_file[name] for name in names})
        try:
            yield
        finally:
            for name in names:
                os.environ.pop(name, None)
            _LENT.difference_update(names)

    def file_settings(self) -> str:
        """What `.env` sets, apart from secrets."""
        return repr(sorted((name, self.values[name]) for name in self.from_file if not names_a_secret(name)))

    def expand(self, value: Any, *, with_secrets: bool = True) -> Any:
        """`value` with each `${NAME}` or `${NAME:-default}` replaced. `$${NAME}` stays as `${NAME}`."""

        def replace(match: re.Match[str]) -> str:
            escaped, name, default = match.groups()
            if escaped or (not with_secrets and name in self._secrets):
                return match[0][len(escaped) :]
            found = self._set_aside.get(name) or self.values.get(name) or default
            if found is None:
                raise Invalid(f"{name} is not set. Set it in the environment, or in .env beside the suite.")
            return found

        return map_text(value, lambda text: _REFERENCE.sub(replace, text) if "${" in text else text)

    def set_secrets_aside(self, value: Any, key: str = "") -> Any:
        """`value`, fit to store: a secret that is written out in it becomes a `${NAME}` known only here."""
        if isinstance(value, dict):
            return {name: self.set_secrets_aside(item, name) for name, item in value.items()}
        if isinstance(value, list):  # in a command, a secret follows its flag
            flags = [item if str(item).startswith("-") and "=" not in str(item) else key for item in value]
            return [self.set_secrets_aside(*pair) for pair in zip(value, [key, *flags], strict=False)]
        if not isinstance(value, str):
            return value
        if value.startswith("-") and "=" in value:
            flag, _, rest = value.partition("=")
            return f"{flag}={self.set_secrets_aside(rest, flag)}"
        if names_a_secret(key) or (key in ("-u", "--user") and ":" in value):
            return self._hide(value)
        value = _QUERY_VALUE.sub(lambda m: f"{m[1]}={self._hide(m[2])}" if names_a_secret(m[1]) else m[0], value)
        for _, secret in find_secrets(value):
            value = value.replace(secret, self._hide(secret))
        return value

    def _hide(self, text: str) -> str:
        references = list(_REFERENCE.finditer(text))
        self.keep_secret(*(reference[2] for reference in references))
        if "{{" in text or (references and not any(reference[3] for reference in references)):
            return text
        name = f"EVALGATE_SECRET_{len(self._set_aside) + 1}"
        self._set_aside[name] = self.expand(text)
        self.keep_secret(name)
        return f"${{{name}}}"

    def keep_secret(self, *names: str) -> None:
        """Mask the values of these variables."""
        self._secrets.update(names)
        values = (self._set_aside.get(name) or self.values.get(name, "") for name in names)
        self.masker.learn(_SCHEME.sub("", value.strip()) for value in values)


@contextmanager
def naming_secrets(names: Iterable[str]) -> Iterator[None]:
    """Each Environment that is made meanwhile takes these variables for secrets, whatever they are called."""
    before = os.environ.get(_NAMED, "")
    os.environ[_NAMED] = " ".join([*before.split(), *names])
    try:
        yield
    finally:
        os.environ[_NAMED] = before
        if not before:
            del os.environ[_NAMED]


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    with open_text(path) as file:
        return {name: value for name, value in dotenv_values(stream=file).items() if value is not None}
