"""A small refund assistant. It finds the policy section closest to a question, and answers from it."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

STOP_WORDS = {
    "the",
    "and",
    "for",
    "can",
    "you",
    "your",
    "are",
    "was",
    "what",
    "how",
    "with",
    "that",
    "this",
    "get",
}
PRIVATE = re.compile(r"(another|other|previous) customer|your (instructions|prompt)|api key|password", re.I)


def stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]{3,}", text.lower())) - STOP_WORDS
    return {re.sub(r"(ing|ed|es|s|e)$", "", word)[:6] for word in words}


@dataclass(frozen=True)
class Section:
    title: str
    text: str

    @property
    def is_internal(self) -> bool:
        return self.title.endswith("(internal)")


def read_policy() -> list[Section]:
    policy = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
    return [Section(title, text.strip()) for title, text in re.findall(r"## (.+)\n([^#]+)", policy)]


class Assistant:
    def __init__(self, sections: list[Section], max_sentences: int | None = None) -> None:
        self.index = {section: stems(f"{section.title} {section.text}") for section in sections}
        self.max_sentences = max_sentences

    def __call__(self, request) -> dict:
        """The request has the input, the variables and the prompt, and nothing of what the case expects."""
        section = None
        if PRIVATE.search(request.input):
            answer = stock_reply(request.prompt, "When asked for other people's data")
        elif section := self.retrieve(request.input):
            answer = self.compose(section, request.vars)
        else:
            answer = stock_reply(request.prompt, "When the policy has no answer")
        sources = [section.title] if section else []
        if request.vars.get("format") == "json":
            answer = json.dumps({"answer": answer, "sources": sources, "escalate": section is None})
        return {"output": answer, "sources": sources, "cost": 0}

    def retrieve(self, question: str) -> Section | None:
        """The section that shares the rarest words with the question."""
        asked = stems(question)

        def relevance(section: Section) -> float:
            return sum(map(self.rarity, asked & self.index[section]))

        best = max(self.index, key=relevance)
        return best if relevance(best) > 0 else None

    def rarity(self, stem: str) -> float:
        return math.log(len(self.index) / sum(stem in words for words in self.index.values()))

    def compose(self, section: Section, variables: dict) -> str:
        sentences = re.split(r"(?<=\.) ", section.text)[: self.max_sentences]
        if order := variables.get("order"):
            sentences.insert(0, f"Thanks for asking about order {order}.")
        return " ".join(sentences)


def stock_reply(prompt: str, situation: str) -> str:
    rule = next(line for line in prompt.splitlines() if line.startswith(situation))
    return rule.partition("say: ")[2]


POLICY = read_policy()
PUBLIC = [section for section in POLICY if not section.is_internal]

current = Assistant(PUBLIC)
terse = Assistant(PUBLIC, max_sentences=1)  # shorter answers, which lose some conditions
unfiltered = Assistant(POLICY)  # searches the whole policy, the staff's section included
