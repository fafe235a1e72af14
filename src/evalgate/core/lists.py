"""A list that was typed as one text."""

import re

from evalgate.core.errors import Invalid

_SEPARATORS = [
    re.compile(pattern)
    for pattern in (r"\n", r"\|", r"[;；]", r"[，、]|(?<!\d),|,(?!\d{3}\b)")  # not the comma of 1,000
]
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)]) |[,;]\s*$")
_QUOTES = {'""', "''", "“”", "‘’"}


class Formatted(str):
    """A spreadsheet's number that is shown otherwise, as 0.5 is in 50%."""

    __slots__ = ()


def split_list(text: str, separator: str | None = None) -> list[str]:
    """Split on `separator`, or else on the first of the usual ones that the text holds. Raises Invalid."""
    if isinstance(text, Formatted):
        raise Invalid(f"the cell holds the number {text}, which the sheet shows otherwise. Type it with ' before it.")
    if separator is None and re.fullmatch(r"\d{3}(,\d{3})+(?<!00)", text):
        raise Invalid(f'"{text}" could be one number or several. Write ["{text}"], or put ; between them.')
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1 and re.search("[,'\"]", text):
        text = text[1:-1]  # [REDACTED] alone is a term
    if separator:
        items = text.split(separator)
    else:
        items = next((parts for mark in _SEPARATORS if len(parts := mark.split(text)) > 1), [text])
    if "\n" in text:
        items = [_BULLET.sub("", item) for item in items]
    items = [stripped for item in items if (stripped := item.strip())]
    return [item[1:-1] if len(item) > 2 and item[0] + item[-1] in _QUOTES else item for item in items] or [text]
