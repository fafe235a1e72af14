"""Reading chat messages in OpenAI's shape."""

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from evalgate.calls.errors import CallError, Fault
from evalgate.core.codec import decode
from evalgate.core.convert import plain
from evalgate.core.response import ToolCall

# Only at the start: a tag further on is part of what the user would see.
_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>\s*|\Z)", re.DOTALL)


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function


class ChatMessage(Struct):
    role: str | None = "assistant"
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None  # servers differ on the name
    reasoning_content: Any = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(p.text or p.refusal or "" for p in self.content if p.type in ("text", "refusal"))
        return self.content or self.refusal or ""

    @property
    def is_refusal(self) -> bool:
        return bool(self.refusal) or (isinstance(self.content, list) and any(p.refusal for p in self.content))

    def answer_and_reasoning(self) -> tuple[str, str | None]:
        text, reasoning = self.text, self.reasoning_content or self.reasoning
        if "<think" in text and (inline := _THINKING.match(text)):
            text, reasoning = text[inline.end() :], reasoning or inline[2].strip()
        elif "</think>\n" in text and "<think>" not in text:  # some chat templates put the opening tag in the prompt
            thought, _, text = text.partition("</think>\n")
            text, reasoning = text.lstrip(), reasoning or thought.strip()
        return text, str(reasoning) if reasoning else None

    def calls(self) -> tuple[ToolCall, ...]:
        if not self.tool_calls:
            return ()
        return tuple(ToolCall(c.function.name, _arguments(c.function.arguments)) for c in self.tool_calls)


def read_ending(finish_reason: object) -> tuple[bool, bool]:
    """Whether the answer was cut off, and whether it was filtered. Raises CallError if the server broke it off."""
    if finish_reason in ("error", "abort", "insufficient_system_resource"):
        raise CallError(f'the server broke the answer off, with finish_reason "{finish_reason}"', Fault.PASSING)
    return finish_reason in ("length", "model_length", "max_tokens"), finish_reason in ("content_filter", "refusal")


def _arguments(sent: Any) -> Any:
    """Arguments come as JSON in a text. What a model got wrong is kept as the text that it was."""
    if isinstance(sent, str):
        with suppress(ValueError):
            return plain(decode(sent))
    return plain(sent)
