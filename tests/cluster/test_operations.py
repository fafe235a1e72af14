import asyncio
import json
import os
import shlex
import shutil
import subprocess
from datetime import timedelta
from urllib.error import HTTPError
from urllib.request import urlopen

import msgspec
import pytest
import yaml
from rig import free_port, until
from sqlalchemy import create_engine, make_url, text
from support import ROOT, numbered, service

from evalgate import EvalGateError
from evalgate.cli.arguments import build_parser
from evalgate.cluster.chores import LAST_ROUND, do_chore
from evalgate.cluster.messages import Chore
from evalgate.cluster.schedule import Watch
from evalgate.cluster.submit import carry_out_on
from evalgate.engine.opening import open_store
from evalgate.watch.errands import KIND, Errand


def get(port, path):
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}") as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def test_a_worker_serves_its_health_and_metrics(postgres, cluster, project):
    project.app("def answer(request): print('noise'); return 'ok'", numbered(2))
    health, metrics = free_port(), free_port()
    [worker] = cluster.workers(1, "--health", health, "--metrics", f"127.0.0.1:{metrics}")
    assert cluster.run()
    assert get(health, "/healthz")[0] == 200
    assert 'temporal_activity_execution_latency_count{activity_type="run_piece"' in get(metrics, "/metrics")[1]
    assert worker.events("run opened")[0].keys() >= {"time", "level", "run", "project"}  # so every line is JSON
    postgres.stop()
    try:
        status, body = get(health, "/healthz")
    finally:
        postgres.start()
    assert (status, json.loads(body)) == (503, {"temporal": True, "store": False, "working": True})


def test_watch_is_a_schedule_and_an_errand_is_carried_out_once(cluster, temporal, project):
    def watch(*words):
        return project.cli("watch", "--cluster", cluster.address, *words)

    def log(rows):
        project.write("logs.jsonl", [{"id": f"r{n}", "input": "Hi", "output": "Hello"} for n in range(rows)])

    log(2)
    project.suite({"simulator": {}}, numbered(1), checks=[{"not_contains": "oops"}], production={"logs": "logs.jsonl"})
    assert "It has no worker yet" in watch().stdout
    [worker] = cluster.workers(1)
    assert until(lambda: worker.events("chore ended"))[0]["code"] == 0
    name = json.loads(watch("--every", "600", "--json").stdout)["schedule"]
    assert '"interval": "36000s"' in temporal.cli("schedule", "describe", "--schedule-id", name, "-o", "json").stdout
    assert (watch("--stop").returncode, "is not watched" in watch("--stop").stderr) == (0, True)

    log(5)
    once = watch("--once")
    assert (once.returncode, "3 rows checked" in once.stdout) == (0, True)

    log(6)
    with open_store(project.folder) as (store, suite):
        store.put_records([(KIND, "e1", Errand("scan", "scan"))])
        for _ in range(2):
            asyncio.run(carry_out_on(cluster.address, os.environ, suite, store.project, "e1"))
        assert "1 row checked" in msgspec.json.decode(store.record(KIND, "e1"), type=Errand).outcome
    assert [event["chore"] for event in worker.events("chore started")].count("e1") == 1


def test_a_worker_with_another_version_refuses_a_round_and_an_errand(cluster, project, monkeypatch):
    project.write("logs.jsonl", [{"id": "r", "input": "Hi", "output": "Hello"}])
    project.suite({"simulator": {}}, numbered(1), checks=[{"not_contains": "oops"}], production={"logs": "logs.jsonl"})
    [worker] = cluster.workers(1)
    for module in ("schedule", "submit"):
        monkeypatch.setattr(f"evalgate.cluster.{module}.VERSION", "0.0.1")
    watch = Watch(cluster.address, project.folder)
    asyncio.run(watch.schedule(timedelta(hours=9)))
    assert "0.0.1" in until(lambda: worker.events("chore failed") or worker.events("chore ended"))[0]["why"]
    asyncio.run(watch.unschedule())
    code, printed = asyncio.run(watch.once())
    assert (code, printed.output, "0.0.1" in printed.errors) == (2, "", True)
    with open_store(project.folder) as (store, suite):
        store.put_records([(KIND, "refused", Errand("scan", "scan"))])
        with pytest.raises(EvalGateError, match="the worker's log"):
            asyncio.run(carry_out_on(cluster.address, os.environ, suite, store.project, "refused"))
    assert "1 row checked" in project.cli("scan").stdout


def test_a_round_with_no_version_is_done_and_its_json_is_kept_whole(project, monkeypatch):
    project.write("logs.jsonl", [{"id": "r", "input": "Hi", "output": "Hello"}])
    project.suite({"simulator": {}}, numbered(1), checks=[{"not_contains": "oops"}], production={"logs": "logs.jsonl"})
    monkeypatch.setattr("evalgate.cluster.chores.KEPT", 10)
    assert asyncio.run(do_chore(project.folder / "evalgate.yaml", Chore("default", 3, json=True))) == 0
    with open_store(project.folder) as (store, suite):
        printed = json.loads(store.record(LAST_ROUND, suite))
    assert json.loads(printed["output"])["scan"]["checked"] == 1


@pytest.fixture(scope="module")
def compose():
    program = service(shutil.which("docker-compose"), "put docker-compose on the PATH; see CONTRIBUTING.md")
    env = os.environ | {"DATABASE_PASSWORD": "one", "POSTGRES_PASSWORD": "two"}
    return yaml.safe_load(subprocess.check_output([program, "--file", ROOT / "compose.yaml", "config"], env=env))


def test_the_compose_file_is_valid_and_its_commands_are_ours(compose):
    services = compose["services"]
    assert services.keys() == {"server", "worker", "postgres", "temporal"}
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", ())] == ["127.0.0.1"]
    for name in ("worker", "server"):
        assert build_parser().parse_args(services[name]["command"]).cluster == "temporal:7233"


def test_the_role_that_compose_makes_is_no_superuser_and_can_hold_the_store(compose, postgres, project, monkeypatch):
    command = [postgres.programs() / "psql", postgres.url, "--set", "ON_ERROR_STOP=1"]
    script = compose["configs"]["role"]["content"].encode()
    subprocess.run(command, input=script, env=os.environ | {"DATABASE_PASSWORD": "it's"}, check=True)
    url = make_url(postgres.url).set(username="evalgate", database="evalgate")
    monkeypatch.setenv("EVALGATE_DATABASE_URL", str(url))
    assert project.app("def answer(request): return 'ok'", numbered(1)).run()
    with create_engine(url.set(drivername="postgresql+psycopg")).connect() as connection:
        powers = connection.execute(text("SELECT rolsuper, rolcreaterole FROM pg_roles WHERE rolname = user")).one()
    assert powers == (False, True)


def test_the_dockerfile_copies_only_what_is_there_and_is_sent_to_the_builder():
    lines = [shlex.split(line) for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("COPY")]
    sources = {name for words in lines if not words[1].startswith("--from") for name in words[1:-1]}
    assert sources == {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")}
    assert all((ROOT / name).exists() for name in sources)
