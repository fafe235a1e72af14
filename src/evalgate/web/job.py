"""The process of one job. It stops when its standard input ends, as that does if the server dies."""

import os
import signal
import sys
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Thread
from time import sleep
from typing import Any

import msgspec
from msgspec import Struct

from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.engine.finish import conclude
from evalgate.engine.loop import run_to_end
from evalgate.engine.recorder import Progress
from evalgate.files.environment import Environment
from evalgate.projects import jobs, runs
from evalgate.projects.project import Project
from evalgate.projects.running import session_of
from evalgate.store.database import StoreError, Unavailable
from evalgate.store.store import store_at
from evalgate.store.team_tables import jobs as table

CANCEL = b"cancel"
CANCELLED = "it was cancelled."
MAX_ERROR = 10_000  # characters
BEAT = 0.5  # seconds
STORE_IS_DOWN = 75  # an exit code


class Assignment(Struct, frozen=True):
    project: str
    job: str
    holder: str
    suite: str | None  # the path of the operator's
    suite_name: str
    target: str
    max_cost: float | None
    cluster: str | None


class _Orders(Thread):
    """Interrupts the main thread once the server has spoken."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.is_cancelled = False
        self.is_heeded = True
        self._pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a target's own code gets none of it

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise KeyboardInterrupt

    def run(self) -> None:
        is_told = os.read(self._pipe, 100) == CANCEL
        self.is_cancelled |= is_told
        if self.is_heeded:
            os.kill(os.getpid(), signal.SIGINT)


class _Claim(Thread):
    """Says how far the job is. That also keeps other servers from it, even while its own is too busy to."""

    def __init__(self, project: Project, assignment: Assignment) -> None:
        super().__init__(daemon=True)
        self.note = partial(jobs.update, project.database, assignment.job, table.c.holder == assignment.holder)
        self._run_id = assignment.job
        self._news: dict[str, Any] = {}

    def on_progress(self, now: Progress) -> None:
        if now.run_id == self._run_id:  # and not its baseline's
            self._news["progress"] = encode({"passed": now.passed, "failed": now.failed, "error": now.errored})

    def on_notice(self, notice: str) -> None:
        self._news["notice"] = _storable(notice)

    def run(self) -> None:
        while True:
            sleep(BEAT)
            with suppress(StoreError):
                self.note(table.c.seen_at.is_not(None), seen_at=datetime.now(UTC), **self._news.copy())


def main(assignment: Assignment) -> None:
    orders = _Orders()
    with store_at(Path(), os.environ, create=False) as store:
        project = Project(store.database, "")
        job = jobs.find_job(project, assignment.job)
        ending: dict[str, Any] = {"state": "ended"}
        claim = _Claim(project, assignment)
        try:
            orders.is_cancelled = bool(job.cancelled_by)  # while no server had it; a worker may have it still
            orders.start()
            claim.start()
            if job.kind == "run":
                _run(project, job, assignment, orders, claim)
            else:
                _investigate(assignment, orders)
        except KeyboardInterrupt:
            if not orders.is_cancelled:  # its server is stopping, so another start takes it up
                ending = {"seen_at": None, "starts": job.starts - 1}
        except Unavailable:
            raise
        except EvalGateError as error:
            ending["error"] = _storable(str(error))
        orders.is_heeded = False
        claim.note(**ending)


def _storable(words: str) -> str:
    return words.replace("\0", "")[:MAX_ERROR]


def _run(project: Project, job: Any, assignment: Assignment, orders: _Orders, claim: _Claim) -> None:
    if runs.has_run(project, job.id) and runs.overview(project, job.id).verdict:
        return  # it was killed in its last moment
    suite = Path(assignment.suite) if assignment.suite else None
    with session_of(project, job, suite, assignment.target, assignment.max_cost) as session:
        try:
            orders.stop_if_cancelled()
            if assignment.cluster and not session.run.simulated:  # the simulator needs no worker
                from evalgate.cluster.submit import execute_on

                run_to_end(execute_on(assignment.cluster, session, claim.on_progress, claim.on_notice))
            else:
                run_to_end(session.execute(claim.on_progress))
        except KeyboardInterrupt:
            if not orders.is_cancelled:
                raise  # with no summary, so that it is resumed
            session.stopped = CANCELLED
        if session.lost_its_store:
            raise Unavailable(session.stopped)
        orders.is_heeded = False
        conclude(session, None)


def _investigate(assignment: Assignment, orders: _Orders) -> None:
    path = Path(assignment.suite or "")
    if assignment.cluster:
        from evalgate.cluster.submit import cancel_errand_on, carry_out_on

        values, ids = Environment(path.parent).values, (assignment.project, assignment.job)
        try:
            orders.stop_if_cancelled()
            run_to_end(carry_out_on(assignment.cluster, values, assignment.suite_name, *ids))
        finally:
            if orders.is_cancelled:
                run_to_end(cancel_errand_on(assignment.cluster, values, *ids))
    else:
        from evalgate.watch.errands import carry_out

        orders.stop_if_cancelled()
        carry_out(path if path.exists() else path.parent, assignment.project, assignment.job)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        main(msgspec.json.decode(sys.argv[1], type=Assignment))
    except Unavailable as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(STORE_IS_DOWN)
    os._exit(0)  # a target's own thread may be stuck
