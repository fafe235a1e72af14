"""One request: who makes it, in which project, and what they sent."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from litestar import Request, Response
from litestar.response import Redirect

from evalgate.accounts import sessions
from evalgate.accounts.links import hash_of, new_secret
from evalgate.accounts.roles import Member, Role
from evalgate.core.errors import Invalid, SuiteError
from evalgate.core.refusals import SignedOut
from evalgate.projects.project import Project
from evalgate.web.rendering import render
from evalgate.web.site import Site

Reply = Response[Any]

MAX_PAGE = 100_000
_NEVER_SHOWN = ("csrf", "version", "password", "current")


class Visit:
    def __init__(self, site: Site, request: Request[Any, Any, Any]) -> None:
        self.site, self.request = site, request
        self.cookie = request.cookies.get(site.cookie) or new_secret()  # a session's, or else one for forms alone
        self.who: Member | None = None
        self.projects: Sequence[Any] = ()  # the user's
        self.form: dict[str, list[str]] | None = None
        self.uploads: dict[str, tuple[str, bytes]] = {}
        self.errors: list[str] = []
        self.status = 200

    @property
    def member(self) -> Member:
        if self.who is None:
            raise SignedOut("Sign in, or send a token.")
        return self.who

    @cached_property
    def project(self) -> Project:
        return self.site.project(self.member.project, self.member.actor)

    @property
    def csrf(self) -> str:
        """It names the project too, so a form that was opened in one cannot land in another."""
        return hash_of(f"form {self.cookie} {self.who.project if self.who else ''}")

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def may(self, role: Role) -> bool:
        return self.who is not None and self.who.may(role)

    def query(self, name: str, default: str = "") -> str:
        return str(self.request.query_params.get(name, default)).strip()

    def number(self, name: str, default: int = 0) -> int:
        word = self.query(name)
        return int(word) if word.isascii() and word.isdecimal() and len(word) < 10 else default

    @property
    def page_number(self) -> int:
        return min(max(self.number("page"), 1), MAX_PAGE)

    def link(self, **changes: Any) -> str:
        """This page's address, with these changes to its query. It starts again at the first page."""
        query = {name: value for name, value in self.request.query_params.items() if name not in ("page", "done")}
        return "?" + urlencode({name: value for name, value in (query | changes).items() if value not in (None, "")})

    def field(self, name: str, saved: Any = "") -> str:
        """What was typed. For a field that was not sent, that is the saved value."""
        if self.form is None or name not in self.form:
            return "" if saved is None else str(saved)
        return self.form[name][0]

    def fields(self, name: str, saved: Sequence[str] = ()) -> Sequence[str]:
        return saved if self.form is None else self.form.get(name, [])

    def lines(self, name: str) -> list[str]:
        """Those of a field that are not blank."""
        return [text for line in self.field(name).split("\n") if (text := line.strip())]

    def filled(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these fields that were not left empty."""
        return {name: text for name in names if (text := self.field(name)).strip()}

    def unsaved(self) -> dict[str, str]:
        """What was typed, to be copied into another try."""
        return self.filled(name for name in self.form or () if name not in _NEVER_SHOWN)

    def note(self, error: Exception) -> None:
        """For the page to show."""
        messages = [message for _, message in error.problems] if isinstance(error, Invalid) else str(error).split("\n")
        self.errors = messages if isinstance(error, SuiteError) else [m[:1].upper() + m[1:] for m in messages]
        self.status = getattr(error, "status", 422)

    def show(self, template: str, **values: Any) -> Reply:
        return self._with_cookie(
            Response(self.html(template, **values), media_type="text/html", status_code=self.status)
        )

    def html(self, template: str, **values: Any) -> str:
        return render(template, {"visit": self, **values})

    def go(self, path: str, done: str = "", **query: Any) -> Reply:
        """`done` names the words that confirm it."""
        query = {name: value for name, value in (query | {"done": done}).items() if value}
        return self._with_cookie(Redirect(path + (f"?{urlencode(query)}" if query else ""), status_code=303))

    def _with_cookie(self, reply: Reply) -> Reply:
        if self.request.cookies.get(self.site.cookie) != self.cookie:
            secure, age = self.site.settings.is_secure, int(sessions.LIFETIME.total_seconds())
            reply.set_cookie(self.site.cookie, self.cookie, max_age=age, httponly=True, secure=secure, samesite="lax")
        return reply


def visit_of(request: Request[Any, Any, Any]) -> Visit:
    visit: Visit = request.state.visit
    return visit


def local_path(path: str) -> str:
    """`path`, if it cannot lead to another site."""
    is_local = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isascii() and path.isprintable()
    return path if is_local else "/"
