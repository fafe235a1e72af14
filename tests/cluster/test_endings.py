"""What was told to stop stops, and leaves no process behind."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from rig import until
from support import numbered

import evalgate
from evalgate.cluster import submit
from evalgate.core.errors import EvalGateError
from evalgate.engine.opening import open_store
from evalgate.engine.verify import verify
from evalgate.watch.errands import KIND, Errand

ENDLESS_CHECK = """
    import os, pathlib, time
    def check(output):
        pathlib.Path('pid').write_text(str(os.getpid()))
        time.sleep(100)
    """
POOLED = """
    import concurrent.futures, os, pathlib
    pool = concurrent.futures.ProcessPoolExecutor(1)
    def answer(request):
        pathlib.Path('pid').write_text(str(pool.submit(os.getpid).result()))
        print('noise')
        return os._exit(9) if request.input == 'crash' else 'ok'
    """


def noted_pid(project):
    path = project.folder / "pid"
    return int(until(lambda: path.exists() and path.read_text(), 30))


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.fixture
def scanning(cluster, project):
    """A worker whose scans never end."""
    project.write("checks.py", ENDLESS_CHECK)
    project.write("logs.jsonl", [{"id": "1", "input": "Hi", "output": "Hello"}])
    settings = {"checks": [{"python": "checks.py:check"}], "production": {"logs": "logs.jsonl"}}
    project.suite({"simulator": {}}, numbered(1), **settings)
    return cluster.workers(1)[0]


def test_a_cancelled_errand_stops_on_its_worker(scanning, cluster, project):
    async def cancel(suite, project_id):
        await submit.cancel_errand_on(cluster.address, os.environ, project_id, "never started")
        waiting = asyncio.create_task(submit.carry_out_on(cluster.address, os.environ, suite, project_id, "e2"))
        pid = await asyncio.to_thread(noted_pid, project)
        for _ in range(2):
            await submit.cancel_errand_on(cluster.address, os.environ, project_id, "e2")
        with pytest.raises(EvalGateError, match="cancelled"):
            await waiting
        return pid

    with open_store(project.folder) as (store, suite):
        store.put_records([(KIND, "e2", Errand("scan", "scan"))])
        pid = asyncio.run(cancel(suite, store.project))
    until(lambda: not is_alive(pid), 20)
    assert until(lambda: scanning.events("chore stopped"))[0]["chore"] == "e2"


@pytest.mark.parametrize("ending", ["Ctrl-C", "a killed worker"])
def test_a_round_of_watch_ends_with(ending, scanning, cluster, project):
    command, pid = cluster.start("watch", "--once"), noted_pid(project)
    command.signal(signal.SIGINT) if ending == "Ctrl-C" else scanning.signal(signal.SIGKILL)
    until(lambda: not is_alive(pid), 20)


def test_a_targets_own_processes_end_with_the_run_and_what_it_prints_is_kept(cluster, project):
    project.app(POOLED, numbered(1))
    [worker] = cluster.workers(1, PYTHONUNBUFFERED="")
    assert cluster.run()
    until(lambda: worker.events("run closed") and not is_alive(noted_pid(project)), 20)
    assert "noise" in worker.errors


def test_a_target_that_crashes_beside_its_own_processes_does_not_hang_the_run(cluster, project):
    project.app(POOLED, numbered(1, input="crash"))
    cluster.workers(1)
    command = cluster.start("run")
    assert (command.wait(30), "keeps ending" in command.errors) == (2, True)


def test_resuming_in_one_process_takes_the_run_from_the_workers(cluster, project):
    source = """
        import asyncio, os, pathlib
        async def answer(request):
            if 'ON_WORKER' in os.environ:
                pathlib.Path('pid').write_text(str(os.getpid()))
                await asyncio.sleep(100)
            return 'ok'
        """
    project.app(source, numbered(40))
    cluster.workers(1, ON_WORKER="1")
    command, pid = cluster.start("run"), noted_pid(project)
    command.signal(signal.SIGKILL)
    report = project.run(resume=True)
    until(lambda: not is_alive(pid), 20)
    with open_store(project.folder) as (store, _):
        assert (report.verdict, verify(store, report.run.id).problems) == ("ship", [])
    assert evalgate.load_report(path=project.folder).summary.calls.target == 40
