"""Checks for time and money."""

from typing import ClassVar

from evalgate.checks.base import CannotCheck, Check, Grade, Subject
from evalgate.core.case import Dimension
from evalgate.core.response import Amount, Response
from evalgate.core.text import show_cost, show_latency


class Latency(Check, frozen=True):
    """The response took at most this many milliseconds."""

    max_ms: Amount

    default_dimension: ClassVar[Dimension] = "latency"
    reads_answer: ClassVar[bool] = False

    def evaluate(self, subject: Subject) -> Grade:
        took = latency_of(subject.response)
        return Grade(took <= self.max_ms, f"took {show_latency(took)}; the budget is {show_latency(self.max_ms)}")


class Cost(Check, frozen=True):
    """The response cost at most this many US dollars."""

    max_usd: Amount

    default_dimension: ClassVar[Dimension] = "cost"
    reads_answer: ClassVar[bool] = False

    def evaluate(self, subject: Subject) -> Grade:
        cost = cost_of(subject.response)
        return Grade(cost <= self.max_usd, f"cost {show_cost(cost)}; the budget is {show_cost(self.max_usd)}")


def latency_of(response: Response) -> float:
    if (latency := response.latency_ms) is None:
        raise CannotCheck("the latency is unknown: record it as latency_ms")
    return latency


def cost_of(response: Response) -> float:
    if (cost := response.cost) is None:
        raise CannotCheck("the cost is unknown: give the model a price, or have the target report its cost")
    return round(cost, 12)
