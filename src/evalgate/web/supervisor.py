"""Each job gets a process of its own, so that no target's code can slow or end the server."""

import logging
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf
from threading import Thread
from time import monotonic
from typing import Any, Self

from sqlalchemy import select

from evalgate.accounts.links import new_id
from evalgate.core.codec import encode
from evalgate.core.errors import EvalGateError
from evalgate.projects import jobs
from evalgate.store.database import PROJECT_VARIABLE, ROLE_VARIABLE, URL_VARIABLE, StoreError
from evalgate.store.team_tables import jobs as table
from evalgate.web.job import CANCEL, STORE_IS_DOWN, Assignment
from evalgate.web.site import Site

TICK = 1  # second
GRACE = 10  # seconds that a process has to stop by itself
MAX_STARTS = 3  # that end in a crash

log = logging.getLogger("evalgate")

Key = tuple[str, str]  # a project and a job


@dataclass
class _Child:
    process: subprocess.Popen[bytes]
    holder: str
    kill_at: float = inf

    def tell(self, words: bytes) -> None:
        """It hears one message, which may be empty, and then has GRACE to stop."""
        self.kill_at = min(self.kill_at, monotonic() + GRACE)
        if (pipe := self.process.stdin) and not pipe.closed:
            with suppress(OSError), pipe:
                pipe.write(words)


class Supervisor:
    """Claims the jobs that no server has. Leaving it stops their processes, and leaves the jobs to be resumed."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._children: dict[Key, _Child] = {}
        self._is_leaving = False
        self._thread = Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_leaving = True
        self._site.new_work.set()
        self._thread.join()
        for child in self._children.values():
            child.tell(b"")
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(GRACE)
            child.process.kill()

    def _watch(self) -> None:
        while not self._is_leaving:
            self._site.new_work.clear()
            try:
                for key, child in list(self._children.items()):
                    self._tend(key, child)
                self._claim()
            except StoreError as error:
                log.error("%s", error)
            self._site.new_work.wait(TICK)

    def _update(self, key: Key, *conditions: Any, **values: Any) -> Any:
        return jobs.update(self._site.accounts.of(key[0]), key[1], table.c.state == "open", *conditions, **values)

    def _tend(self, key: Key, child: _Child) -> None:
        is_ours, exit_code = table.c.holder == child.holder, child.process.poll()
        if exit_code == STORE_IS_DOWN:  # which is no fault of the job's. It is taken up again once it is stale
            self._update(key, is_ours, starts=table.c.starts - 1, notice="the database could not be used.")
        elif exit_code is not None:  # if its job is still open, it crashed
            self._update(key, is_ours, seen_at=None)
        elif monotonic() > child.kill_at:
            child.process.kill()
        elif not (job := self._update(key, is_ours, seen_at=datetime.now(UTC))) or job.cancelled_by:
            child.tell(CANCEL if job else b"")
        if exit_code is not None:
            self._children.pop(key).tell(b"")  # which closes its pipe

    def _claim(self) -> None:
        if len(self._children) >= self._site.settings.jobs:
            return
        with self._site.accounts.reading() as connection:
            query = select(table.c.project_id, table.c.id).where(jobs.is_unclaimed()).order_by(table.c.created_at)
            waiting = [(project, name) for project, name in connection.execute(query)]
        while waiting and len(self._children) < self._site.settings.jobs:
            going = Counter(project for project, _ in self._children)
            waiting.remove(key := min(waiting, key=lambda key: going[key[0]]))  # so that no project starves another
            claim = {"seen_at": datetime.now(UTC), "starts": table.c.starts + 1, "holder": new_id()}
            if key not in self._children and (job := self._update(key, jobs.is_unclaimed(), **claim)):
                self._start(key, job)

    def _start(self, key: Key, job: Any) -> None:
        try:
            if job.starts > MAX_STARTS:
                raise EvalGateError(f"Its process died {MAX_STARTS} times. The server's log may say why.")
            self._children[key] = _Child(self._launch(self._assignment(job)), job.holder)
        except (EvalGateError, OSError) as error:
            self._update(key, state="ended", error=str(error))

    def _assignment(self, job: Any) -> Assignment:
        """What the project may use is decided now, since the operator may have changed it."""
        offers, target = self._site.offers, ""
        if job.kind == "run":
            choice = offers.target(job.project_id, jobs.order_of(job).request.target)
            suite, target = choice.suite, choice.name
        else:
            suite = offers.logs(job.project_id, jobs.suite_name_of(job))
        path, name, max_cost = (str(suite.path), suite.file.name, suite.grant.max_cost) if suite else (None, "", None)
        return Assignment(job.project_id, job.id, job.holder, path, name, target, max_cost, self._site.settings.cluster)

    def _launch(self, assignment: Assignment) -> subprocess.Popen[bytes]:
        store = {URL_VARIABLE: self._site.accounts.url.render_as_string(hide_password=False)}
        store |= {PROJECT_VARIABLE: assignment.project, ROLE_VARIABLE: self._site.role or ""}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "evalgate.web.job", encode(assignment).decode()],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=os.environ | store,
            cwd=self._site.settings.folder,
            start_new_session=True,  # a Ctrl-C at the server must not read as a cancel
        )
