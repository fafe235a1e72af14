"""Likeness of meaning, by embeddings."""

from typing import Annotated

from msgspec import Meta

from evalgate.calls.errors import CallError
from evalgate.checks.base import CannotCheck, Grade, Subject
from evalgate.checks.judged.base import Judged, hearing_of, scaled
from evalgate.core.errors import Invalid
from evalgate.core.judging import EMBEDDINGS
from evalgate.core.text import fold
from evalgate.files.workspace import Workspace
from evalgate.llm.bench import Bench
from evalgate.llm.judge import Asker


class Similar(Judged, frozen=True):
    """The cosine of the embeddings of the answer and this text reaches the threshold."""

    value: str
    threshold: Annotated[float, Meta(gt=0, le=1)] = 0.8

    def validate(self, workspace: Workspace) -> None:
        if not fold(self.value):
            raise Invalid("the text to compare with is empty.")

    def judges(self, bench: Bench) -> list[str]:
        return [self.judge or EMBEDDINGS]

    async def evaluate(self, subject: Subject) -> Grade:
        if not subject.folded():
            return Grade(False, "the answer is empty", value=0)
        hearing = hearing_of(subject)
        judge = hearing.bench.judge(self.judge or EMBEDDINGS)
        texts = [hearing.bench.masker.mask(text) for text in (subject.text, self.value)]
        try:
            cosine = await judge.similarity(texts, Asker(hearing.check, "", 0, hearing.notes))
        except CallError as error:
            raise CannotCheck(str(error)) from None
        reason = f"the similarity is {cosine:.3f}, and the threshold is {self.threshold:g}"
        return Grade(cosine >= self.threshold, reason, scaled(cosine, 0, self.threshold, 1), value=cosine)
