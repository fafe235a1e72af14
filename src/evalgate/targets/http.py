"""An HTTP service as the target."""

import re
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from evalgate.calls.errors import CallError
from evalgate.calls.events import Event, read_events
from evalgate.calls.http import Cookies, HttpClient, HttpReply, parse_url
from evalgate.calls.process import find_command
from evalgate.calls.service import Service, free_port
from evalgate.core.codec import decode, encode, map_text
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response, Turn
from evalgate.files.code import sources_in
from evalgate.files.workspace import Workspace
from evalgate.targets.application import BATCH_WAIT, OTLP_PORT, Application
from evalgate.targets.base import Seconds
from evalgate.targets.http_request import NOT_YET, HttpRequest, Method
from evalgate.targets.login import LoggedIn, Login, log_in
from evalgate.targets.requests import variables_of
from evalgate.targets.streams import Stream, data_and_names

if TYPE_CHECKING:
    from evalgate.traces.collector import OpenTrace


_PORT = re.compile(r"\{\{\s*port\s*\}\}")


class Start(Struct, frozen=True, forbid_unknown_fields=True):
    """A command that starts the service on a free port, which is `{{ port }}` and the variable PORT."""

    run: str | list[str]
    ready: str  # a URL, or a path, that answers with a success once it is up
    env: dict[str, str] = {}
    timeout: Seconds = 60


class _Session(Struct):
    cookies: Cookies
    login: LoggedIn | None = None
    previous: Any = NOT_YET  # the last reply


class Http(Application):
    """Sends each request to a URL, and reads JSON, text or server-sent events."""

    url: str
    method: Method = "POST"
    headers: dict[str, str] = {}
    body: Any = None  # by default the whole request, as JSON
    event: str | None = None  # the name of a stream's events that carry the answer
    done: str | None = None  # the event that must end a stream
    login: Login | None = None
    start: Start | None = None

    def usual_port(self) -> int | None:
        return 0 if self.start else OTLP_PORT

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        self._service, self._root = self.start and self._service_of(self.start, workspace), workspace.root
        self._request = HttpRequest(self.method, self.url, self.headers, self.body)
        try:
            login = self.login
            self._login = login and HttpRequest(login.method, login.url, login.headers, login.body)
        except Invalid as error:
            raise error.about("login").under("login") from None
        self._reads_previous = bool(re.search(r"\{[{%][^}]*\bprevious[.\[]", repr((self.url, self.headers, self.body))))
        self._stream = Stream(self.done, self.event)
        self._http = HttpClient()
        self._sessions: dict[str, _Session] = {}

    def _service_of(self, start: Start, workspace: Workspace) -> Service:
        if not _PORT.search(self.url):
            raise Invalid("with start, the URL's port must be {{ port }}.", "url")
        port = str(free_port())

        def placed(value: Any) -> Any:
            return map_text(value, partial(_PORT.sub, port))

        self.url, self.login = placed(self.url), self.login and replace(self.login, url=placed(self.login.url))
        env = workspace.environment.values | {"PORT": port}
        if self._receiver_url:
            env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": self._receiver_url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
            env |= {"OTEL_BSP_SCHEDULE_DELAY": "100"}
        env |= placed(start.env)
        ready = parse_url(urljoin(self.url, placed(start.ready)))
        return Service(find_command(placed(start.run), workspace.root, env), workspace.root, env, ready, start.timeout)

    def usual_wait(self) -> float:
        return 1 if self.start else BATCH_WAIT

    def identity(self) -> Iterable[Path | str]:
        return sources_in(self._root) if self.start else ()

    async def open(self) -> None:
        if self._service:
            await self._service.open(self._http)

    def variables(self) -> set[str]:
        names = self._request.names | (self._login.names if self._login else set())
        whole_request = self.body is None and self.method != "GET"
        return names | {"input"} if whole_request or "messages" in names else names

    def preview(self, request: Request) -> object:
        return self._login and self._login.fill(variables_of(request)), self._filled(request, _Session(Cookies()))

    def _filled(self, request: Request, session: _Session) -> tuple[URL, dict[str, str], bytes | None]:
        variables = variables_of(request)
        if self._login:
            variables["login"] = session.login.reply if session.login else NOT_YET
        if self._reads_previous:
            variables.setdefault("previous", session.previous)
        url, headers, body = self._request.fill(variables)
        return url, headers, encode(request) if self.body is None and self.method != "GET" else body

    def _tracing_advice(self, port: int | None) -> str:
        return f"Have the service continue the traceparent header, and export OTLP over HTTP to http://127.0.0.1:{port}"

    async def _send(self, request: Request, trace: "OpenTrace | None") -> Response:
        session = self._sessions.setdefault(request.session_id, _Session(Cookies()))
        if not (self.login and self._login):
            return Response((self._read(await self._exchange(request, session, trace), request, session),))
        session.login = session.login or await log_in(
            self._http, self.login.method, self._login, variables_of(request), session.cookies
        )
        started = perf_counter()
        try:
            reply = await self._exchange(request, session, trace)
            took = round((perf_counter() - started) * 1000, 3)
            turn = self._read(reply, request, session)
        except CallError as error:
            error.args = (session.login.masked(str(error)),)
            raise
        return Response((replace(turn, latency_ms=took) if turn.latency_ms is None else turn,))

    def gather(self, session_id: str, response: Response) -> Awaitable[Response] | None:
        traced, login = super().gather(session_id, response), self._sessions[session_id].login
        return _without_secrets(traced, response, login) if login and login.secrets else traced

    async def _exchange(self, request: Request, session: _Session, trace: "OpenTrace | None") -> HttpReply:
        url, headers, body = self._filled(request, session)
        if trace:
            headers["traceparent"] = trace.traceparent
        return await self._http.send(self.method, url, headers, body, self._stream.ends_with, session.cookies)

    def _read(self, reply: HttpReply, request: Request, session: _Session) -> Turn:
        replies = self._replies
        if "event-stream" in reply.content_type:
            events = read_events(reply.body)
        elif "ndjson" in reply.content_type or "jsonl" in reply.content_type:
            events = [Event("", line) for line in reply.text.split("\n") if line.strip()]
        else:
            if self._reads_previous:
                session.previous = {}
                with suppress(ValueError):
                    session.previous = decode(reply.text)
            return replies.read_text(reply.text, request)
        try:
            data, last, fields, every, names = self._stream.read(events, by_path=bool(self.output or self.messages))
        except CallError as error:
            raise replies.with_tools(error, *data_and_names(events)) from None
        if self._reads_previous:
            session.previous = {key: v for item in every if isinstance(item, dict) for key, v in item.items()}
        return replies.turn(fields | replies.answer(data, last) | replies.evidence(every, names), request)

    def end_session(self, session_id: str) -> None:
        super().end_session(session_id)
        self._sessions.pop(session_id, None)

    async def close(self) -> None:
        await self._http.close()
        if self._service:
            await self._service.close()


async def _without_secrets(traced: Awaitable[Response] | None, response: Response, login: LoggedIn) -> Response:
    """The run's masker would grow with every session, so what a log-in gave is removed here."""
    data = msgspec.to_builtins(await traced if traced else response)
    return msgspec.convert(map_text(data, login.masked), Response)
