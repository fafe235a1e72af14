"""Reading what a web user sent in another process, since a small pattern or workbook can take any memory or time."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Semaphore
from typing import Any, TypeVar

from evalgate.core.errors import Invalid, SuiteError
from evalgate.files.text import MB

T = TypeVar("T")

_AT_ONCE = Semaphore(2)
_PROCESSES: Any = multiprocessing.get_context(
    "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
)
_PROCESSES.set_forkserver_preload(["evalgate.projects.transfer", "jinja2.sandbox", "regex"])


def apart(read: Callable[..., T], *arguments: Any, megabytes: int = 400, seconds: int = 10) -> T:
    """Raises what `read` does, if that is Invalid or SuiteError."""
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_serve, args=(theirs, megabytes, read, arguments), daemon=True)
    with _AT_ONCE, ours:
        with theirs:
            process.start()
        try:
            with suppress(EOFError):
                if ours.poll(seconds):
                    return _unwrapped(*ours.recv())  # type: ignore[no-any-return]
        finally:
            process.kill()
            process.join()
    raise Invalid(f"reading this takes over {megabytes:,} MB or {seconds} s. Make its patterns or its sheet smaller.")


def _serve(pipe: Connection, megabytes: int, read: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (megabytes * MB, megabytes * MB))
    with suppress(MemoryError, RecursionError):
        try:
            pipe.send(("value", read(*arguments)))
        except Invalid as error:
            pipe.send(("invalid", error.problems))
        except SuiteError as error:
            pipe.send(("mistakes", (error.mistakes, error.unlisted)))


def _unwrapped(kind: str, content: Any) -> Any:
    if kind == "invalid":
        raise Invalid.all_of([Invalid(message, *path) for path, message in content])
    if kind == "mistakes":
        raise SuiteError(*content[0], unlisted=content[1])
    return content
