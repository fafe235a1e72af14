"""Which service or stage took each step of a response."""

from functools import lru_cache
from typing import NamedTuple

from evalgate.core.response import Response, Span, ToolCall
from evalgate.traces.tree import Tree


class _Place(NamedTuple):
    owner: str
    names: frozenset[str]
    entered: frozenset[str]


_NOWHERE = _Place("", frozenset(), frozenset())


@lru_cache(maxsize=4096)
def _place(owner: str, service: str, *above: str) -> _Place:
    names = frozenset({owner.casefold(), service.casefold()} - {""})
    return _Place(owner, names, names - set(map(str.casefold, above)))


class Owners:
    def __init__(self, response: Response) -> None:
        self._places: dict[int, _Place] = {}  # by the identity of a step
        for part in response.parts:
            if spans := part.spans:
                tree = Tree(spans)
                own = [(owner, span.service) for owner, span in zip(tree.owners, spans, strict=True)]
                looped = set(tree.in_cycles())
                parents = [() if at is None or at in looped else own[at] for at in tree.parents]
                places = [_place(*names, *above) for names, above in zip(own, parents, strict=True)]
                self._places.update(zip(map(id, spans), places, strict=True))
                for call in part.tool_calls or ():
                    if call.span is not None and call.span < len(spans):
                        self._places[id(call)] = places[call.span]

    def of(self, step: Span | ToolCall) -> str:
        """Nothing for a call that no span shows."""
        return self._places.get(id(step), _NOWHERE).owner

    def names_of(self, step: Span | ToolCall) -> frozenset[str]:
        """Its stage and its service, without letter case."""
        return self._places.get(id(step), _NOWHERE).names

    def entered_by(self, span: Span) -> frozenset[str]:
        """Those of its names that its parent lacks."""
        return self._places[id(span)].entered

    def by(self, step: Span | ToolCall) -> str:
        return f" by {owner}" if (owner := self.of(step)) else ""
