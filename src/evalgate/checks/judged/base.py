"""What every judged check has. Its `evaluate` is one draw; `draws` repeats and confirms it."""

from typing import ClassVar, TypeVar

from msgspec import Struct

from evalgate.calls.errors import CallError
from evalgate.checks.base import CannotCheck, Check, Subject
from evalgate.core.judging import DEFAULT_JUDGE, Judgement
from evalgate.llm.bench import Bench
from evalgate.llm.judge import Asker
from evalgate.llm.questions import MAX_MATERIAL, Question, prompt_version

T = TypeVar("T")

AT_MINIMUM = 90  # the score of a value that just reaches its minimum, which is enough for any priority


class Hearing(Struct, frozen=True, gc=False):
    """One draw of one check, before the run's judges."""

    bench: Bench
    notes: list[Judgement]
    draw: int = 0
    check: str = ""
    only: frozenset[str] | None = None  # the names of the results that are wanted again


class Judged(Check, frozen=True, kw_only=True):
    judge: str | None = None  # a name under judges, or provider:name

    is_judged: ClassVar[bool] = True
    times_itself: ClassVar[bool] = True
    reads_answer: ClassVar[bool] = False  # the judge is shown the whole conversation
    prompt: ClassVar[str] = ""  # all of our wording that its task can hold

    def judges(self, bench: Bench) -> list[str]:
        """The judge of each call that one draw makes. Raises Invalid."""
        return [self.judge or DEFAULT_JUDGE]

    def repeats(self, bench: Bench) -> dict[str, int]:
        """How many draws each of its results gets, by name, or under "" for all."""
        return {"": bench.judge(self.judges(bench)[0]).settings.repeats}

    def wording(self, bench: Bench) -> str:
        return self.prompt

    async def ask(self, subject: Subject, question: Question[T], judge: str | None = None, by: str = "") -> T:
        hearing = hearing_of(subject)
        if len(question.material) > MAX_MATERIAL:
            raise CannotCheck(
                f"the material has {len(question.material):,} characters, and the most is {MAX_MATERIAL:,}"
            )
        if hearing.bench.masker.known_in(question.task):
            raise CannotCheck("the check holds a secret, and a judge is shown none. Look for it with not_contains")
        name = f"{hearing.check}: {by}" if by else hearing.check
        asker = Asker(name, prompt_version(self.wording(hearing.bench)), hearing.draw, hearing.notes)
        try:
            return await hearing.bench.judge(judge or self.judge or DEFAULT_JUDGE).ask(question, asker)
        except CallError as error:
            raise CannotCheck(str(error)) from None


def hearing_of(subject: Subject) -> Hearing:
    assert subject.hearing is not None
    return subject.hearing


def scaled(value: float, lowest: float, minimum: float, highest: float) -> float:
    """A measure as a score, so that what passes its check does not then fail its case or the average."""
    if value < minimum:
        return max(0.0, AT_MINIMUM * (value - lowest) / (minimum - lowest)) if minimum > lowest else 0.0
    return 100.0 if value >= highest else AT_MINIMUM + (100 - AT_MINIMUM) * (value - minimum) / (highest - minimum)
