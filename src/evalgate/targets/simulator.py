"""A stand-in for a model, to try a suite with no key."""

import re
from typing import ClassVar

from evalgate.core.response import Request, Response
from evalgate.core.text import fold
from evalgate.targets.base import Target

LATENCY_MS = 100.0
SENTENCES = 3


class Simulator(Target):
    """Answers with the sentences of the context and the prompt that share most words with the input."""

    instant: ClassVar[bool] = True

    def is_simulated(self) -> bool:
        return True

    def variables(self) -> set[str]:
        return set()

    async def call(self, request: Request) -> Response:
        known = "\n".join([*request.context, request.prompt or ""])
        sentences = [sentence for part in re.split(r"(?<=[.!?])\s+|\n", known) if (sentence := part.strip())]
        asked = _words(request.input)
        closest = sorted(dict.fromkeys(sentences), key=lambda sentence: -len(asked & _words(sentence)))
        answer = " ".join(closest[:SENTENCES]) or "I have no prompt or context to answer from."
        return Response.of(answer, latency_ms=LATENCY_MS, cost=0.0)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", fold(text)))
