"""One HTTP endpoint, with its failures sorted into faults."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.core.errors import Invalid, describe
from evalgate.core.version import VERSION

MAX_REPLY = 16 * 2**20

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HttpReply(NamedTuple):
    body: bytes
    content_type: str  # the whole header, in lower case

    @property
    def text(self) -> str:
        charset = self.content_type.partition("charset=")[2].partition(";")[0].strip('" ')
        return self.body.decode(charset or "utf-8-sig", "replace")


def parse_url(text: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise Invalid("the URL must start with http:// or https:// and name a host.")
    return url


def check_headers(url: URL, headers: Mapping[str, str]) -> None:
    if url.user and "authorization" in map(str.lower, headers):
        raise Invalid("give a user in the URL or an Authorization header, not both.")
    for name, value in headers.items():
        if not value.replace("\t", "").isprintable():
            raise Invalid(f"the header {name} would hold a line break or another control character.")


class Cookies:
    """Those of one session. Most sessions get none, and need no jar."""

    _jar: aiohttp.CookieJar | None = None

    def keep(self, response: aiohttp.ClientResponse) -> None:
        if "Set-Cookie" in response.headers:
            if self._jar is None:
                local = [response.url.origin()] if response.url.raw_host in _LOOPBACK else None
                self._jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False, treat_as_secure_origin=local)
            self._jar.update_cookies(response.cookies, response.url)

    def added_to(self, headers: Mapping[str, str], url: URL) -> Mapping[str, str]:
        if self._jar is None or not (cookies := self._jar.filter_cookies(url)):
            return headers
        name = next((name for name in headers if name.lower() == "cookie"), "Cookie")
        pairs = [headers.get(name), *(f"{key}={cookie.coded_value}" for key, cookie in cookies.items())]
        return {**headers, name: "; ".join(filter(None, pairs))}

    def values(self) -> list[str]:
        return [cookie.value for cookie in self._jar or ()]


class HttpClient:
    """Keeps connections open. It shares no cookies, and follows no redirect to an address that nobody chose."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._proxies: dict[str | None, str | None] = {}

    async def send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        until: re.Pattern[bytes] | None = None,
        cookies: Cookies | None = None,
    ) -> HttpReply:
        """`until` ends an event stream that the server leaves open. Raises CallError."""
        session = self._session or self._open()
        headers = cookies.added_to(headers, url) if cookies else headers
        try:
            async with session.request(
                method, url, headers=headers, data=body, allow_redirects=False, proxy=self._proxy(url)
            ) as response:
                content_type = response.headers.get("Content-Type", "").lower()
                content = await _read(response.content, until if "event-stream" in content_type else None)
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error.message
            advice = "Check the address, and that the server is running."
            raise CallError(f"cannot connect to {_shown(url)} ({cause}). {advice}", Fault.UNREACHABLE) from None
        except aiohttp.ClientError as error:
            cause = error.message if isinstance(error, aiohttp.ClientResponseError) else describe(error)
            raise CallError(f"the reply from {_shown(url)} broke off: {cause}", Fault.PASSING) from None
        if cookies and response.status < 400:
            cookies.keep(response)
        if response.status >= 300:
            raise status_error(response.status, _complaint(url, response, content), response.headers)
        return HttpReply(content, content_type)

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # the caller holds the limits, of number and of time
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"evalgate/{VERSION}"},
        )
        return self._session

    def _proxy(self, url: URL) -> str | None:
        # aiohttp's trust_env would look this up again, in a thread, for every request.
        host = url.raw_host
        if host not in self._proxies:
            direct = host in _LOOPBACK or proxy_bypass(f"{host}:{url.port}")
            self._proxies[host] = None if direct else getproxies().get(url.scheme)
        return self._proxies[host]

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None


async def _read(stream: aiohttp.StreamReader, until: re.Pattern[bytes] | None) -> bytes:
    content = bytearray()
    while not stream.at_eof():
        content += await stream.readany()
        if len(content) > MAX_REPLY:
            raise CallError(f"the reply is over {MAX_REPLY // 2**20} MB")
        if until and until.search(content[-65_536:]):
            break
    return bytes(content)


def _shown(url: URL) -> URL:
    return url.with_user(None).with_query(None)


def _complaint(url: URL, response: aiohttp.ClientResponse, content: bytes) -> str:
    said = " ".join(content[:4000].decode(errors="replace").split())
    advice = ""
    if response.status in (401, 403):
        advice = " Check the key."
    elif response.status < 400:
        advice = f" Use the address that it points to: {response.headers.get('Location', '').partition('?')[0]}"
    return f"HTTP {response.status} from {_shown(url)}.{advice}" + (f" The server said: {said}" if said else "")
