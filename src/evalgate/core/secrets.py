"""Finding secrets in text, and keeping them out of what is stored."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evalgate.core.codec import as_text, decode, read_escapes
from evalgate.core.text import letters_of, plain_name

MASK = "[secret removed]"

_MIXED = r"(?=[\w!@#%^&*+/=-]{0,200}\d)(?=[\w!@#%^&*+/=-]{0,200}[A-Za-z])"  # so that prose and placeholders pass
_LABEL = r"(?i:password|passwd|secret|(?:api|account|access)[_ -]?key|(?:access|auth)[_ -]?token)"

_BY_LABEL = "password or key"
# Patterns that start with a fixed word are many times quicker than the one that they stand in for.
_LABELS = [re.compile(rf"{word}[\"'*`]{{0,3}}(?: ?[:=]| is)") for word in ("passw(?:or)?d", "secret", "key", "token")]
_FILLED_LABELS = [re.compile(rf"{label.pattern}[ \"'*`:]{{0,6}}(?=\S{{8}})[^\s\d]{{0,400}}+\d") for label in _LABELS]

# Each kind, with lower-case hints that spare most texts its pattern. The secret is the pattern's group.
# Where prose has the hint too, as "risk-free" and "Asia" do, the pattern starts with fixed text, for speed.
_KINDS: dict[str, tuple[tuple[str, ...], str]] = {
    "API key": (("sk-",), r"(sk-(?<![\w-]sk-)(?=[\w-]{0,200}[\dA-Z])[\w-]{20,})"),
    "Stripe key": (("k_live_", "k_test_"), r"\b([sr]k_(?:live|test)_\w{16,})"),
    "AWS access key": (("akia", "asia"), r"(A(?<!\wA)[KS]IA[A-Z0-9]{16})\b"),
    "GitHub token": (
        ("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"),
        r"\b(gh[posu]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    ),
    "GitLab token": (("glpat-",), r"\b(glpat-[\w-]{20,})"),
    "Slack token": (("xox",), r"\b(xox[abprs]-[\w-]{10,})"),
    "Google API key": (("aiza",), r"\b(AIza[\w-]{35})"),
    "Hugging Face token": (("hf_",), r"\b(hf_[A-Za-z0-9]{30,})"),
    "JSON web token": (("eyj",), r"(eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"),
    "private key": (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
        r"(?:(?:[\s\d+>\"',-]|\\[nr]){0,24}?(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
        r"(?:[\w\s+/=\\-]{0,64}?-----END [A-Z ]{0,40}-----)?)",
    ),
    "bearer token": (("bearer ",), rf"\b(?i:bearer) {_MIXED}([\w.~+/=-]{{16,}})"),
    "basic credentials": (("authorization",), r"(?i:authorization)[\"':= ]{1,5}(?i:basic) ([A-Za-z0-9+/=]{8,})"),
    "password in a URL": (("://",), r"://[^\s/:@]{0,200}:(?![$<{\[*])([^\s/@]{3,200})@"),
    _BY_LABEL: (
        ("passw", "secret", "key", "token"),
        rf"{_LABEL}[\"'*`]{{0,3}}(?: ?[:=]| is:?)[ \"'*`]{{0,5}}{_MIXED}([\w!@#%^&*+/=-]{{8,}}+)(?![(\[])",
    ),
}
_HINTS = [(hint, kind) for kind, (hints, _) in _KINDS.items() for hint in hints]
_PROSE_HINTS = [(hint, kind) for hint, kind in _HINTS if "_" not in hint]  # a third fewer passes over a long answer

_SECRET_WORDS = re.compile(
    r"(?:^|_)(?:(?:api|access|secret|private)?key|\w*token|\w*secret|\w*password|passwd|pass|passphrase|pw"
    r"|credentials?|auth|authorization|cookie|signature|sig|dsn|connection_string)(?:_\d+)?$"
)
_CREDENTIALS = (
    *("authorization", "password", "passwd", "passphrase", "secret", "cookie", "apikey", "secretkey", "accesskey"),
    *("privatekey", "accesstoken", "authtoken", "refreshtoken", "sessiontoken", "apitoken"),
)
_CREDENTIAL_HINTS = ("sk-", "bearer ", "authorization", "passw", 'passphrase"', 'secret"', 'cookie"', 'key"', 'token"')
_HIDDEN = re.compile(r"(?i)(?:bearer |basic )?[\W_]*(?:redacted|masked|hidden|removed|filtered|x+|none|null)?[\W_]*")
SHORT_TOKEN = re.compile(r"(?<![\w-])sk-(?!learn\b)\w[\w-]{2,}|^(?i:bearer) \S+$|\bBearer (?![a-z]+\b)[\w.~+/=-]+")


def find_secrets(text: str) -> list[tuple[str, str]]:
    """Each secret in the text, with its kind."""
    lowered = text.lower()
    hinted = {kind: _KINDS[kind][1] for hint, kind in (_HINTS if "_" in text else _PROSE_HINTS) if hint in lowered}
    if _BY_LABEL in hinted and not any(label.search(lowered) for label in _FILLED_LABELS):
        del hinted[_BY_LABEL]
    return [(kind, match[1]) for kind, pattern in hinted.items() for match in re.finditer(pattern, text)]


def names_a_secret(name: str) -> bool:
    """Whether a variable, header or option of this name is likely to hold a secret."""
    return bool(_SECRET_WORDS.search(plain_name(name)))


@lru_cache(maxsize=4096)
def names_a_credential(key: str) -> bool:
    """Narrower than `names_a_secret`, since in a tool's arguments or a span a "key" or "token" is mostly data."""
    return letters_of(key).endswith(_CREDENTIALS)


def is_credential(key: str, value: Any) -> bool:
    """Whether a field holds a credential, whatever that looks like."""
    if not names_a_credential(key):
        return False
    values = value if isinstance(value, list) else [value]  # a header is a list
    return any(type(item) in (str, int) and not _HIDDEN.fullmatch(str(item)) for item in values)


def may_hold_credentials(json_text: str) -> bool:
    """A quick look, which spares most data `without_credentials`."""
    lowered = json_text.lower()
    return any(map(lowered.__contains__, _CREDENTIAL_HINTS)) or any(label.search(lowered) for label in _LABELS)


def without_credentials(data: Any) -> Any:
    """JSON data without what its keys name as credentials, or tokens too short to be told from prose."""
    if isinstance(data, dict):
        return {key: MASK if is_credential(key, item) else without_credentials(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(without_credentials, data))
    if not isinstance(data, str):
        return data
    if data.lstrip().startswith(("{", "[")) and may_hold_credentials(read_escapes(data)):  # JSON that is kept as a text
        with suppress(ValueError, RecursionError):
            inner = decode(data)
            return data if (cleaned := without_credentials(inner)) == inner else as_text(cleaned)
    return SHORT_TOKEN.sub(MASK, data)


class Masker:
    """Removes the secrets that it was told of, and anything that looks like one."""

    def __init__(self) -> None:
        self._known: list[str] = []
        self._parts: set[str] = set()  # of each, its longest stretch with no quote

    def learn(self, secrets: Iterable[str]) -> None:
        # A short word such as "none" or "ollama" stands in for a key, and masking it would garble answers.
        long_enough = {s for s in secrets if len(s) >= 8 or (len(s) >= 5 and not s.isalpha())}
        in_json = {json.dumps(secret)[1:-1] for secret in long_enough}
        self._known = sorted({*self._known, *long_enough, *in_json}, key=len, reverse=True)
        self._parts = {max(secret.split('"'), key=len) for secret in self._known}

    @property
    def known(self) -> list[str]:
        return self._known

    def known_in(self, text: str) -> list[str]:
        """The known secrets in the text, leaving out plain words, which an answer may use by chance."""
        return [secret for secret in self._known if secret in text and not (secret.isalpha() and len(secret) < 16)]

    def may_see_one_in(self, text: str) -> bool:
        return any(map(text.__contains__, self._parts)) or bool(find_secrets(text))

    def mask(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        for secret in sorted({secret for _, secret in find_secrets(text)}, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text
