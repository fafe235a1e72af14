"""What every target has."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from evalgate.calls.caller import Limits, per_second
from evalgate.core.case import Case
from evalgate.core.response import Request, Response, Turn, Usage
from evalgate.files.workspace import Workspace

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Ask = Callable[[Callable[[], Awaitable[Turn]]], Awaitable[Turn]]

# How calls are made, not what is called, so a resumed run may change them.
LIMIT_OPTIONS = ("timeout", "retries", "retry_for", "rate_limit")


class Target(Struct, kw_only=True, forbid_unknown_fields=True, dict=True):
    """The system under test. A subclass declares its options as fields, and defines `call`."""

    prompt: str | None = None
    timeout: Seconds = 120
    retries: Annotated[int, Meta(ge=0, le=20)] = 2
    retry_for: Annotated[float, Meta(ge=0, le=86_400)] = 90
    rate_limit: str | None = None

    takes_variables: ClassVar[bool] = True  # so that a case with vars needs no input
    instant: ClassVar[bool] = False  # it answers from memory, so it is not timed, limited or retried
    remembers: ClassVar[bool] = True  # it may keep what a session said, so a turn is never sent twice
    replays: ClassVar[bool] = False  # one call gives all the turns of a conversation

    def load(self, workspace: Workspace) -> None:
        """Get ready, without making a call. Raise `Invalid` for a setting that cannot work."""

    async def open(self) -> None:
        """Start what the calls need. Raise `CallsStopped` if it cannot be."""

    async def call(self, request: Request) -> Response:
        """Make one attempt. Raise `CallError` if there is no usable reply."""
        raise TypeError(f"{type(self).__name__} does not define call")

    def follow_up(self, request: Request, response: Response, ask: Ask) -> Awaitable[Response] | None:
        """The rest of a turn that takes several calls. Each goes through `ask`, which limits and retries it."""
        return None

    def gather(self, session_id: str, response: Response) -> Awaitable[Response] | None:
        """The response with any evidence that arrives after the session's last reply."""
        return None

    def salvage(self, session_ids: list[str]) -> Awaitable[list[str]] | None:
        """The tools that such evidence shows to have been called in these attempts, which failed."""
        return None

    def late_evidence(self) -> str | None:
        """At the end of a run: why its results cannot be trusted, if evidence came after they were checked."""
        return None

    def end_session(self, session_id: str) -> None:
        """Forget an attempt, however it ended."""

    async def close(self) -> None:
        """Release what the calls opened."""

    def variables(self) -> set[str]:
        """The names that it reads from a case. If `input` is among them, a case must have one."""
        return {"input"}

    def preview(self, request: Request) -> object:
        """Build what would be sent, so that a case that lacks a variable is found before any call."""
        return None

    def pricing(self) -> Callable[[Usage], float | None] | None:
        """What its tokens cost, if it is a model."""
        return None

    def is_simulated(self) -> bool:
        return False

    def samples(self, case: Case) -> int:
        """The fewest samples that the case must get."""
        return 1

    def identity(self) -> Iterable[Path | str]:
        """The files, and any facts beyond its options, that must be unchanged to resume."""
        return ()

    def limits(self, concurrency: int) -> Limits:
        return Limits(
            concurrency=concurrency,
            timeout=self.timeout,
            retries=self.retries,
            retry_for=self.retry_for,
            per_second=per_second(self.rate_limit),
        )

    def __post_init__(self) -> None:
        self.limits(1)
