"""JSON in and out, and content hashes."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec

_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder()
_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')


def encode(value: Any) -> bytes:
    """JSON bytes. Half an emoji, which UTF-8 cannot hold, becomes U+FFFD."""
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:
        return _ENCODER.encode(map_text(msgspec.to_builtins(value), mend, keys=True))


def decode(data: bytes | str) -> Any:
    """JSON from outside. Raises ValueError if it is not JSON."""
    try:
        try:
            return _DECODER.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            # msgspec refuses half an emoji, which JSON allows and cut-off replies hold.
            return map_text(json.loads(data, parse_constant=_refuse_constant), mend, keys=True)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def mend(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def map_text(value: Any, change: Callable[[str], Any], *, keys: bool = False) -> Any:
    """A copy of JSON-like data with every text changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            change(key) if keys and isinstance(key, str) else key: map_text(item, change, keys=keys)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [map_text(item, change, keys=keys) for item in value]
    return value


def same_json(left: Any, right: Any) -> bool:
    """Equality in which 1 is 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def all_text(value: Any) -> str:
    """Each different key and text of a value once, cut at every quote, for a quick search of data that repeats."""
    return read_escapes(b'"\n'.join({*encode(value).split(b'"')}).decode() + '"')


def read_escapes(json_text: str) -> str:
    return _ESCAPES.sub(lambda escapes: _unescape(escapes[0]), json_text) if "\\" in json_text else json_text


@lru_cache(maxsize=256)
def _unescape(escapes: str) -> str:
    return str(decode(f'"{escapes}"'))


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]
