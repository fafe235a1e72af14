"""An HTTP request with templates in it."""

from functools import partial
from typing import Any, Literal
from urllib.parse import quote, urlencode

from yarl import URL

from evalgate.calls.http import check_headers, parse_url
from evalgate.core.codec import as_text, encode, map_text
from evalgate.core.errors import Invalid
from evalgate.core.template import Template, Variables

Method = Literal["POST", "GET", "PUT", "PATCH"]

_PERCENT_ENCODE = partial(quote, safe="")


class _NotYet(str):
    """Stands for a reply that has not come. Each part of it is empty in text, and null in JSON."""

    __slots__ = ()

    def __getitem__(self, _: object) -> "_NotYet":
        return self


NOT_YET = _NotYet()


class HttpRequest:
    """Its methods raise Invalid."""

    def __init__(self, method: Method, url: str, headers: dict[str, str], body: Any) -> None:
        if "{{" in "/".join(url.split("/")[:3]).partition("?")[0]:
            raise Invalid("a case cannot choose the host: use templates in the path and the query only.", "url")
        self._url = Template(url, escape=_PERCENT_ENCODE)
        self._fixed_url = parse_url(url) if self._url.is_constant else None
        given = {name.lower(): value for name, value in headers.items()}
        usual = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        self._content_type = given.get("content-type", usual)
        typed = method == "GET" or "content-type" in given
        self._headers = {n: Template(v) for n, v in (headers | ({} if typed else {"Content-Type": usual})).items()}
        if isinstance(body, str) and "json" in self._content_type and not _is_one_value(body):
            raise Invalid("write a JSON body as a mapping, so that a quote in a case stays text.", "body")
        is_form_text = isinstance(body, str) and "urlencoded" in self._content_type
        self._body = Template(body, escape=_PERCENT_ENCODE if is_form_text else str)
        self._has_body = body is not None
        if self._fixed_url:
            check_headers(self._fixed_url, headers)
        self.names: set[str] = set().union(*(t.names for t in (self._url, self._body, *self._headers.values())))

    def fill(self, variables: Variables) -> tuple[URL, dict[str, str], bytes | None]:
        url = self._fixed_url or parse_url(self._url.text(variables))
        headers = {name: str(template.text(variables)) for name, template in self._headers.items()}
        check_headers(url, headers)
        if not self._has_body:
            return url, headers, None
        body = self._body.fill(variables)
        if isinstance(body, dict) and "urlencoded" in self._content_type:
            body = urlencode({name: as_text(value) for name, value in body.items()})
        if "json" not in self._content_type and isinstance(body, str):
            return url, headers, body.encode()
        if variables.get("previous") is NOT_YET or variables.get("login") is NOT_YET:
            body = map_text(body, lambda text: None if text is NOT_YET else text)
        return url, headers, encode(body)


def _is_one_value(body: str) -> bool:
    return body.count("{{") == 1 and body.startswith("{{") and body.endswith("}}")
