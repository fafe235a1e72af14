"""Running a command to its end."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from evalgate.calls.errors import CallError, Fault
from evalgate.core.errors import Invalid

MAX_OUTPUT = 16 * 2**20
MAX_LOG = 2**20
KEPT_ERRORS = 4000  # bytes, from the end of standard error


def split_command(written: str | Sequence[str]) -> tuple[str, list[str]]:
    """The program and its arguments. No shell reads them. Raises Invalid."""
    try:
        name, *arguments = shlex.split(written, posix=os.name != "nt") if isinstance(written, str) else written
    except ValueError:
        raise Invalid("write the command as a list, such as [python, bot.py].") from None
    return name, arguments


def find_command(written: str | Sequence[str], folder: Path, env: Mapping[str, str]) -> list[str]:
    """Raises Invalid."""
    name, arguments = split_command(written)
    local = os.path.dirname(name)  # noqa: PTH120 - pathlib drops the "./" that makes it local
    program = shutil.which(folder / name if local else name, path=env.get("PATH"))
    if program is None:
        raise Invalid(f'the program "{name}" was not found, or is not executable.')
    return [str(program), *arguments]


async def start(command: Sequence[str], folder: Path, env: Mapping[str, str], **streams: Any) -> Process:
    try:
        return await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, start_new_session=True, **streams)
    except OSError as error:
        raise CallError(f"cannot start {command[0]}: {error.strerror}", Fault.REFUSED) from None


async def run_logged(
    command: Sequence[str], folder: Path, env: Mapping[str, str], seconds: float
) -> tuple[int | None, str]:
    """Its exit code, or None if its time ran out, and the end of all that it printed. Nothing outlives it."""
    with TemporaryFile() as log:  # a pipe would stay open for as long as a build server that it starts
        process = await start(command, folder, env, stdin=DEVNULL, stdout=log, stderr=log)
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(process.wait(), seconds)
        finally:
            kill(process)
            await process.wait()
        if log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_LOG)):
            log.readline()  # a part of a line could be a part of a secret
            return code, f"[the start of the log is left out]\n{log.read().decode(errors='replace')}"
        return code, log.read().decode(errors="replace")


async def run_process(command: Sequence[str], stdin: bytes, folder: Path, env: Mapping[str, str]) -> bytes:
    """Its standard output. If this is cancelled, the command ends, and so does all that it started."""
    process = await start(command, folder, env, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    assert process.stdin and process.stdout and process.stderr
    errors = asyncio.create_task(_tail(process.stderr))
    try:
        with suppress(ConnectionError, RuntimeError):  # it may exit without reading its input
            process.stdin.write(stdin)
            process.stdin.close()
        output = await _read(process.stdout)
        if code := await process.wait():
            said = (await errors).decode(errors="replace").strip().splitlines()[-3:]
            raise CallError(f"the command exited with code {code}. {' '.join(map(str.strip, said))}".strip())
        return output
    except BaseException:
        kill(process)
        await process.wait()
        raise
    finally:
        errors.cancel()


async def _read(stream: asyncio.StreamReader) -> bytes:
    output = bytearray()
    while chunk := await stream.read(2**16):
        output += chunk
        if len(output) > MAX_OUTPUT:
            raise CallError(f"the command printed over {MAX_OUTPUT // 2**20} MB")
    return bytes(output)


async def _tail(stream: asyncio.StreamReader) -> bytes:
    tail = b""
    while chunk := await stream.read(2**16):
        tail = (tail + chunk)[-KEPT_ERRORS:]
    return tail


def kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
