"""A case: one input, with what a good response must satisfy."""

from datetime import date
from typing import Any, Literal, get_args

from msgspec import Struct

Dimension = Literal["quality", "safety", "format", "latency", "cost"]
Category = Dimension  # a case's category names the dimension that it stresses
Priority = Literal["low", "medium", "high", "critical"]
OnFail = Literal["block", "fail", "warn"]

DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)

# A chat message in OpenAI's shape. It stays a dict so that a target can hand it to any SDK.
Message = dict[str, Any]


class Spec(Struct, frozen=True):
    """A check or a target as data, which is how it is stored."""

    kind: str
    options: dict[str, Any]


class KnownFailure(Struct, frozen=True, forbid_unknown_fields=True):
    """Keeps a case out of the verdict up to and including the day `until`."""

    reason: str
    until: date


class Case(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    input: str = ""
    messages: tuple[Message, ...] = ()  # the conversation before `input`
    vars: dict[str, Any] = {}
    columns: dict[str, Any] = {}  # a row's other cells: variables too, unless they hold expectations
    context: tuple[str, ...] = ()
    category: Category = "quality"
    priority: Priority = "medium"
    tags: tuple[str, ...] = ()
    description: str = ""
    checks: tuple[Spec, ...] = ()
    known_failure: KnownFailure | None = None
    follow_ups: tuple[str, ...] = ()  # the inputs of a conversation's later turns
    expected_failures: tuple[str, ...] = ()  # the names of the checks that it must fail


class Selection(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which cases to run: those that match one value of every field that is set."""

    ids: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    priorities: tuple[Priority, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.ids or self.tags or self.categories or self.priorities)
