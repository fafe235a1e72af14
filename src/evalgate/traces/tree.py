"""How spans nest. Nothing here recurses, or trusts that parents exist and form no cycle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from evalgate.core.response import Span

ORPHANED = "the saved trace lacks a span's parent, and so may lack other spans"
STAGE = "evalgate.stage"  # the attribute that names a stage inside one service


class Tree:
    """A span is known by its place in the list."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        self.places = {(span.trace_id, span.span_id): index for index, span in enumerate(spans) if span.span_id}
        self.parents = [self.places.get((span.trace_id, span.parent_id)) for span in spans]

    @cached_property
    def downward(self) -> list[tuple[int, int]]:
        """Each span that leads up to a root, with its depth. It follows its parent and its earlier siblings."""
        children = defaultdict(list)
        for index in reversed(in_order_of_start(self.spans)):
            children[self.parents[index]].append(index)
        walk, ahead = [], [(index, 0) for index in children[None]]
        while ahead:
            index, depth = step = ahead.pop()
            walk.append(step)
            if index in children:
                ahead += [(child, depth + 1) for child in children[index]]
        return walk

    def in_cycles(self) -> list[int]:
        """The spans that lead up to no root."""
        if all(parent is None or parent < index for index, parent in enumerate(self.parents)):
            return []
        return sorted(set(range(len(self.spans))) - {index for index, _ in self.downward})

    def orphans(self) -> list[Span]:
        return [
            span for span, parent in zip(self.spans, self.parents, strict=True) if span.parent_id and parent is None
        ]

    def above(self, index: int, limit: int) -> Iterator[int]:
        """The nearest of its ancestors."""
        at = self.parents[index]
        for _ in range(limit):
            if at is None or at == index:
                return
            yield at
            at = self.parents[at]

    def with_ancestors(self, indexes: list[int]) -> set[int]:
        found: set[int] = set()
        for start in indexes:
            at: int | None = start
            while at is not None and at not in found:
                found.add(at)
                at = self.parents[at]
        return found

    @cached_property
    def owners(self) -> list[str]:
        """The stage that each span is in, or else its service."""
        spans = self.spans
        owners = [str(span.attributes.get(STAGE) or span.service) for span in spans]
        if any(STAGE in span.attributes for span in spans):
            for index, _ in self.downward:
                parent, span = self.parents[index], spans[index]
                if parent is not None and STAGE not in span.attributes and span.service == spans[parent].service:
                    owners[index] = owners[parent]
        return owners


def in_order_of_start(spans: Sequence[Span]) -> list[int]:
    """As they are listed, if any has no time."""
    starts = [span.start_ms for span in spans]
    return list(range(len(spans))) if None in starts else sorted(range(len(spans)), key=starts.__getitem__)  # type: ignore[arg-type]
