"""The application: its routes, its headers, and what it answers when something is wrong."""

import logging
from typing import Any

from litestar import Litestar, Request, Response
from litestar.config.allowed_hosts import AllowedHostsConfig
from litestar.datastructures import MutableScopeHeaders, State
from litestar.di import Provide
from litestar.exceptions import HTTPException, SerializationException
from litestar.types import Message, Scope

from evalgate.core.errors import Invalid, SuiteError
from evalgate.core.refusals import Refused, SignedOut
from evalgate.store.database import StoreError, Unavailable
from evalgate.store.store import Damaged
from evalgate.web import api, pages
from evalgate.web.door import admit
from evalgate.web.routes import TooLarge
from evalgate.web.site import Site
from evalgate.web.visit import Reply, Visit, visit_of

HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}

log = logging.getLogger("evalgate")


def make_app(site: Site) -> Litestar:
    headers = HEADERS | ({"strict-transport-security": "max-age=31536000"} if site.settings.is_secure else {})

    async def add_headers(message: Message, _: Scope) -> None:
        if message["type"] == "http.response.start":
            given = MutableScopeHeaders.from_message(message)
            given.update({name: value for name, value in headers.items() if name not in given})

    return Litestar(
        [handler for routes in (*pages.ROUTES, *api.ROUTES) for handler in routes.handlers()],
        allowed_hosts=AllowedHostsConfig(site.settings.hosts(), exclude="^/healthz$", www_redirect=False),
        before_request=admit,
        before_send=[add_headers],
        dependencies={"visit": Provide(visit_of, sync_to_thread=False)},
        exception_handlers={Exception: _explain},
        logging_config=None,
        openapi_config=None,  # or it would serve pages that load scripts from elsewhere
        state=State({"site": site}),
    )


def _explain(request: Request[Any, Any, Any], error: Exception) -> Reply:
    visit = request.state.get("visit") or Visit(request.app.state.site, request)
    visit.note(error := _as_refusal(request, error))
    if request.url.path.startswith("/api/"):
        challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, SignedOut) else {}
        return Response({"error": " ".join(visit.errors)}, status_code=visit.status, headers=challenge)
    if isinstance(error, SignedOut) and not visit.unsaved() and request.route_handler.opt["access"].role:
        here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return visit.go("/sign-in", next=here if request.method == "GET" and here != "/" else "")
    return visit.show("error.html")


def _as_refusal(request: Request[Any, Any, Any], error: Exception) -> Exception:
    """What may be said of it to whoever asked."""
    if isinstance(error, Refused | Invalid | SuiteError):
        return error
    if isinstance(error, HTTPException) and error.status_code == 413:
        route = request.route_handler
        return TooLarge(route.opt["access"].upload or route.resolve_request_max_body_size() or 0)
    if isinstance(error, HTTPException) and error.status_code < 500:
        causes = [f"{each['key']}: {each['message']}" for each in error.extra or () if isinstance(each, dict)]
        return _refusal(error.status_code, "; ".join(causes) or error.detail)
    if isinstance(error, SerializationException | RecursionError | UnicodeError):
        return _refusal(400, "The request cannot be read.")
    if isinstance(error, Damaged):
        return _refusal(409, str(error))
    log.error("A request failed: %s", error, exc_info=None if isinstance(error, Unavailable) else error)
    if isinstance(error, StoreError):
        return _refusal(503, "The database cannot be used just now. Nothing was changed. Try again.")
    return _refusal(500, "EvalGate failed. Nothing was changed, and the server's log says why.")


def _refusal(status: int, message: str) -> Refused:
    refusal = Refused(message)
    refusal.status = status
    return refusal
