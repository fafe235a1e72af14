"""From a stream of events to the fields of a turn."""

import re
from typing import Any

from evalgate.calls.errors import CallError, Fault
from evalgate.calls.events import Event
from evalgate.core.codec import as_text, decode
from evalgate.llm.messages import read_ending

USUAL_END = "[DONE]"

_HEARTBEATS = ("ping", "keepalive", "keep-alive", "heartbeat")


class Stream:
    """`done` is the event that must end it: its name if it is a word, and otherwise its data."""

    def __init__(self, done: str | None, event: str | None) -> None:
        self._done, self._event = done, event
        self._end = done or USUAL_END
        self._by_name = bool(re.fullmatch(r"[\w.:-]+", self._end))
        line = re.escape(self._end)
        last = rf"event: ?{line}\r?\n(?:[^\r\n]+\r?\n)*" if self._by_name else rf"data: ?{line}\r?\n"
        self.ends_with = re.compile(rf"(?m)^{last}\r?\n\Z".encode())

    def read(self, events: list[Event], *, by_path: bool) -> tuple[list[Any], dict[str, Any]]:
        """Each event's data, for paths to select from, and the fields that need no path. Raises CallError."""
        ends = [event for event in events if (event.name if self._by_name else event.data) == self._end]
        events = [event for event in events if event.name not in _HEARTBEATS]
        data = [_json_or_text(event.data) for event in events]
        for event, item in zip(events, data, strict=True):
            if event.name == "error" or (isinstance(item, dict) and item.get("error")):
                raise CallError(f"the stream reports an error: {event.data}", Fault.PASSING)
        if self._done and not ends:
            raise CallError(f"the stream ended without {self._done}", Fault.PASSING)
        wanted = [
            (event, item)
            for event, item in zip(events, data, strict=True)
            if (event.name or "message") == (self._event or event.name or "message") and (by_path or event not in ends)
        ]
        if not wanted:
            raise CallError("the stream ended without an answer", Fault.PASSING)
        fields = _ending(data, bool(ends))
        return [item for _, item in wanted], fields if by_path else fields | {"output": _joined(wanted)}


def _joined(pieces: list[tuple[Event, Any]]) -> str:
    if len(names := {event.name or "message" for event, _ in pieces}) > 1:
        raise CallError(f"the stream has events called {', '.join(sorted(names))}, so set event to that of the answer")
    if structured := next((item for _, item in pieces if isinstance(item, dict) and item), None):
        raise CallError(f"the events are JSON, so set output to the path of their text. One is {as_text(structured)}")
    quoted = all(event.data.startswith('"') and item != event.data for event, item in pieces)
    return "".join(as_text(item) if quoted else event.data for event, item in pieces)


def _ending(data: list[Any], ended: bool) -> dict[str, Any]:
    """How the answer ended, where the events are OpenAI's chunks."""
    chunks = [item["choices"] for item in data if isinstance(item, dict) and isinstance(item.get("choices"), list)]
    reasons = [choice.get("finish_reason") for choices in chunks for choice in choices if isinstance(choice, dict)]
    reason = next(filter(None, reversed(reasons)), None)
    if reasons and not (reason or ended):
        raise CallError("the stream ended before the answer did", Fault.PASSING)
    cut_off, filtered = read_ending(reason)
    return {"cut_off": cut_off, "refused": filtered}


def _json_or_text(data: str) -> Any:
    try:
        return decode(data)
    except ValueError:
        return data
