"""From one saved row, or one saved trace, to the response that it records."""

from typing import Any

from msgspec.structs import replace

from evalgate.calls.errors import CallError
from evalgate.core.convert import TOO_DEEP
from evalgate.core.errors import Invalid
from evalgate.core.response import Response, Span
from evalgate.core.transcript import as_one_turn, read_transcript
from evalgate.targets.replies import over_messages, reported_error
from evalgate.targets.turns import TURN_FIELDS, read_turn
from evalgate.traces.evidence import Trace, unreadable, with_spans

Recording = Response | str  # a text is the error that was recorded

CASE_ID = "evalgate.case_id"  # the attribute by which a span names its case

_OF_THE_ANSWER = ("output", "reasoning", "refused", "cut_off", "step_limit")


def read_row(fields: dict[str, Any]) -> Recording:
    """Raises Invalid or CallError."""
    try:
        recording = _read_row(fields)
    except CallError as error:
        if TOO_DEEP not in str(error):
            raise
        return str(error)
    if isinstance(recording, Response) and isinstance(abandoned := fields.get("abandoned"), list):
        return replace(recording, abandoned=tuple(map(str, abandoned)))
    return recording


def _read_row(fields: dict[str, Any]) -> Recording:
    if error := reported_error(fields):
        return error
    if fields.get("turns") is not None and _are_turns(fields["turns"]):
        turns = [replace(read_turn(_of_a_turn(turn)), input=turn.get("input")) for turn in fields["turns"]]
        return Response(tuple(turns), read_turn(_of_a_turn(whole)) if (whole := fields.get("whole")) else None)
    if fields.get("messages") is not None:
        return _from_messages(fields)
    if "output" not in fields:
        raise Invalid("this row has neither output nor messages. Name its key with columns: {output: NAME}.")
    if fields["output"] is None and not (fields.get("refused") or fields.get("tool_calls")):
        return "the recorded output is null"
    return Response((read_turn(_of_a_turn(fields)),))


def _are_turns(value: Any) -> bool:
    """A column called turns is as likely to be a count."""
    return isinstance(value, list) and bool(value) and all(isinstance(t, dict) and "output" in t for t in value)


def _of_a_turn(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in TURN_FIELDS}


def _from_messages(fields: dict[str, Any]) -> Recording:
    """What the row itself says stands over what its messages say."""
    given = {name: value for name, value in _of_a_turn(fields).items() if value is not None}
    try:
        turns = read_transcript(fields["messages"])
    except Invalid as error:
        if "output" in given:
            return Response((read_turn({"evidence_gap": f"the messages cannot be read: {error}"} | given),))
        return f"the messages cannot be read: {error}"
    if not turns:  # they may be just what was sent
        return Response((read_turn(given),)) if "output" in given else "the recorded output is null"
    if "output" in given and not _ends_with_reply(fields["messages"]):
        return Response((read_turn(given),))
    if len(turns) == 1:
        return Response((read_turn(over_messages(turns[0], given)),))
    *earlier, last = turns
    answer = {name: given.pop(name) for name in _OF_THE_ANSWER if name in given}
    if answer:
        last = replace(read_turn(over_messages(last, answer)), input=last.input)
    if given.keys() & {"spans", "tool_calls"}:
        given["tool_calls"] = over_messages(as_one_turn(turns), given)["tool_calls"]
    return Response((*earlier, last), read_turn(given | {"output": ""}) if given else None)


def _ends_with_reply(messages: list[dict[str, Any]]) -> bool:
    """Beside an output, messages that end with the user's are the request, and show no tool call of the reply."""
    return bool(messages[-1].get("role") != "user" or not isinstance(messages[-1].get("content"), str))


def read_trace(spans: list[Span], gap: str | None) -> tuple[str | None, list[str], Recording]:
    """The id of its case if it names one, the texts that may be its input, and what it records."""
    case_id = next((str(span.attributes[CASE_ID]) for span in spans if CASE_ID in span.attributes), None)
    try:
        inputs, answer = Trace(spans).exchange()
    except Invalid as error:
        return case_id, [], unreadable(error)
    if answer is None:
        return case_id, inputs, gap or "the trace does not record the answer. Save rows {id, output, trace_id} too"
    return case_id, inputs, Response((with_spans(replace(answer, evidence_gap=gap), spans),))
