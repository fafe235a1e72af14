"""An HTTP service as the target."""

from functools import partial
from typing import Any, Literal
from urllib.parse import quote, urlencode

from yarl import URL

from evalgate.calls.events import Event, read_events
from evalgate.calls.http import HttpClient, HttpReply, check_headers, parse_url
from evalgate.core.codec import as_text, encode
from evalgate.core.errors import Invalid
from evalgate.core.response import Request, Response
from evalgate.core.template import Template
from evalgate.files.workspace import Workspace
from evalgate.targets.replies import Application, read_turn
from evalgate.targets.requests import variables_of
from evalgate.targets.streams import Stream

_PERCENT_ENCODE = partial(quote, safe="")


class Http(Application):
    """Sends each request to a URL, and reads JSON, text or server-sent events."""

    url: str
    method: Literal["POST", "GET", "PUT", "PATCH"] = "POST"
    headers: dict[str, str] = {}
    body: Any = None  # by default the whole request, as JSON
    event: str | None = None  # the name of a stream's events that carry the answer
    done: str | None = None  # the event that must end a stream

    def load(self, workspace: Workspace) -> None:
        super().load(workspace)
        if "{{" in "/".join(self.url.split("/")[:3]).partition("?")[0]:
            raise Invalid("a case cannot choose the host: use templates in the path and the query only.", "url")
        self._url = Template(self.url, escape=_PERCENT_ENCODE)
        self._fixed_url = parse_url(self.url) if self._url.is_constant else None
        given = {name.lower(): value for name, value in self.headers.items()}
        usual = "text/plain; charset=utf-8" if isinstance(self.body, str) else "application/json"
        self._content_type = given.get("content-type", usual)
        typed = self.method == "GET" or "content-type" in given
        self._headers = {n: Template(v) for n, v in (self.headers | ({} if typed else {"Content-Type": usual})).items()}
        if isinstance(self.body, str) and "json" in self._content_type and not _is_one_value(self.body):
            raise Invalid("write a JSON body as a mapping, so that a quote in a case stays text.", "body")
        self._body = Template(self.body, escape=_PERCENT_ENCODE if self._is_form_text else str)
        if self._fixed_url:
            check_headers(self._fixed_url, self.headers)
        self._stream = Stream(self.done, self.event)
        self._http = HttpClient()

    @property
    def _is_form_text(self) -> bool:
        return isinstance(self.body, str) and "urlencoded" in self._content_type

    def variables(self) -> set[str]:
        names = set().union(*(template.names for template in (self._url, self._body, *self._headers.values())))
        whole_request = self.body is None and self.method != "GET"
        return names | {"input"} if whole_request or "messages" in names else names

    def preview(self, request: Request) -> tuple[URL, dict[str, str], bytes | None]:
        variables = variables_of(request)
        url = self._fixed_url or parse_url(self._url.text(variables))
        headers = {name: template.text(variables) for name, template in self._headers.items()}
        check_headers(url, headers)
        if self.body is None:
            return url, headers, None if self.method == "GET" else encode(request)
        body = self._body.fill(variables)
        if isinstance(body, dict) and "urlencoded" in self._content_type:
            body = urlencode({name: as_text(value) for name, value in body.items()})
        return url, headers, encode(body) if "json" in self._content_type else as_text(body).encode()

    async def call(self, request: Request) -> Response:
        reply = await self._http.send(self.method, *self.preview(request), until=self._stream.ends_with)
        if "event-stream" in reply.content_type:
            events = read_events(reply.body)
        elif "ndjson" in reply.content_type or "jsonl" in reply.content_type:
            events = [Event("", line) for line in _text_of(reply).split("\n") if line.strip()]
        else:
            return self.read_text(_text_of(reply))
        data, last, fields = self._stream.read(events, by_path=self.output is not None)
        return Response((read_turn(fields | self.select(data, last)),))

    async def close(self) -> None:
        await self._http.close()


def _is_one_value(body: str) -> bool:
    return body.count("{{") == 1 and body.startswith("{{") and body.endswith("}}")


def _text_of(reply: HttpReply) -> str:
    charset = reply.content_type.partition("charset=")[2].partition(";")[0].strip('" ')
    return reply.body.decode(charset or "utf-8-sig", "replace")
