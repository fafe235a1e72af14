"""Which service or stage took each step of a response."""

from evalgate.core.response import Response, Span, ToolCall
from evalgate.traces.tree import Tree


class Owners:
    def __init__(self, response: Response) -> None:
        self._places: dict[int, tuple[str, Span]] = {}  # by the identity of a step: its owner, and its span
        for part in response.parts:
            if spans := part.spans:
                places = list(zip(Tree(spans).owners, spans, strict=True))
                self._places.update(zip(map(id, spans), places, strict=True))
                calls = part.tool_calls or ()
                self._places.update(
                    (id(c), places[c.span]) for c in calls if c.span is not None and c.span < len(spans)
                )

    def of(self, step: Span | ToolCall) -> str:
        """Nothing for a call that no span shows."""
        return self._places[id(step)][0] if id(step) in self._places else ""

    def names_of(self, step: Span | ToolCall) -> set[str]:
        """Its stage and its service, without letter case."""
        owner, span = self._places.get(id(step), ("", None))
        return {owner.casefold(), span.service.casefold()} - {""} if span else set()

    def by(self, step: Span | ToolCall) -> str:
        return f" by {owner}" if (owner := self.of(step)) else ""
