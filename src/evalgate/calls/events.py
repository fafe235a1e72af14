"""Server-sent events."""

import re
from typing import NamedTuple


class Event(NamedTuple):
    name: str
    data: str


def read_events(stream: bytes) -> list[Event]:
    events = []
    name, data = "", list[str]()
    for line in [*re.split(r"\r\n|\n|\r", stream.decode("utf-8-sig", "replace")), ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if data or name:
                events.append(Event(name, "\n".join(data)))
            name, data = "", []
    return events
