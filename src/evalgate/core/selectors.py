"""JSON paths and patterns: the two ways to select part of a reply."""

import re
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from evalgate.core.codec import decode, read_escapes
from evalgate.core.errors import Invalid

if TYPE_CHECKING:
    import regex

PATTERN_SECONDS = 1.0
# How long a pattern may run here. It is short on the event loop, where it would add to other calls' latency.
patience: ContextVar[float] = ContextVar("patience", default=PATTERN_SECONDS)

_OPEN_STEP = re.compile(r"\[\s*[*?]|\.\*")
_LAST_STEP = re.compile(r"\.\*|\[(?:[^\[\]]|\[[^\]]*\])*\]")
_PATTERN_IN_PATH = re.compile(r"=~|\b(?:match|search)\s*\(")
_FENCED = re.compile(r"\s*```[\w-]*[ \t]*\r?\n(.*)```\s*", re.DOTALL)


class JsonPath:
    def __init__(self, source: str) -> None:
        import jsonpath

        if _PATTERN_IN_PATH.search(source):
            raise Invalid(f'"{source}" holds a pattern, which could run without end there. Use the option pattern.')
        try:
            self._path = jsonpath.compile(source)
        except jsonpath.JSONPathError as error:
            cause = str(error).splitlines()[0]
            raise Invalid(f'"{source}" is not a JSON path ({cause}). Write it like $.answer.') from None
        self.source = source

    def select(self, data: Any) -> list[Any]:
        if isinstance(data, str):  # the library would parse it as JSON
            return [data] if self.source.strip() == "$" else []
        return self._path.findall(data)

    def finds_none(self, data: Any) -> bool:
        """For a path that selects nothing: whether it reached its list, as a misspelt one would not."""
        step = _OPEN_STEP.search(self.source)
        if step is None or self.source[: step.start()].endswith("."):
            return False
        lists = json_path(self.source[: step.start()]).select(data)
        ends_there = _LAST_STEP.fullmatch(self.source, step.start())
        return bool(lists) and all(not items or (ends_there and isinstance(items, list)) for items in lists)


json_path = lru_cache(maxsize=1024)(JsonPath)


@lru_cache(maxsize=4096)
def pattern(source: str, case_sensitive: bool = True) -> "regex.Pattern[str]":
    """Search with `timeout=patience.get()`, since a pattern can backtrack without end."""
    import regex

    try:
        return regex.compile(source, 0 if case_sensitive else regex.IGNORECASE | regex.FULLCASE)
    except regex.error as error:
        raise Invalid(f'"{source}" is not a valid pattern: {error}.') from None


def json_in(answer: str, allow_fence: bool = True) -> Any:
    """The answer as JSON, perhaps out of a Markdown code fence. Raises ValueError."""
    return decode(without_fence(answer) if allow_fence else answer)


def without_fence(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def unescaped(answer: str) -> str:
    """A JSON answer with its escapes read, so that a term is found however the JSON was written."""
    if "\\" not in answer:
        return answer
    try:
        json_in(answer)
    except ValueError:
        return answer
    return read_escapes(answer)
