"""Running a coroutine from synchronous code, wherever that code is."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from evalgate.calls.threads import THREADS


def run_to_end(work: Coroutine[Any, Any, None]) -> None:
    """Ctrl-C cancels the work, lets it clean up, and then raises KeyboardInterrupt."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(THREADS)
    task = loop.create_task(work)

    def drive() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(_outcome_of(task))

    if not _loop_is_running():
        return drive()
    with ThreadPoolExecutor(1) as thread:  # a notebook's own loop has this thread
        ended = thread.submit(drive)
        try:
            return ended.result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # it has just ended
                loop.call_soon_threadsafe(task.cancel)
            raise


async def _outcome_of(task: asyncio.Task[None]) -> None:
    await task


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
