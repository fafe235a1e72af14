"""From a stream of events to the fields of a turn."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from evalgate.calls.errors import CallError, Fault
from evalgate.calls.events import Event
from evalgate.core.codec import as_text, decode
from evalgate.targets.replies import ending_fields, finish_reason, reported_error

USUAL_END = "[DONE]"

_HEARTBEATS = ("ping", "keepalive", "keep-alive", "heartbeat")


class Pieces(NamedTuple):
    data: list[Any]  # of the events that may carry the answer
    last: list[Any]  # of the event that ended the stream
    fields: dict[str, Any]  # of the turn, as far as they need no path
    every: list[Any]  # the data of all events
    names: list[str]  # of all events


class Stream:
    """`done` is the name of the event that must end it, or the data of its last event."""

    def __init__(self, done: str | None, event: str | None) -> None:
        self._done, self._event = done, event
        self._end = done or USUAL_END
        line = re.escape(self._end)
        # A word could be a piece of the answer, so as data it does not end the reading.
        last = rf"event: ?{line}\r?\n(?:[^\r\n]+\r?\n)*" if self._end.isalnum() else rf"(?:data|event): ?{line}\r?\n"
        self.ends_with = re.compile(rf"(?m)^{last}\r?\n\Z".encode())

    def _surely_ends(self, event: Event) -> bool:
        return event.name == self._end or (event.data == self._end and not self._end.isalnum())

    def read(self, events: list[Event], *, by_path: bool) -> Pieces:
        """Raises CallError."""
        events = events[: next((count for count, event in enumerate(events, 1) if self._surely_ends(event)), None)]
        parsed = [(event, _json_or_text(event.data)) for event in events if event.name not in _HEARTBEATS]
        for event, item in parsed:
            if event.name == "error" or (reported_error(item) and "tool" not in _name(event, item).lower()):
                raise CallError(f"the stream reports an error: {event.data}", Fault.PASSING)
            if by_path and isinstance(item, str) and event.data.startswith("{"):
                raise CallError(f"an event is not whole JSON: {event.data}", Fault.PASSING)
        ended = bool(parsed) and self._end in parsed[-1][0]
        if self._done and not ended:
            raise CallError(f"the stream ended without {self._done}", Fault.PASSING)
        every, names = [item for _, item in parsed], [_name(*pair) for pair in parsed]
        fields = _ending(every, ended)
        last = [parsed.pop()[1]] if ended else []
        if self._event:
            parsed = [(event, item) for event, item in parsed if (event.name or "message") == self._event]
        if not parsed and not (by_path and last):
            raise CallError("the stream ended without an answer", Fault.PASSING)
        if not by_path:
            fields["output"] = _joined(parsed)
        return Pieces([item for _, item in parsed], last, fields, every, names)


def data_and_names(events: list[Event]) -> tuple[list[Any], list[str]]:
    data = [_json_or_text(event.data) for event in events]
    return data, list(map(_name, events, data))


def _name(event: Event, item: Any) -> str:
    return event.name or (str(item.get("type") or item.get("event") or "") if isinstance(item, dict) else "")


def _joined(pieces: list[tuple[Event, Any]]) -> str:
    if len(names := {event.name or "message" for event, _ in pieces if event.data}) > 1:
        raise CallError(f"the stream has events called {', '.join(sorted(names))}, so set event to that of the answer")
    if structured := next((item for _, item in pieces if isinstance(item, dict) and item), None):
        raise CallError(f"the events are JSON, so set output to the path of their text. One is {as_text(structured)}")
    quoted = all(event.data.startswith('"') and item != event.data for event, item in pieces)
    return "".join(as_text(item) if quoted else event.data for event, item in pieces)


def _ending(data: list[Any], ended: bool) -> dict[str, Any]:
    reason = next(filter(None, map(finish_reason, reversed(data))), None)
    last = data[-1] if data and isinstance(data[-1], dict) else {}
    if not (reason or ended) and (last.get("choices") or last.get("done") is False):  # OpenAI's and Ollama's
        raise CallError("the stream ended before the answer did", Fault.PASSING)
    return ending_fields(reason)


def _json_or_text(data: str) -> Any:
    if data.lstrip().startswith(("{", "[", '"')):  # any other is a piece of text, even if it reads as a number
        with suppress(ValueError):
            return decode(data)
    return data
