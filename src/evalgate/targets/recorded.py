"""Saved outputs as the target."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from evalgate.calls.errors import CallError
from evalgate.core.case import Case
from evalgate.core.codec import encode
from evalgate.core.convert import plain
from evalgate.core.errors import Invalid, Mistakes
from evalgate.core.response import Request, Response, Turn
from evalgate.core.selectors import json_path
from evalgate.core.text import fold, plain_name, plural
from evalgate.files.json import parse_json
from evalgate.files.rows import read_rows
from evalgate.files.spool import Spool
from evalgate.files.text import mistake_in, shown
from evalgate.files.workspace import Workspace
from evalgate.llm.messages import ChatMessage
from evalgate.targets.base import Target
from evalgate.targets.replies import TURN_FIELDS, read_turn, reported_error

_FIELDS = TURN_FIELDS | {"id", "input", "messages", "error", "simulated"}
_JSON_CELLS = ("messages", "usage", "tool_calls", "metadata")
_RECORD = msgspec.json.Decoder(Turn | str)  # a text is the error that was recorded
_BY_INPUT = "\0"  # marks a key that is an input; no id can hold it


class Recorded(Target):
    """Replays a file of rows {id, output} or {id, messages}. A repeated id is another sample."""

    file: str
    columns: dict[str, str] = {}  # our name: the file's
    sheet: str | None = None
    output: str | None = None  # a JSON path into each row

    instant: ClassVar[bool] = True

    def load(self, workspace: Workspace) -> None:
        self._path = workspace.file(self.file)
        self._spool = Spool()
        workspace.callback(self._spool.close)
        self._rows: dict[str, list[int]] = {}
        self._claimed: dict[int, str] = {}  # the case that each row without an id belongs to
        self._simulated = False
        self._index()

    def _index(self) -> None:
        if unknown := self.columns.keys() - _FIELDS:
            raise Invalid(f"columns cannot map {min(unknown)}. Use {', '.join(sorted(_FIELDS))}.", "columns")
        names = {name: name for name in _FIELDS - self.columns.keys()}
        names |= {plain_name(theirs): ours for ours, theirs in self.columns.items()}
        header, rows = read_rows(self._path, names, self.sheet)
        if header and header.cells and not {"output", "messages"} & {names[name] for name in header.known}:
            cause = f"no column is called output. The columns are: {', '.join(header.cells)}."
            raise mistake_in(self._path, header.line, f"{cause} Name it with columns: {{output: NAME}}.")
        mistakes = Mistakes()
        for line, row in rows:
            try:
                if isinstance(row, Invalid):
                    raise row
                fields = {names[name]: value for key, value in row.items() if (name := plain_name(key)) in names}
                if header:
                    fields = _from_cells(fields)
                elif self.output:
                    fields["output"] = next(iter(json_path(self.output).select(row)), None)
                self._simulated |= fields.get("simulated") in (True, "true")
                self._rows.setdefault(_key(fields), []).append(self._spool.add(encode(_record(fields))))
            except (ValueError, CallError) as error:
                mistakes.add(shown(self._path), line, str(error))
        mistakes.raise_any()
        if not self._rows:
            raise mistake_in(self._path, None, "the file has no rows.")

    def variables(self) -> set[str]:
        return set()

    def identity(self) -> Iterable[Path]:
        return [self._path]

    def is_simulated(self) -> bool:
        return self._simulated

    def samples(self, case: Case) -> int:
        rows = self._rows_of(case.id, case.input)
        if rows and case.id not in self._rows and self._claimed.setdefault(rows[0], case.id) != case.id:
            raise Invalid(f"another case has this input, so the rows of {self.file} need ids.")
        return len(rows)

    def _rows_of(self, case_id: str, text: str) -> list[int]:
        return self._rows.get(case_id) or self._rows.get(_BY_INPUT + fold(text, True)) or []

    async def call(self, request: Request) -> Response:
        rows = self._rows_of(request.id, request.input)
        if request.sample >= len(rows):
            held = f"only {plural(len(rows), 'row')}" if rows else "no row"
            raise CallError(f'{self.file} has {held} for the id "{request.id}"')
        record = _RECORD.decode(self._spool[rows[request.sample]])
        if isinstance(record, str):
            raise CallError(record)
        return Response((record,))


def _from_cells(cells: dict[str, Any]) -> dict[str, Any]:
    fields = {name: parse_json(cell) if name in _JSON_CELLS else cell for name, cell in cells.items()}
    return fields if "messages" in fields else {"output": ""} | fields


def _key(fields: dict[str, Any]) -> str:
    if fields.get("id") is not None:
        return str(fields["id"]).strip()
    if fields.get("input"):
        return _BY_INPUT + fold(str(fields["input"]), True)
    raise Invalid("this row needs the id or the input of its case.")


def _record(fields: dict[str, Any]) -> Turn | str:
    if error := reported_error(fields):
        return error
    if fields.get("output") is None and fields.get("messages") is not None:
        fields = _from_messages(fields["messages"]) | {k: v for k, v in fields.items() if v is not None}
    if "output" not in fields:
        raise Invalid("this row has neither output nor messages. Name its key with columns: {output: NAME}.")
    if fields["output"] is None and not (fields.get("refused") or fields.get("tool_calls")):
        return "the recorded output is null"
    return read_turn({name: value for name, value in fields.items() if name in TURN_FIELDS})


def _from_messages(written: Any) -> dict[str, Any]:
    """The answer is the last assistant text, and tool calls come from every message."""
    messages = msgspec.convert(plain(written), list[ChatMessage])
    asked = next((index for index, message in enumerate(messages) if message.role == "user"), 0)
    said = [message for message in messages[asked:] if message.role == "assistant"]  # a greeting is no answer
    if not said:
        return {"output": None}
    last = next(message for message in reversed(said) if message.text or not message.tool_calls or message is said[0])
    output, reasoning = last.answer_and_reasoning()
    calls = msgspec.to_builtins([call for message in said for call in message.calls()])
    return {"output": output, "reasoning": reasoning, "refused": last.is_refusal, "tool_calls": calls}
