"""Calling a user's Python function, sync or async, so that it can neither hang nor end the run."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import Any

from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.calls.threads import THREADS
from evalgate.core.errors import describe_with_place


async def call_function(function: Callable[..., Any], *arguments: Any) -> Any:
    """Raises CallError for whatever the function raises."""
    if not inspect.iscoroutinefunction(function):
        value = await asyncio.wrap_future(THREADS.submit(copy_context().run, _guarded, function, arguments))
        if not inspect.isawaitable(value):
            return value
        function, arguments = lambda: value, ()
    # In a task of its own, so that nothing that it does with cancellation can reach ours.
    task = asyncio.create_task(_awaited(function, arguments))
    try:
        value = await asyncio.shield(task)
    finally:
        task.cancel()
    if isinstance(value, CallError):
        raise value
    return value


async def _awaited(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return await function(*arguments)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        return _as_call_error(error)


def _guarded(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except BaseException as error:  # a future cannot carry StopIteration, for one
        raise _as_call_error(error) from None


def _as_call_error(error: BaseException) -> CallError:
    """Providers' SDKs and HTTP libraries say what went wrong in much the same way, so they are retried alike."""
    if isinstance(error, CallError):
        return error
    message = describe_with_place(error)
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status, int):
        return status_error(status, message, getattr(response, "headers", None) or {})
    broken = next((cause for cause in _chain(error) if isinstance(cause, ConnectionError)), None)
    if broken is None:
        return CallError(message)
    return CallError(message, Fault.UNREACHABLE if isinstance(broken, ConnectionRefusedError) else Fault.PASSING)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
