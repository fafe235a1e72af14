"""Every request passes here before its route: who is it, did they mean it, and may they?"""

from hmac import compare_digest
from typing import Any

from anyio import to_thread
from litestar import Request
from litestar.datastructures import UploadFile

from evalgate.accounts import sessions, tokens
from evalgate.core.refusals import Forbidden, NotFound, Refused
from evalgate.web.routes import Access
from evalgate.web.visit import Visit

MAX_NUMBER = 2**31 - 1
STALE_FORM = (
    "This form is out of date, as it is after you sign in or switch project in another tab. Load its page again."
)


async def admit(request: Request[Any, Any, Any]) -> None:
    request.state.visit = visit = Visit(request.app.state.site, request)
    if request.method == "OPTIONS":
        return
    access: Access = request.route_handler.opt["access"]  # so a route that declares none serves nobody
    has_token = access.is_api and "authorization" in request.headers
    is_plain_form = "urlencoded" in request.headers.get("content-type", "") and not (access.is_api or access.upload)
    if is_plain_form and _is_from_here(visit):
        await _read_form(visit)  # first, so that what was typed can be given back whatever goes wrong
    if not access.is_static:
        await to_thread.run_sync(_identify, visit, has_token)
    if access.role and not visit.member.may(access.role):
        raise Forbidden(f"This needs the role {access.role}, and yours in this project is {visit.member.role}.")
    if access.person and visit.member.user_id is None:
        raise Forbidden("Only a person can do this, not a token.")
    if access.role and visit.query("project", visit.member.project) != visit.member.project:
        raise NotFound("This address is of another project.")
    _require_plain_values(request)
    if request.method not in ("GET", "HEAD") and not has_token:
        if not access.is_api and visit.form is None:
            await _read_form(visit)
        _require_intent(visit, request.headers.get("x-csrf-token", "") if access.is_api else visit.field("csrf"))


def _identify(visit: Visit, has_token: bool) -> None:
    if has_token:
        scheme, _, secret = visit.request.headers["authorization"].partition(" ")
        visit.who = tokens.holder_of(visit.site.accounts, secret.strip()) if scheme.lower() == "bearer" else None
    elif now := sessions.signed_in(visit.site.accounts, visit.cookie):
        visit.who, visit.projects = now


def _require_plain_values(request: Request[Any, Any, Any]) -> None:
    """No database holds these, and PostgreSQL cannot be asked for them."""
    for value in (*request.path_params.values(), *request.query_params.values()):
        if not (0 <= value <= MAX_NUMBER if isinstance(value, int) else "\0" not in value and len(value) <= 4000):
            raise NotFound("Nothing has such an address.")


async def _read_form(visit: Visit) -> None:
    visit.form = {}
    try:
        sent = await visit.request.form()
    except ValueError:
        raise Refused("The form cannot be read.") from None
    for name, value in sent.multi_items():
        if isinstance(value, UploadFile):
            visit.uploads[name] = value.filename, await value.read()
        else:
            visit.form.setdefault(name, []).append(str(value or "").replace("\r\n", "\n").replace("\0", ""))


def _is_from_here(visit: Visit) -> bool:
    return visit.request.headers.get("origin", "").partition("://")[2] in visit.site.settings.hosts()


def _require_intent(visit: Visit, token: str) -> None:
    if "origin" in visit.request.headers and not _is_from_here(visit):
        visit.form = None
        raise Forbidden("This request came from another site.")
    if not compare_digest(token.encode(errors="replace"), visit.csrf.encode()):
        raise Forbidden(STALE_FORM)
