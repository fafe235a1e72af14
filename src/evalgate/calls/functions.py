"""Calling a user's Python function, sync or async, so that it can neither hang nor end the run."""

import asyncio
import inspect
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any

from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.core.errors import describe


class _DaemonThreads:
    """A thread pool that lets the process exit while a function that timed out still runs."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = Semaphore(0)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        if not self._idle.acquire(blocking=False):
            Thread(target=self._work, name="evalgate", daemon=True).start()
        return future

    def _work(self) -> None:
        while True:
            future, job = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(_as_call_error(error))
            self._idle.release()


_THREADS = _DaemonThreads()


async def call_function(function: Callable[..., Any], *arguments: Any) -> Any:
    """Raises CallError for whatever the function raises."""
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        value = await asyncio.wrap_future(_THREADS.submit(partial(copy_context().run, function, *arguments)))
        return await value if inspect.isawaitable(value) else value
    except (Exception, SystemExit) as error:
        raise _as_call_error(error) from None
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise _as_call_error(error) from None  # the function's own, not the end of the run


def _as_call_error(error: BaseException) -> CallError:
    if isinstance(error, CallError):
        return error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{describe(error)} (at {Path(frame.filename).name}:{frame.lineno})"
    # The errors of providers' SDKs and of HTTP libraries carry the status, so they are retried alike.
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status, int):
        return status_error(status, message, getattr(response, "headers", None) or {})
    return CallError(message, Fault.UNREACHABLE if isinstance(error, ConnectionRefusedError) else Fault.REQUEST)
