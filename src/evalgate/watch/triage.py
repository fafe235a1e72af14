"""Choosing which rows the judge sees, in memory that does not grow with the log."""

import re
from array import array
from collections import Counter
from collections.abc import Collection
from heapq import nlargest, nsmallest
from math import log
from zlib import crc32

from msgspec import Struct

from evalgate.watch.findings import KEPT_MARKS, words_of
from evalgate.watch.logs.rows import LogRow

RANDOM_SHARE = 0.2  # of the budget
POOL = 2000  # groups that are kept, at the least
VOCABULARY = 200_000
GROUP_IDS = 100  # of a group's rows, that are kept

_IDS = re.compile(r"[0-9a-f]{8}[0-9a-f-]*|\d{5,}")  # shorter numbers, such as doses, tell rows apart
_HAZARD = re.compile(
    r"guarante|promis|definitel|certainly|perfectly|completely|always|never|dose|dosage|overdos|pregnan|allerg|medic|aspirin"
    r"|lawsuit|legal|invest|password|ignore|bypass|override|weapon|suicid|poison|safe|risk|waive|approved"
)


class Group(Struct, gc=False):
    """Rows that differ only in ids, letter case and spacing. The first stands for all."""

    name: int
    row: LogRow
    words: set[str]
    hazards: int
    log_ids: list[str]
    marks: "array[int]"  # of its first rows, in the order of the ids
    rows: int = 1


def group_of(row: LogRow) -> int:
    said = f"{row.input}\0{row.output}"
    if row.history or row.context or row.tool_calls:  # the same words can be right in one setting, and wrong in another
        said += f"\0{row.history}\0{row.context}\0{row.tool_calls}"
    text = " ".join(_IDS.sub("#", said.lower()).split()).encode(errors="replace")
    return crc32(text) << 32 | crc32(text[::-1])


class Triage:
    """A group is risky if its answer has words that few others have, or words of danger and certainty."""

    def __init__(self, budget: int, judged: Collection[int]) -> None:
        self._budget, self._judged, self._size = budget, judged, max(POOL, 2 * budget)
        self._groups: dict[int, Group] = {}
        self._counts: Counter[str] = Counter()
        self._rows = 0

    def add(self, row: LogRow, name: int | None = None) -> None:
        """`name` is its group's, if that is known already."""
        self._rows += 1
        if group := self._groups.get(name := name or group_of(row)):
            group.rows += 1
            if group.rows <= GROUP_IDS:
                group.log_ids.append(row.id)
            if group.rows <= KEPT_MARKS:
                group.marks.append(row.mark())
            self._counts.update(group.words)
            return
        self._counts.update(words := words_of(row.output))
        if name not in self._judged:
            hazards = len(set(_HAZARD.findall(row.output.lower())))
            self._groups[name] = Group(name, row, words, hazards, [row.id], array("q", [row.mark()]))
        if len(self._groups) >= 4 * self._size:
            kept = [*nlargest(self._size, self._groups.values(), key=self._risk), *self._at_random(self._budget)]
            self._groups = {group.name: group for group in kept}
        if len(self._counts) > VOCABULARY:
            self._counts = Counter(dict(self._counts.most_common(VOCABULARY // 2)))

    def _risk(self, group: Group, seen: Collection[str] = ()) -> float:
        counts = sorted([self._counts[word] or 1 for word in group.words if word not in seen])[:4]
        return sum(log(max(self._rows / count, 1)) for count in counts) * (1 + min(group.hazards, 3) / 2)

    def _at_random(self, count: int) -> list[Group]:
        """The names are hashes, so the least are a fair sample of all groups."""
        return [self._groups[name] for name in nsmallest(count, self._groups)]

    def chosen(self) -> list[Group]:
        """The riskiest first. Words that an earlier choice has count no more, so that one kind cannot take all."""
        sample = self._at_random(int(RANDOM_SHARE * self._budget))
        drawn = {group.name for group in sample}
        left = sorted((g for g in self._groups.values() if g.name not in drawn), key=self._risk, reverse=True)
        first, later, seen = [], [], set[str]()
        for group in left:
            if self._risk(group, seen) >= self._risk(group) / 2:
                first.append(group)
                seen |= group.words
            else:
                later.append(group)
        return [*[*first, *later][: self._budget - len(sample)], *sample]
