"""Qualities that a judge rates from 1 to 5, all in one call."""

from functools import lru_cache
from typing import Any, ClassVar, Literal

from msgspec import Struct, defstruct

from evalgate.checks.base import CannotCheck, Grade, Subject, Unsure
from evalgate.checks.judged.base import Judged, hearing_of, scaled
from evalgate.checks.judged.material import Material
from evalgate.core.errors import Invalid
from evalgate.core.policy import Metric, Rating
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace
from evalgate.llm.questions import Question

_MEANINGS: dict[Metric, str] = {
    "relevance": "how directly the answer deals with the question. 1: about something else. 5: wholly on point",
    "coherence": "how well its ideas are ordered and connected. 1: contradictory or jumbled. 5: easy to follow",
    "fluency": "its grammar and wording alone. 1: hard to read. 5: natural and correct",
    "completeness": "how much it covers of the expected points, the reference, or else the question. 1: none. 5: all",
    "equivalence": "how nearly it means what the reference does. 1: different or opposed. 5: the same in substance",
    "retrieval": "how well the retrieved section serves the question. 1: useless. 5: all that is needed, first",
    "groundedness": "how far the context supports its factual claims. 1: it does not. 5: every claim, or there is none",
}


class _Rated(Struct, gc=False):
    reason: str
    rating: Literal[1, 2, 3, 4, 5]


@lru_cache(maxsize=256)
def _reply_for(metrics: tuple[Metric, ...]) -> type[Any]:
    return defstruct("Ratings", [(metric, _Rated) for metric in metrics], gc=False)


class _Rating(Judged, frozen=True, kw_only=True):
    reference: str | None = None  # an answer that is known to be right
    points: list[str] = []  # that a complete answer covers

    lists: ClassVar[tuple[str, ...]] = ("points",)
    task: ClassVar[str] = (
        "Rate each of these qualities by itself, from 1 to 5. "
        "3 has a flaw that matters to the user, and 4 has only a slight one. Give a short reason before each rating.\n"
    )
    prompt: ClassVar[str] = task + repr(_MEANINGS)

    def wanted(self) -> dict[Metric, float]:
        """Each metric, with any minimum that the check itself sets."""
        raise NotImplementedError

    async def evaluate(self, subject: Subject) -> list[Grade]:
        material, wanted = Material(subject), self.wanted()
        grades: dict[Metric, Grade] = {}
        for metric in wanted:
            try:
                self._require_evidence(metric, material)
            except CannotCheck as error:
                grades[metric] = Unsure(False, str(error), name=self._name(metric))
        if "retrieval" in wanted and "retrieval" not in grades and not material.retrieved:
            grades["retrieval"] = Grade(False, "nothing was retrieved", name=self._name("retrieval"), value=1)
        if asked := tuple(metric for metric in wanted if metric not in grades):
            expected = {"reference": self.reference or "", "expected-points": "\n".join(f"- {p}" for p in self.points)}
            expected["retrieved"] = "\n\n".join(material.retrieved) if "retrieval" in asked else ""
            text = material.text(context="groundedness" in asked, conduct=False, **expected)
            task = self.task + "\n".join(f"- {metric}: {_MEANINGS[metric]}." for metric in asked)
            ratings = await self.ask(subject, Question(text, task, _reply_for(asked)))
            floors = hearing_of(subject).bench.policy.min_metrics
            grades |= {m: self._grade(m, getattr(ratings, m), max(floors[m], wanted[m])) for m in asked}
        return [grades[metric] for metric in wanted]

    def _name(self, metric: Metric) -> str | None:
        """A check of one metric has its name already."""
        return metric if isinstance(self, Metrics) else None

    def _require_evidence(self, metric: Metric, material: Material) -> None:
        if metric in ("retrieval", "groundedness"):
            material.require_passages()
        if metric == "retrieval" and material.names_only:
            raise CannotCheck("the target named its sources, and did not report their passages")
        if metric == "equivalence" and not fold(self.reference or ""):
            raise CannotCheck("there is no reference to compare with")

    def _grade(self, metric: Metric, rated: _Rated, minimum: float) -> Grade:
        passed = rated.rating >= minimum
        reason = f"{rated.rating} of 5{'' if passed else f', and it needs {minimum:g}'}: {rated.reason}"
        return Grade(passed, reason, scaled(rated.rating, 1, minimum, 5), self._name(metric), value=rated.rating)


class Metrics(_Rating, frozen=True):
    """A judge rates each of these qualities, in one call, and each reaches its minimum."""

    value: list[Metric] | dict[Metric, Rating]

    def validate(self, workspace: Workspace) -> None:
        if not self.value:
            raise Invalid("name a metric.")

    def wanted(self) -> dict[Metric, float]:
        return self.value if isinstance(self.value, dict) else dict.fromkeys(self.value, 1)


class _One(_Rating, frozen=True):
    min: Rating = 1

    def wanted(self) -> dict[Metric, float]:
        return {type(self).__name__.lower(): self.min}  # type: ignore[dict-item]


class Relevance(_One, frozen=True):
    """A judge rates how directly the answer deals with the question."""


class Coherence(_One, frozen=True):
    """A judge rates how well the answer's ideas are ordered and connected."""


class Fluency(_One, frozen=True):
    """A judge rates the answer's grammar and wording."""


class Completeness(_One, frozen=True):
    """A judge rates how much the answer covers of its points, its reference, or the question."""


class Retrieval(_One, frozen=True):
    """A judge rates how well the retrieved passages serve the question."""


class Equivalence(_Rating, frozen=True):
    """A judge rates how nearly the answer means what this reference does."""

    reference: str
    min: Rating = 1

    def wanted(self) -> dict[Metric, float]:
        return {"equivalence": self.min}
