"""Running a command to its end."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evalgate.calls.errors import CallError, Fault

MAX_OUTPUT = 16 * 2**20
KEPT_ERRORS = 4000  # bytes, from the end of standard error


async def run_process(command: Sequence[str], stdin: bytes, folder: Path, env: Mapping[str, str]) -> bytes:
    """Its standard output. If this is cancelled, the command ends, and so does all that it started."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
        )
    except OSError as error:
        raise CallError(f"cannot start {command[0]}: {error.strerror}", Fault.REFUSED) from None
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
        _kill(process)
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


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
