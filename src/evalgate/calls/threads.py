"""Threads that do not keep the process alive."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from threading import Semaphore, Thread
from typing import Any


class DaemonThreads(ThreadPoolExecutor):
    """Grows as needed, and is never waited for, since a function that timed out may never return.

    It uses nothing of its base class, which asyncio demands of a loop's default executor.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = Semaphore(0)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, partial(function, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            Thread(target=self._work, name="evalgate", daemon=True).start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The threads serve every run of the process."""

    def _work(self) -> None:
        while True:
            future, job = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)
            self._idle.release()


THREADS = DaemonThreads()
