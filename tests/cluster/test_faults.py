"""Each fault strikes in the middle of a run, which must then end as it does in one process."""

import json
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest
from rig import COMMAND, Started, until
from support import Project, numbered

import evalgate
from evalgate.engine.opening import open_store
from evalgate.engine.verify import verify

CASES = 1000
APP = """
    import asyncio, os, pathlib
    async def answer(request):
        with open('calls', 'a') as calls:
            calls.write(f'{request.id} {os.getpgrp()}\\n')
        number = int(request.id[1:])
        await asyncio.sleep(0.02)
        while number > 400 and pathlib.Path('hold').exists():
            await asyncio.sleep(0.02)
        return 'no' if number % 10 == 3 else f'ok {number}'
    """


def calls(project):
    path = project.folder / "calls"
    return [line.split() for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def evidence(report):
    results = [(r.id, r.sample, r.status, r.score, r.response.output) for c in report.cases() for r in c.results]
    return report.verdict, report.reasons, report.summary.score, results


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("alone")).app(APP, numbered(CASES), concurrency=200)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        patch.delenv("EVALGATE_DATABASE_URL", raising=False)
        return evidence(project.run())


class Midway:
    """A run on two workers, which cannot end until it is let go."""

    def __init__(self, cluster, alone):
        self._project, self._alone = cluster.project.app(APP, numbered(CASES), concurrency=16), alone
        self._hold = self._project.write("hold", "")
        self.workers = cluster.workers(2)
        self.command = cluster.start("run", "--json")
        until(lambda: len({group for case, group in calls(self._project) if int(case[1:]) > 400}) == 2)

    def let_go(self):
        self._hold.unlink()

    def repeats_at_the_end(self):
        assert self.command.wait() == 3, self.command.errors
        run_id = json.loads(self.command.output)["run_id"]
        assert evidence(evalgate.load_report(run_id, self._project.folder)) == self._alone
        with open_store(self._project.folder) as (store, _):
            assert (store.count_results(run_id), verify(store, run_id).problems) == (CASES, [])
        return len(calls(self._project)) - CASES


@pytest.fixture
def midway(alone, postgres, cluster):
    return Midway(cluster, alone)


def test_a_killed_worker_costs_only_its_open_calls(midway):
    midway.workers[0].signal(signal.SIGKILL)
    midway.let_go()
    assert 0 < midway.repeats_at_the_end() <= 0.05 * CASES


def test_a_frozen_worker_that_wakes_doubles_no_result(midway, project):
    midway.workers[0].signal(signal.SIGSTOP)
    midway.let_go()
    until(lambda: max(Counter(case for case, _ in calls(project)).values()) > 1)  # its piece has gone to the other
    midway.workers[0].signal(signal.SIGCONT)
    assert midway.repeats_at_the_end() > 0


def test_calls_that_timed_out_in_a_frozen_worker_do_not_stop_the_run(alone, cluster, project):
    project.write("app.py", APP)
    project.suite({"python": "app.py:answer", "timeout": 3}, numbered(CASES))
    [worker], command = cluster.workers(1), cluster.start("run")
    until(lambda: len(calls(project)) > 100)
    worker.signal(signal.SIGSTOP)
    time.sleep(4)
    worker.signal(signal.SIGCONT)
    assert command.wait() == 3, command.errors
    assert evidence(evalgate.load_report(path=project.folder)) == alone


def test_a_run_outlives_a_restart_of_temporal(midway, temporal):
    temporal.stop()
    midway.let_go()
    temporal.start()
    assert midway.repeats_at_the_end() < CASES / 4


def test_a_run_outlives_a_crash_of_postgres(midway, postgres):
    postgres.stop()
    try:
        midway.let_go()
        until(lambda: all(worker.events("piece handed back") for worker in midway.workers))
    finally:
        postgres.start()
    assert midway.repeats_at_the_end() < CASES / 4


def test_a_killed_command_is_resumed_with_no_call_repeated(midway, cluster, project):
    midway.command.signal(signal.SIGKILL)
    midway.command = cluster.start("run", "--json", "--resume")
    with open_store(project.folder) as (store, _):
        kind = f"lease of {store.run('latest').run.id}"
        until(lambda: b'"drain"' in store.record(kind, "ledger"))
    midway.let_go()
    assert midway.repeats_at_the_end() == 0


def test_on_sigterm_a_worker_finishes_its_calls_and_hands_back_the_rest(midway):
    leaving = midway.workers[0]
    leaving.signal(signal.SIGTERM)
    until(lambda: leaving.events("worker stopping"))
    midway.let_go()
    assert (leaving.wait(), midway.repeats_at_the_end()) == (0, 0)
    assert leaving.events("worker stopped")


def test_ctrl_c_stops_every_worker_and_the_run_resumes(midway, cluster, project):
    midway.command.process.send_signal(signal.SIGINT)
    assert midway.command.wait() == 2
    assert f"--cluster {cluster.address}" in midway.command.errors
    until(lambda: all(worker.events("run closed") for worker in midway.workers))
    with open_store(project.folder) as (store, _):
        stored = store.run("latest")
        assert store.count_results(stored.run.id) == stored.summary.passed + stored.summary.failed < CASES
    midway.let_go()
    midway.command = cluster.start("run", "--json", "--resume")
    assert midway.repeats_at_the_end() <= 2 * 16


def test_in_one_process_a_lost_database_is_explained_and_the_run_resumes(alone, postgres, project):
    project.app(APP, numbered(CASES), concurrency=100)
    hold = project.write("hold", "")
    with Started(project.folder, "run", "--out", "out") as command:
        until(lambda: len(calls(project)) > 450)
        postgres.stop()
        try:
            hold.unlink()
            assert command.wait() == 2
        finally:
            postgres.start()
        assert "cannot be used" in command.errors and "evalgate run --resume 2" in command.errors
        assert "Traceback" not in command.errors and not (project.folder / "out" / "summary.json").exists()
    assert project.cli("run", "--resume").returncode == 3
    assert evidence(evalgate.load_report(path=project.folder)) == alone


def test_in_one_process_a_disk_that_takes_no_more_is_explained_and_the_run_resumes(project):
    # The pause keeps each write small, so that some results are stored before one does not fit.
    project.app("import time\nasync def answer(request): return time.sleep(0.001) or 'ok ' * 3000", numbered(CASES))
    full = subprocess.run(
        [*COMMAND, "run", "--json"],
        cwd=project.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4 * 2**20,) * 2),
    )
    assert (full.returncode, json.loads(full.stdout)["verdict"]) == (2, "needs_review")
    assert "store.db cannot be used: disk I/O error" in full.stderr and "--resume" in full.stderr
    assert project.run(resume=True).summary.passed == CASES
