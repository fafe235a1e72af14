"""Workers on real Temporal and PostgreSQL: their speed-up, a million cases, and what each fault costs.

python benchmarks/cluster.py [slow] [cpu] [faults] [million]

It needs `temporal` on the PATH, PostgreSQL under /usr/lib/postgresql, and Linux.
"""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import HERE, case, compile_evalgate, write_jsonl

sys.path.append(str(HERE.parent / "tests" / "cluster"))

from rig import Postgres, Started, Temporal, until

import evalgate
from evalgate.engine.opening import open_store

APP = """
import asyncio, os, time

def reply(request):
    return "No." if request.id.endswith("7") else request.input + " You have 30 days."

async def instant(request):
    return reply(request)

async def slow(request):
    await asyncio.sleep(0.5)
    return reply(request)

def cpu(request):
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        sum(range(2000))
    return reply(request)

async def counted(request):
    with open("calls", "a") as calls:
        calls.write("x")
    await asyncio.sleep(0.05)
    return reply(request)
"""


class Bench(ExitStack):
    def __init__(self, temporal: Temporal, target: str, cases: int) -> None:
        super().__init__()
        self.temporal, self.folder = temporal, Path(self.enter_context(TemporaryDirectory()))
        (self.folder / "app.py").write_text(APP)
        write_jsonl(self.folder / "cases.jsonl", map(case, range(cases)))
        suite = {"targets": {"it": {"python": f"app.py:{target}"}}, "cases": "cases.jsonl"}
        (self.folder / "evalgate.yaml").write_text(json.dumps(suite))

    def start(self, *words: str) -> Started:
        return self.enter_context(Started(self.folder, *words, "--cluster", self.temporal.address))

    def workers(self, count: int) -> list[Started]:
        return [worker.ready() for worker in [self.start("worker") for _ in range(count)]]


def summary_of(command: Started) -> dict:
    assert command.wait(3600) in (0, 1, 3), command.errors
    summary = json.loads(command.output)
    assert summary["errored"] == 0
    return summary


def speed_up(temporal: Temporal, target: str, cases: int, many: int, repeats: int) -> None:
    """Of the whole command, from its start to its verdict."""
    seconds: dict[int, list[float]] = {1: [], many: []}
    for count in [1, many] * repeats:
        with Bench(temporal, target, cases) as bench:
            bench.workers(count)
            started = time.perf_counter()
            summary_of(bench.start("run", "--json"))
            seconds[count].append(round(time.perf_counter() - started, 1))
    ratio = median(seconds[1]) / median(seconds[many])
    print(f"{target}, {cases:,} cases: seconds by workers {seconds}; {ratio:.2f}x; load {os.getloadavg()[0]:.1f}")


def megabytes(pid: int) -> float:
    """Its peak so far."""
    with suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
    return 0


def size(temporal: Temporal, cases: int) -> None:
    with Bench(temporal, "instant", cases) as bench:
        workers, started = bench.workers(2), time.perf_counter()
        command, peaks = bench.start("run", "--json"), {"command": 0.0, "worker": 0.0, "its run's process": 0.0}
        while command.process.poll() is None:
            runners = [event["pid"] for worker in workers for event in worker.events("run opened")]
            for name, pids in zip(
                peaks, ([command.process.pid], [w.process.pid for w in workers], runners), strict=True
            ):
                peaks[name] = round(max([peaks[name], *map(megabytes, pids)]))
            time.sleep(0.2)
        seconds, summary = time.perf_counter() - started, summary_of(command)
    listed = json.loads(temporal.cli("workflow", "list", "--output", "json").stdout)
    events = [
        int(w.get("historyLength", 0)) for w in listed if w["execution"]["workflowId"].endswith(summary["run_id"])
    ]
    print(f"{summary['total']:,} cases: {seconds:.0f} s; peak MB {peaks}; events in each history {events}")


def evidence(folder: Path, run_id: str) -> tuple:
    report = evalgate.load_report(run_id, folder)
    with open_store(folder) as (store, _):
        rows = store.count_results(run_id)
    return (
        report.verdict,
        rows,
        [(r.id, r.status, r.score, r.response.output) for c in report.cases() for r in c.results],
    )


def faults(temporal: Temporal, postgres: Postgres, cases: int = 5000) -> None:
    """Each strikes two workers, with the usual heartbeat, when 40% of the calls are made."""
    with Bench(temporal, "counted", cases) as bench:
        alone = bench.enter_context(Started(bench.folder, "run", "--json", "--concurrency", "200"))
        expected = evidence(bench.folder, summary_of(alone)["run_id"])
    for fault in ("none", "worker killed", "worker frozen", "Temporal killed", "PostgreSQL crashed", "command killed"):
        with Bench(temporal, "counted", cases) as bench:
            workers, calls, started = bench.workers(2), bench.folder / "calls", time.perf_counter()
            calls.touch()
            command = bench.start("run", "--json")
            until(lambda: calls.stat().st_size > 0.4 * cases)  # noqa: B023
            if fault == "worker killed":
                workers[0].signal(signal.SIGKILL)
            elif fault == "worker frozen":
                workers[0].signal(signal.SIGSTOP)
                until(lambda: calls.stat().st_size > 0.5 * cases)  # noqa: B023
                time.sleep(9.5)  # until just after its pieces have gone to the other
                workers[0].signal(signal.SIGCONT)
            elif fault == "command killed":
                command.signal(signal.SIGKILL)
                command = bench.start("run", "--json", "--resume")
            elif fault != "none":
                server = temporal if fault == "Temporal killed" else postgres
                server.stop()
                time.sleep(5)
                server.start()
            run_id, seconds = summary_of(command)["run_id"], time.perf_counter() - started
            same, repeated = evidence(bench.folder, run_id) == expected, calls.stat().st_size - cases
            print(f"{fault}: same as in one process: {same}; {repeated} of {cases:,} calls repeated; {seconds:.0f} s")


@contextmanager
def services() -> Iterator[tuple[Temporal, Postgres]]:
    with TemporaryDirectory() as folder, Temporal(folder) as temporal, Postgres() as postgres:
        os.environ["EVALGATE_DATABASE_URL"] = postgres.url
        yield temporal, postgres


def main() -> None:
    compile_evalgate()
    sys.stdout.reconfigure(line_buffering=True)
    with services() as (temporal, postgres):
        parts = {
            "slow": lambda: speed_up(temporal, "slow", 5000, many=4, repeats=1),
            "cpu": lambda: speed_up(temporal, "cpu", 1200, many=2, repeats=1),
            "faults": lambda: faults(temporal, postgres),
            "million": lambda: [size(temporal, cases) for cases in (100_000, 1_000_000)],
        }
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
