"""Looking up evidence: in the team's documents, and on the web."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.calls.caller import Caller, Limits
from evalgate.calls.functions import call_function
from evalgate.core.errors import missing_extra
from evalgate.core.text import shorten
from evalgate.files.text import read_text
from evalgate.files.workspace import Workspace
from evalgate.suite.format import Production

PASSAGE = 1200  # characters
FOUND = 4  # passages from each place

_LIMITS = Limits(concurrency=4, timeout=60, retries=2, retry_for=90)


class Passage(NamedTuple):
    source: str
    text: str


class Evidence:
    def __init__(self, production: Production, workspace: Workspace) -> None:
        """Raises Invalid."""
        self._index = workspace.enter_context(closing(sqlite3.connect(":memory:")))
        self._index.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(source UNINDEXED, text, tokenize = 'porter unicode61')"
        )
        for path in dict.fromkeys(path for pattern in production.documents for path in workspace.files(pattern)):
            name = path.as_posix().removeprefix(f"{workspace.root.as_posix()}/")
            self._index.executemany("INSERT INTO passages VALUES (?, ?)", _passages(path, name))
        self._values = workspace.environment.values
        self.has_web = production.web and bool(self._values.get("NIMBLE_API_KEY"))
        self.exists = self.has_web or bool(production.documents)
        self._nimble: Any = None
        self._caller = Caller(_LIMITS)

    def in_documents(self, text: str) -> list[Passage]:
        query = " OR ".join(f'"{word}"' for word in list(dict.fromkeys(re.findall(r"[^\W_]{3,}", text.lower())))[:60])
        sql = "SELECT source, text FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?"
        return [Passage(*row) for row in self._index.execute(sql, (query, FOUND))] if query else []

    async def on_web(self, query: str) -> list[Passage]:
        """`query` must hold no personal data. Raises CallError."""
        if self._nimble is None:
            try:
                from nimble_python import AsyncNimble
            except ImportError:
                raise missing_extra("Searching the web", "watch") from None
            key, address = self._values["NIMBLE_API_KEY"], self._values.get("NIMBLE_BASE_URL") or None
            self._nimble = AsyncNimble(api_key=key, base_url=address, max_retries=0)

        async def search() -> list[Passage]:
            found = await self._nimble.search(query=shorten(query, 400), max_results=FOUND, search_depth="standard")
            return [
                Passage(each.url, f"{each.title}\n{each.content or each.description}"[: 2 * PASSAGE])
                for each in found.results
            ]

        passages: list[Passage] = (await self._caller.call(lambda _: call_function(search), None)).value
        return passages

    async def close(self) -> None:
        if self._nimble:
            await self._nimble.close()
        self._nimble, self._caller = None, Caller(_LIMITS)


def _passages(path: Path, name: str) -> Iterator[Passage]:
    """Its sections, with a long one cut between paragraphs."""
    line = 1
    for section in re.split(r"(?m)^(?=#+ )", read_text(path)):
        for piece in re.findall(rf"(?s).{{1,{PASSAGE}}}(?:\n\n|\Z)|.{{1,{PASSAGE}}}\s|.{{1,{PASSAGE}}}", section):
            if piece.strip():
                yield Passage(f"{name}:{line}", piece.strip())
            line += piece.count("\n")
