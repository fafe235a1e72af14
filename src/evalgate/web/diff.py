"""The lines in which two prompts differ."""

from difflib import SequenceMatcher
from typing import NamedTuple

MAX_COMPARED = 2000  # lines; matching more could take minutes


class Line(NamedTuple):
    sign: str  # "+", "-", " ", or "…" where lines that are the same are left out
    text: str


def diff(before: str, after: str) -> list[Line]:
    old, new = before.splitlines(), after.splitlines()
    if max(len(old), len(new)) > MAX_COMPARED:
        return [Line("…", f"Prompts of over {MAX_COMPARED:,} lines are not compared.")]
    lines: list[Line] = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(2):
        lines += [Line("…", "")] if lines else []
        for kind, start, end, new_start, new_end in group:
            lines += [Line(" " if kind == "equal" else "-", text) for text in old[start:end]]
            lines += [Line("+", text) for text in new[new_start:new_end] if kind != "equal"]
    return lines
