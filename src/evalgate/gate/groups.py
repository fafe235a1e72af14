"""Naming the cases that share a reason."""

from collections.abc import Iterable

from evalgate.core.text import plural

NAMED = 5


class Group:
    """How many there are, and the first few."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.count = 0
        self.names: list[str] = []
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self.count += 1
        if self.count <= NAMED:
            self.names.append(name)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = f" and {self.count - NAMED:,} more" if self.count > NAMED else ""
        return f"{plural(self.count, 'case')}: {', '.join(self.names)}{more}"
