"""What the targets that are a team's own application share: paths into the reply, and traces."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from evalgate.core.response import Request, Response
from evalgate.files.workspace import Workspace
from evalgate.targets.base import Target
from evalgate.targets.replies import LISTS, Replies

if TYPE_CHECKING:
    from evalgate.traces.collector import Collector, OpenTrace

OTLP_PORT = 4318
BATCH_WAIT = 6.0  # seconds; OpenTelemetry's SDKs export every 5

Wait = Annotated[float, Meta(ge=0, le=3600)]


class Traces(Struct, frozen=True, forbid_unknown_fields=True):
    """How OpenTelemetry spans are received."""

    port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    wait: Wait | None = None  # seconds for which spans are taken after a case's last reply
    max_wait: Wait = 15  # while the trace is absent, or a span's parent is


class Application(Target, kw_only=True):
    """A target that replies with text or JSON. The options down to `structured_output` are JSON paths."""

    output: str | None = None
    usage: str | None = None
    cost: str | None = None
    tool_calls: str | None = None
    sources: str | None = None
    context: str | None = None
    spans: str | None = None
    messages: str | None = None
    structured_output: str | None = None
    omits_empty: bool = False  # a reply without a list had none, and has not just failed to say
    traces: bool | Traces = False

    def usual_port(self) -> int | None:
        """None for no receiver, and 0 for any free port."""
        return None

    def usual_wait(self) -> float:
        return BATCH_WAIT if isinstance(self.traces, Traces) and self.traces.port else 0

    def load(self, workspace: Workspace) -> None:
        paths = {name: getattr(self, name) for name in ("output", "usage", "cost", "structured_output", *LISTS)}
        self._replies = Replies(paths, self.omits_empty)
        self._collector: Collector | None = None
        self._receiver_url = ""
        if self.traces is not False:
            self._collect(Traces() if self.traces is True else self.traces, workspace)

    def _collect(self, traces: Traces, workspace: Workspace) -> None:
        from evalgate.traces.collector import Collector

        port = traces.port or self.usual_port()
        wait = self.usual_wait() if traces.wait is None else traces.wait
        self._collector = Collector(wait, max(wait, traces.max_wait), self._tracing_advice(port))
        if port is not None:
            from evalgate.traces.receiver import Receiver

            receiver = Receiver(self._collector, port)
            workspace.callback(receiver.close)
            self._receiver_url = receiver.url

    def _tracing_advice(self, port: int | None) -> str:
        """What to do if no span arrives."""
        raise NotImplementedError

    async def _send(self, request: Request, trace: "OpenTrace | None") -> Response:
        raise NotImplementedError

    async def call(self, request: Request) -> Response:
        if self._collector is None:
            return await self._send(request, None)
        try:
            return await self._send(request, self._collector.open(request.session_id))
        except BaseException:
            self._collector.abandon_turn(request.session_id)
            raise

    def gather(self, session_id: str, response: Response) -> Awaitable[Response] | None:
        return _traced(self._collector, session_id, response) if self._collector else None

    def salvage(self, session_ids: list[str]) -> Awaitable[list[str]] | None:
        return self._collector.salvage(session_ids) if self._collector else None

    def late_evidence(self) -> str | None:
        return self._collector.too_late if self._collector else None

    def end_session(self, session_id: str) -> None:
        if self._collector:
            self._collector.abandon(session_id)


async def _traced(collector: "Collector", session_id: str, response: Response) -> Response:
    return replace(response, turns=await collector.complete(session_id, response.turns))
