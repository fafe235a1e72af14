"""Declaring routes. Each says who may use it, and the door holds it to that."""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from litestar.handlers import HTTPRouteHandler

from evalgate.accounts.roles import Role
from evalgate.core.errors import Invalid, SuiteError
from evalgate.core.refusals import Refused
from evalgate.files.text import MB
from evalgate.web.visit import Reply, Visit

F = TypeVar("F", bound=Callable[..., Any])

ANYONE = None
MAX_BODY = 4 * MB


class Access(NamedTuple):
    role: Role | None  # the least that may
    is_api: bool = False  # so a token may be used
    person: bool = False  # but not here
    is_static: bool = False  # it is the same for everyone
    upload: int = 0  # the bytes that its form's file may have


class TooLarge(Refused):
    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__(f"That is too large. The most that can be sent here is {limit // MB:,} MB.")


class Routes:
    """Its decorators give the function back as it was, so that one page can show another."""

    def __init__(self) -> None:
        self._declared: list[tuple[Callable[..., Any], dict[str, Any]]] = []

    def page(self, path: str, role: Role | None = "viewer", *, is_static: bool = False) -> Callable[[F], F]:
        return self._declare("GET", path, Access(role, is_static=is_static))

    def action(
        self, path: str, role: Role | None, again: Callable[..., Reply] | None = None, upload: int = 0
    ) -> Callable[[F], F]:
        """A form's. If it is refused, the page `again` is shown, with the reason and all that was typed."""
        limit = 2 * upload or MAX_BODY  # so that the rest of a form is still read when its file is too large
        declare = self._declare("POST", path, Access(role, upload=upload), request_max_body_size=limit)

        def add(act: F) -> F:
            declare(_or_else(act, again) if again else act)
            return act

        return add

    def api(
        self, route: str, role: Role = "viewer", *, person: bool = False, status: int = 200, limit: int = MAX_BODY
    ) -> Callable[[F], F]:
        method, path = route.split()
        access = Access(role, is_api=True, person=person)
        return self._declare(method, f"/api{path}", access, status_code=status, request_max_body_size=limit)

    def _declare(self, method: str, path: str, access: Access, **options: Any) -> Callable[[F], F]:
        def add(function: F) -> F:
            common = {
                "path": path,
                "http_method": method,
                "opt": {"access": access},
                "include_in_schema": access.is_api,
            }
            about = {"operation_id": function.__name__, "description": f"{function.__doc__ or ''} Role: {access.role}."}
            self._declared.append((_in_thread(function), common | about | options))
            return function

        return add

    def handlers(self) -> Iterator[HTTPRouteHandler]:
        return (HTTPRouteHandler(**options)(function) for function, options in self._declared)


def _in_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Litestar's own sync_to_thread wraps a function twice when its path has two methods."""

    @wraps(function)
    async def handle(**arguments: Any) -> Any:
        return await to_thread.run_sync(partial(function, **arguments))

    return function if iscoroutinefunction(function) else handle


def _or_else(act: Callable[..., Reply], again: Callable[..., Reply]) -> Callable[..., Reply]:
    @wraps(act)
    def attempt(visit: Visit, **ids: Any) -> Reply:
        try:
            return act(visit, **ids)
        except (Invalid, SuiteError, Refused) as error:
            visit.note(error)
            return again(visit, **ids)

    return attempt
