"""The message in a chat completion."""

from typing import Any

from msgspec import Struct

from evalgate.calls.errors import CallError, Fault
from evalgate.core.response import ToolCall
from evalgate.core.tool_calls import read_call
from evalgate.core.transcript import without_thinking


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class ChatMessage(Struct):
    role: str | None = "assistant"
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None  # servers differ on the name
    reasoning_content: Any = None
    tool_calls: list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(p.text or p.refusal or "" for p in self.content if p.type in ("text", "refusal"))
        return self.content or self.refusal or ""

    @property
    def is_refusal(self) -> bool:
        return bool(self.refusal) or (isinstance(self.content, list) and any(p.refusal for p in self.content))

    def answer_and_reasoning(self) -> tuple[str, str | None]:
        text, thought = without_thinking(self.text)
        reasoning = self.reasoning_content or self.reasoning
        return text, str(reasoning) if reasoning else thought

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(map(read_call, self.tool_calls)) if self.tool_calls else ()


def read_ending(finish_reason: object) -> tuple[bool, bool]:
    """Whether the answer was cut off, and whether it was filtered. Raises CallError if the server broke it off."""
    if finish_reason in ("error", "abort", "insufficient_system_resource"):
        raise CallError(f'the server broke the answer off, with finish_reason "{finish_reason}"', Fault.PASSING)
    return finish_reason in ("length", "model_length", "max_tokens"), finish_reason in ("content_filter", "refusal")
