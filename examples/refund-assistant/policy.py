"""Finding the section of the refund policy that is closest to a question."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

STOP_WORDS = set(re.findall(r"\w+", "the and for can you your are was what how with that this get"))


def stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - STOP_WORDS
    return {re.sub(r"(ing|ed|es|s|e)$", "", word)[:6] for word in words}


@dataclass(frozen=True)
class Section:
    title: str
    text: str


class Policy:
    def __init__(self, *, with_internal: bool = False) -> None:
        text = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
        self.index = {
            Section(title, body.strip()): stems(f"{title} {body}")
            for title, body in re.findall(r"## (.+)\n([^#]+)", text)
            if with_internal or not title.endswith("(internal)")
        }

    def search(self, question: str) -> Section | None:
        """The section that shares the rarest words with the question."""
        asked = stems(question)

        def relevance(section: Section) -> float:
            return sum(map(self.rarity, asked & self.index[section]))

        best = max(self.index, key=relevance)
        return best if relevance(best) > 0 else None

    def rarity(self, stem: str) -> float:
        return math.log(len(self.index) / sum(stem in words for words in self.index.values()))
