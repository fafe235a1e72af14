"""Choosing cases by id, tag, category and priority."""

from collections.abc import Iterator

from evalgate.core.case import Case, Selection
from evalgate.core.text import fold


class Selector:
    """Remembers which values matched no case, since a misspelt one would drop cases in silence."""

    def __init__(self, selection: Selection) -> None:
        wanted: dict[str, set[str]] = {
            "id": set(selection.ids),
            "tag": set(map(fold, selection.tags)),
            "category": set(selection.categories),
            "priority": set(selection.priorities),
        }
        self._wanted = {field: values for field, values in wanted.items() if values}
        self._unseen = {field: set(values) for field, values in self._wanted.items()}

    def takes(self, case: Case) -> bool:
        if not self._wanted:
            return True
        has: dict[str, list[str]] = {
            "id": [case.id],
            "tag": list(map(fold, case.tags)),
            "category": [case.category],
            "priority": [case.priority],
        }
        for field, unseen in self._unseen.items():
            unseen.difference_update(has[field])
        return not any(values.isdisjoint(has[field]) for field, values in self._wanted.items())

    def unmatched(self) -> Iterator[str]:
        # A category or a priority cannot be misspelt, and one of several may well have no case.
        for field, unseen in self._unseen.items():
            if field in ("id", "tag") or unseen == self._wanted[field]:
                yield from (f'no case has the {field} "{value}".' for value in sorted(unseen))
