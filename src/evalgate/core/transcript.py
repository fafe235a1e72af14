"""From a list of messages to turns. It reads OpenAI's two shapes, Anthropic's, LangChain's and OpenTelemetry's."""

import re
from typing import Any

from msgspec.structs import replace

from evalgate.core.codec import as_text
from evalgate.core.convert import found, plain_json
from evalgate.core.errors import Invalid
from evalgate.core.response import ToolCall, Turn
from evalgate.core.tool_calls import fields_of, read_call

# Only at the start: a tag further on is part of what the user would see.
_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>\s*|\Z)", re.DOTALL)
_ROLES = {name: name for name in ("user", "assistant", "tool", "system")}
_ROLES |= {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool", "developer": "system"}
_CALL = re.compile(r"(tool_use|[_-]call)$")
_RESULT = re.compile(r"(tool[_-]result|call_output|call_response)$")
_CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls", "toolInvocations")
_LIKE_A_CALL = re.compile(r"(?i)tool|function")


def without_thinking(text: str) -> tuple[str, str | None]:
    """The answer, and the reasoning that stood before it."""
    if "<think" in text and (inline := _THINKING.match(text)):
        return text[inline.end() :], inline[2].strip() or None
    if "</think>\n" in text and "<think>" not in text:  # some chat templates put the opening tag in the prompt
        thought, _, text = text.partition("</think>\n")
        return text.lstrip(), thought.strip() or None
    return text, None


def is_transcript(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(m, dict) and _role_of(_unwrapped(m)) == "assistant" for m in value
    )


def read_transcript(messages: Any) -> list[Turn]:
    """A turn for each message of the user's that got a reply. Raises Invalid."""
    if not isinstance(messages, list):
        raise Invalid(f"messages must be a list, not {found(messages)}.")
    reader = _Reader()
    for number, message in enumerate(messages, 1):
        try:
            reader.read(message)
        except Invalid as error:
            raise error.about(f"message {number}") from None
    return reader.turns()


def as_one_turn(turns: list[Turn]) -> Turn:
    """The last text, with the tool calls of all."""
    last = next((turn for turn in reversed(turns) if turn.output or not turn.tool_calls), turns[-1])
    return replace(last, tool_calls=tuple(call for turn in turns for call in turn.tool_calls or ()), input=None)


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain saves a message inside another mapping."""
    inner = message.get("data") or message.get("kwargs")
    return {"type": message.get("type")} | inner if isinstance(inner, dict) and "content" in inner else message


def _role_of(message: dict[str, Any]) -> str | None:
    return _ROLES.get(str(message.get("role") or message.get("type")).lower())


class _Reader:
    def __init__(self) -> None:
        self._calls: list[ToolCall] = []
        self._waiting: list[int] = []  # the calls that have no result yet
        self._ended: list[tuple[Turn, int]] = []  # each with the number of calls made by its end
        self._input: str | None = None
        self._reply: Turn | None = None

    def turns(self) -> list[Turn]:
        self._end_turn()
        starts = [0, *(end for _, end in self._ended)]
        spans = zip(self._ended, starts, strict=False)
        return [replace(turn, tool_calls=tuple(self._calls[start:end])) for (turn, end), start in spans]

    def _end_turn(self) -> None:
        if self._reply is not None:
            self._ended.append((replace(self._reply, input=self._input), len(self._calls)))
        self._reply = None

    def read(self, message: Any) -> None:
        if not isinstance(message, dict):
            raise Invalid(f"a message must be a mapping, not {found(message)}.")
        message = _unwrapped(message)
        role, content = _role_of(message), message.get("content", message.get("parts"))
        if role is None and "role" not in message:  # an item of OpenAI's Responses API, or a bare reply
            role, content = "assistant", content if message.get("type", "message") == "message" else [message]
        if role is None:
            raise Invalid(f"the role {found(message['role'])} is not user, assistant, tool or system.")
        if role == "tool" and not _holds_results(content):
            self._add_result(message, content)
        elif role == "assistant":
            self._add_reply(message, content)
        elif role != "system":
            self._add_input(content)

    def _add_input(self, content: Any) -> None:
        text = self._read_parts(content).output
        if _holds_results(content):  # Anthropic sends them as the user
            return
        if self._input is None:
            self._reply = None  # a greeting is no answer
        self._end_turn()
        self._input = text

    def _add_reply(self, message: dict[str, Any], content: Any) -> None:
        before = len(self._calls)
        said = self._read_parts(content)
        listed = [call for key in _CALL_LISTS for call in _listed(message, key)]
        if listed:  # LangChain repeats them in the content
            in_content = {call.id for call in self._calls[before:] if call.id}
            self._add_calls([call for call in map(read_call, listed) if call.id not in in_content])
        elif single := message.get("function_call"):
            self._add_calls([read_call(single)])
        refusal = message.get("refusal")
        output, thought = without_thinking(said.output or (as_text(refusal) if refusal else ""))
        reasoning = message.get("reasoning_content") or message.get("reasoning") or said.reasoning or thought
        only_steps = len(self._calls) > before or (isinstance(content, list) and content and not said.refused)
        if output or not only_steps or self._reply is None:
            self._reply = Turn(output, str(reasoning) if reasoning else None, said.refused or bool(refusal))

    def _read_parts(self, content: Any) -> Turn:
        """What the content says. Its tool calls and results are noted."""
        if content is None or isinstance(content, str):
            return Turn(str(content or ""))
        texts, thoughts, refused = [], [], False
        for part in content if isinstance(content, list) else [content]:
            if not isinstance(part, dict):
                texts.append(as_text(plain_json(part)))
                continue
            kind = str(part.get("type", "text" if "text" in part else ""))
            if kind in ("text", "input_text", "output_text", "refusal"):
                texts.append(str(part.get("text") or part.get("refusal") or part.get("content") or ""))
                refused |= kind == "refusal"
            elif kind in ("thinking", "reasoning"):
                thoughts.append(str(part.get("thinking") or part.get("text") or part.get("content") or ""))
            elif _RESULT.search(kind):
                self._add_result(part, part.get("content"))
            elif _CALL.search(kind):  # a provider's own tool, as web_search_call is, has no other name
                self._add_calls([read_call({"name": kind.removesuffix("_call")} | part)])
            elif kind != "mcp_list_tools" and _LIKE_A_CALL.search(
                kind or " ".join([*part, str(part.get("part_kind"))])
            ):
                raise Invalid(
                    f"it holds a tool call or result in an unknown shape: {found(as_text(plain_json(part)))}."
                )
        return Turn("".join(texts), "\n".join(thoughts) or None, refused)

    def _add_calls(self, calls: list[ToolCall]) -> None:
        self._waiting += range(len(self._calls), len(self._calls) + len(calls))
        self._calls += calls

    def _add_result(self, holder: dict[str, Any], content: Any) -> None:
        """An id can recur in a conversation, so a result goes to the first call with it that still waits."""
        fields = fields_of(holder)
        call_id = holder.get("tool_call_id", fields.get("id"))
        key, wanted = ("name", fields.get("name")) if call_id is None else ("id", str(call_id))
        index = next((i for i in self._waiting if wanted is None or getattr(self._calls[i], key) == wanted), None)
        if index is None:
            if not fields.get("name") or (call_id is not None and any(call.id == wanted for call in self._calls)):
                return
            index = len(self._calls)  # a result shows that there was a call
            self._add_calls([ToolCall(str(fields["name"]), id=None if call_id is None else wanted)])
        self._waiting.remove(index)
        result = plain_json(fields.get("result", content))
        failed = holder.get("is_error") or holder.get("status") == "error"
        self._calls[index] = replace(self._calls[index], result=result, error=as_text(result) if failed else None)


def _holds_results(content: Any) -> bool:
    return isinstance(content, list) and any(
        isinstance(p, dict) and _RESULT.search(str(p.get("type"))) for p in content
    )


def _listed(message: dict[str, Any], key: str) -> list[Any]:
    value = message.get(key) or []
    if not isinstance(value, list):
        raise Invalid(f"{key} must be a list, not {found(value)}.")
    return value
