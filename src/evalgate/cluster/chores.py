"""An errand, or a round of `watch`, in a process of its own."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from os import environ
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct

from evalgate.calls.process import kill, start
from evalgate.cluster.logs import log
from evalgate.cluster.messages import Chore
from evalgate.cluster.tethered import TIDY_WAIT
from evalgate.core.errors import EvalGateError
from evalgate.core.summary import COULD_NOT_RUN
from evalgate.core.version import VERSION
from evalgate.files.environment import Environment
from evalgate.store.database import PROJECT_VARIABLE
from evalgate.store.store import store_at
from evalgate.suite.file import suite_name

LAST_ROUND = "last round on the cluster"  # the kind of record, each named by its suite
KEPT = 2**20  # characters of standard error, to which a target may print without end


class Printed(Struct, frozen=True):
    output: str
    errors: str


def _words(suite: Path, chore: Chore) -> list[str]:
    if chore.errand:
        return ["evalgate.cluster.errand", str(suite), chore.project, chore.errand]
    valued = {"target": chore.target, "judge-budget": chore.judge_budget, "max-cost": chore.max_cost}
    options = [f"--{name}={value}" for name, value in valued.items() if value is not None]
    options += [f"--{name}" for name, is_set in (("push", chore.push), ("json", chore.json)) if is_set]
    return ["evalgate", "watch", str(suite), "--once", *options]


async def do_chore(suite: Path, chore: Chore) -> int:
    """Its exit code. What a round printed is kept in the store."""
    what = {"project": chore.project, "chore": chore.errand or "watch"}
    log("chore started", "info", **what)
    try:
        code, printed = await _run(suite, chore)
    except asyncio.CancelledError:
        log("chore stopped", "warning", **what)
        raise
    environment = Environment(suite.parent)
    printed = Printed(environment.masker.mask(printed.output), environment.masker.mask(printed.errors)[-KEPT:])
    if code in (0, 3):
        log("chore ended", "info", **what, code=code)
    else:
        log("chore failed", "error", **what, code=code, why=printed.errors.strip().rpartition("\n")[2])
    if not chore.errand:
        await asyncio.to_thread(_keep, suite, environment, chore.project, printed)
    return code


async def _run(suite: Path, chore: Chore) -> tuple[int, Printed]:
    """If this is cancelled, the process is first given time to tidy up, as after Ctrl-C."""
    if chore.version not in (None, VERSION):
        cause = f"The worker has EvalGate {VERSION}, and this was asked for with {chore.version}."
        advice = "Give both the same version" + ("" if chore.errand else ", and run evalgate watch --cluster again")
        return COULD_NOT_RUN, Printed("", f"{cause} {advice}.\n")
    command = [sys.executable, "-P", "-m", "evalgate.cluster.tethered", *_words(suite, chore)]
    values = {**environ, PROJECT_VARIABLE: chore.project, "PYTHONIOENCODING": "utf-8"}
    with TemporaryFile() as output, TemporaryFile() as errors:  # a pipe would stay open for as long as what it starts
        process = await start(command, Path.cwd(), values, stdin=PIPE, stdout=output, stderr=errors)
        assert process.stdin
        ended = asyncio.create_task(process.wait())
        try:
            await asyncio.wait([ended])
        finally:
            process.stdin.close()
            await asyncio.wait([ended], timeout=TIDY_WAIT)
            kill(process)
            code = await ended
        output.seek(0)
        errors.seek(0)
        return code, Printed(output.read().decode(errors="replace"), errors.read().decode(errors="replace"))


def _keep(suite: Path, environment: Environment, project: str, printed: Printed) -> None:
    values = environment.values | {PROJECT_VARIABLE: project}
    with suppress(EvalGateError), store_at(suite.parent, values, create=True) as store:  # the log has why it failed
        store.put_records([(LAST_ROUND, suite_name(suite, environment), printed)])
