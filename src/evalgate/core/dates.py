"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime

from evalgate.core.errors import Invalid

_SPELLINGS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def read_date(text: str) -> date:
    """The date, if the text can mean only one."""
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip()).date()
    words = " ".join(re.findall(r"\w+", text))
    meanings = set()
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            meanings.add(datetime.strptime(words, spelling).date())  # noqa: DTZ007 - only the day is kept
    if len(meanings) == 1:
        return meanings.pop()
    if meanings:
        raise Invalid(f'"{text}" could be {" or ".join(map(str, sorted(meanings)))}. Write the one you mean.')
    raise Invalid(f'"{text}" is not a date. Write it as YYYY-MM-DD.')
