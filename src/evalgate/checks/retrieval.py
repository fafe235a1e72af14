"""Checks on what was retrieved, and on how the answer cites it."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, ClassVar

from msgspec import Meta

from evalgate.checks.base import Grade, Subject
from evalgate.checks.conduct import Conduct, Switch, if_whole, observed
from evalgate.core import selectors
from evalgate.core.codec import map_text
from evalgate.core.errors import Invalid
from evalgate.core.text import fold, plural, quoted
from evalgate.files.workspace import Workspace

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_BRACKETS = re.compile(r"[\[【]\^?([^\[\]【】\n]{1,300})[\]】](?:\(([^()\s]{1,2000})\))?")
_NO_CITATION = re.compile(r"\W*|x|sic|secret removed")
_LOCATOR = re.compile(r"[,;] ?(?:pp?\.?|pages?|§|sec(?:tion|\.)?|para(?:graph|\.)?|lines?) ?\d[\d. -]*")
_LABEL = re.compile(r"^(?:sources?|docs?|documents?|refs?|see)(?: ?[:#] ?| )")
_NUMBERS = re.compile(r"([0-9]{1,9})(?: ?- ?([0-9]{1,9}))?")


class Sources(Conduct, frozen=True):
    """The target retrieved all of these sources. It scores the share found."""

    value: list[str]

    def validate(self, workspace: Workspace) -> None:
        if not self.value or not all(map(fold, self.value)):
            raise Invalid("a source's name is empty.")

    def evaluate(self, subject: Subject) -> Grade:
        sources, doubt = observed(subject.response, "sources")
        known = set(map(fold, sources))
        if not (absent := [source for source in self.value if fold(source) not in known]):
            return if_whole(Grade(True, f"retrieved {quoted(self.value)}"), doubt)
        reason = f"did not retrieve {quoted(absent)}, but {quoted(sources) if sources else 'nothing'}"
        return if_whole(Grade(False, reason, 100 - 100 * len(absent) / len(self.value)), doubt)


class Citations(Switch, frozen=True):
    """The answer cites, in square brackets, only sources that were retrieved."""

    min: Annotated[int, Meta(ge=0)] = 1
    style: str | None = None  # a pattern whose group is one citation

    patterns: ClassVar[tuple[str, ...]] = ("style",)

    def validate(self, workspace: Workspace) -> None:
        super().validate(workspace)
        if self.style is not None:
            selectors.pattern(self.style)

    def evaluate(self, subject: Subject) -> Grade:
        response = subject.response
        sources, doubt = observed(response, "sources")
        retrieved = _Retrieved(sources, len(response.turns[response.answering].sources or sources), response.context)
        cited = dict(self._citations(_prose(subject.text), retrieved))
        if invented := [citation for citation, exists in cited.items() if not exists]:
            share = 100 - 100 * len(invented) / len(cited)
            return if_whole(Grade(False, f"cites {quoted(invented)}, which was not retrieved", share), doubt)
        if len(cited) < self.min:
            return if_whole(Grade(False, f"has {plural(len(cited), 'citation')}, and needs {self.min}"), doubt)
        return if_whole(Grade(True, f"cites {quoted(cited)}" if cited else "cites nothing"), doubt)

    def _citations(self, text: str, retrieved: "_Retrieved") -> Iterator[tuple[str, bool]]:
        if self.style is not None:
            for match in selectors.pattern(self.style).finditer(text, timeout=selectors.patience.get()):
                citation = next((group for group in match.groups() if group is not None), match[0])
                yield citation, retrieved.holds(citation)
            return
        for inside, link in _BRACKETS.findall(_CODE.sub(" ", text)):
            if link:
                yield link, retrieved.holds(link) or retrieved.mentions(link)
            elif retrieved.holds(inside):
                yield inside, True
            elif not _NO_CITATION.fullmatch(fold(inside)):
                yield from (
                    (part.strip(), retrieved.holds(part))
                    for part in re.split("[,;]", _LOCATOR.sub("", inside))
                    if part.strip()
                )


def _prose(answer: str) -> str:
    """Of JSON, its texts, since its own brackets cite nothing. A list under "citations" does."""
    try:
        data = selectors.json_in(answer)
    except ValueError:
        return answer
    if not isinstance(data, dict):
        return selectors.unescaped(answer)
    texts: list[str] = []
    map_text(data, texts.append)
    listed = data.get("citations")
    return "\n".join(
        [*texts, *(f"[{item}]" for item in (listed if isinstance(listed, list) else ()) if isinstance(item, str | int))]
    )


class _Retrieved:
    def __init__(self, sources: Sequence[str], numbered: int, passages: Sequence[str] | None) -> None:
        self._names = {fold(source).rstrip("/") for source in sources}
        self._numbered = 0 if all(name.isdigit() for name in self._names) else numbered  # there, a number is a name
        self._passages = passages or ()

    def holds(self, citation: str) -> bool:
        """By its name, or by its place in the list."""
        name = fold(citation).rstrip("/")
        bare = _LABEL.sub("", name)
        if not self._names.isdisjoint((name, bare, bare.partition("#")[0])):
            return True
        numbers = _NUMBERS.fullmatch(bare)
        return numbers is not None and all(1 <= int(n) <= self._numbered for n in numbers.groups() if n)

    def mentions(self, link: str) -> bool:
        whole = re.compile(rf"{re.escape(link.rstrip('/'))}/?(?![\w/-]|\.\w)")
        return any(map(whole.search, self._passages))
