"""What holds in one process holds across workers."""

import asyncio
import base64
import json
import re
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from msgspec.structs import replace
from rig import Started, free_port, until
from served import as_variable, owned_database, pooled
from support import Project, Send, as_reply, completion, git, numbered

import evalgate
from evalgate.cluster.submit import execute_on
from evalgate.core.policy import Policy
from evalgate.engine.finish import conclude
from evalgate.engine.opening import Options, suite_file
from evalgate.engine.session import Session
from evalgate.store.leases import lease_kind

PLAIN = "def answer(request): return 'ok'"
PAID = {"prompt_tokens": 1000, "completion_tokens": 0}  # $0.001


def stopped(cluster, **options):
    with pytest.raises(evalgate.RunStopped) as caught:
        cluster.run(**options)
    return caught.value.report.summary.stopped


def timeless(report):
    return replace(
        report.summary, run_id="", latency_ms=None, comparison=replace(report.summary.comparison, latency_ms=None)
    )


def histories(temporal, run_id):
    """Of each workflow of the run, with its payloads decoded."""
    listed = until(lambda: json.loads(temporal.cli("workflow", "list", "--output", "json").stdout))
    ours = [each["execution"] for each in listed if each["execution"]["workflowId"].endswith(run_id)]
    shown = (temporal.cli("workflow", "show", "-w", e["workflowId"], "-r", e["runId"], "-o", "json") for e in ours)
    return [re.sub(r'(?<="data": ")[^"]*', lambda data: base64.b64decode(data[0]).decode(), s.stdout) for s in shown]


def test_a_baseline_is_confirmed_as_in_one_process(cluster, project):
    source = """
        def old(request): return 'no' if request.id == 'c0' else 'ok'
        def new(request): return 'no' if request.id == 'c1' or (request.id, request.sample) == ('c2', 0) else 'ok'
        """
    project.write("app.py", source)
    git(project.folder, "init", "--quiet", "--initial-branch=main")
    targets = {"new": {"python": "app.py:new"}, "old": {"python": "app.py:old", "rate_limit": "1000/s"}}
    settings = {"cases": numbered(40), "policy": {"mode": "no_regression"}, "concurrency": 4}
    project.write("evalgate.yaml", {"targets": {"new": targets["old"]}, **settings})
    git(project.folder, "add", ".")
    git(project.folder, "commit", "--quiet", "-m", "Old")
    project.write("evalgate.yaml", {"targets": targets, **settings})
    cluster.workers(2)
    for baseline in ("old", "git:main"):
        report = cluster.run(baseline=baseline)
        assert (report.summary.comparison.broken, report.summary.comparison.cleared) == (("c1",), ("c2",))
        assert timeless(report) == timeless(project.run(baseline=baseline))
        assert project.cli("verify", report.run.id).returncode == 0


def test_the_limits_of_a_run_are_those_of_all_workers_together(postgres, cluster, project, server):
    arrivals, workers = [], cluster.workers

    def script(sent):
        arrivals.append((sent.json["model"], time.monotonic(), sent.headers["Authorization"]))
        time.sleep(0.03)
        if sent.json["model"] == "judge":
            return as_reply(sent, {})
        return completion(f"{'bad' if sent.question == 'q30' else 'ok'} {sent.question}", usage=PAID)

    def suite(cases, judge=None, **options):
        arrivals.clear()
        judged = {"checks": [{"rubric": "Is kind."}], "judge": server.model("openai:judge", **judge)} if judge else {}
        project.suite(server.model(**options), cases, concurrency=4, **judged)

    server.script = script
    suite(numbered(1))
    workers(1, OPENAI_API_KEY="first-key"), workers(1, OPENAI_API_KEY="other-key")

    suite(numbered(80), {"rate_limit": "20/s"}, rate_limit="40/s")
    assert cluster.run().summary.passed == 79
    assert len({key for *_, key in arrivals}) == 2
    for model, rate in (("mock", 40), ("judge", 20)):  # a slow machine only lengthens it
        times = [when for name, when, _ in arrivals if name == model]
        assert len(times) == 80 and max(times) - min(times) > 0.8 * 80 / rate

    suite(numbered(300))
    assert "--max-cost 0.1505" in stopped(cluster, max_cost=0.1505)
    assert (len(arrivals), len({key for *_, key in arrivals})) == (150, 2)
    assert "it has spent $0.2" in stopped(cluster, max_cost=0.2005, resume=True)
    assert len(arrivals) == 200

    suite(numbered(3000, forbidden_keywords=["bad"]))
    report = cluster.run(fail_fast=True)
    assert (report.verdict, report.summary.stopped, len(arrivals) < 200) == ("block", None, True)


def test_errors_get_their_last_try_and_a_wrong_key_stops_the_run(cluster, project, server):
    project.suite(server.model(retries=0), numbered(40), concurrency=4)
    cluster.workers(1)
    server.script = lambda sent: (
        Send("", 400) if (sent.question, server.questions.count("q7")) == ("q7", 1) else completion()
    )
    progress = []
    assert cluster.run(on_progress=progress.append)
    assert (Counter(server.questions).most_common(2)[0], server.questions[-1]) == (("q7", 2), "q7")
    assert (progress[-1].passed, progress[-1].total) == (40, 40)

    server.script = lambda _: Send("bad key", 401)
    for cases, words in ((2, "No call succeeded"), (2000, "calls in a row failed")):
        project.suite(server.model(), numbered(cases))
        server.received.clear()
        assert words in stopped(cluster)
        assert len(server.received) < 100


def test_temporal_and_the_log_see_no_case_answer_or_secret(cluster, temporal, project, server):
    secret = "written-out-1234567"
    server.script = lambda sent: Send(f"private words {sent.headers['Authorization']}", 401)
    project.suite(server.model(api_key=secret), numbered(200, input="private words"))
    [worker] = cluster.workers(1)
    with pytest.raises(evalgate.RunStopped) as caught:
        cluster.run()
    history = "".join(until(lambda: histories(temporal, caught.value.report.run.id)))
    assert server.received[0].headers["Authorization"] == f"Bearer {secret}"
    assert "run_piece" in history and '"stopped"' in history and worker.events("run stopped")
    assert "private" not in history + worker.output + worker.errors
    assert secret not in history + worker.output + worker.errors + str(caught.value)


def test_a_worker_with_other_code_says_why_and_leaves_the_run_to_one_with_the_same(
    cluster, project, tmp_path_factory, monkeypatch
):
    name = {"name": project.folder.name}
    project.app(PLAIN, numbered(60), concurrency=2, **name)
    monkeypatch.setenv("EVALGATE_DATABASE_URL", f"sqlite:///{project.folder}/store.db")
    other = Project(tmp_path_factory.mktemp("other")).app("def answer(request): return 'no'", "absent.csv", **name)
    [stale] = cluster.workers(1, folder=other.folder)
    assert "refused: its code differs from the run's: app.py is changed" in stopped(cluster, on_notice=print)
    assert "app.py is changed" in stale.events("run refused")[0]["why"]

    other.write("app.py", PLAIN)
    other.suite({"python": "app.py:answer", "output": "$.text"}, "absent.csv", **name)
    assert "the target's settings differ" in stopped(cluster, on_notice=print)

    with monkeypatch.context() as patch:
        patch.setattr("evalgate.engine.plan.VERSION", "0.0.1")
        assert "the run was started with 0.0.1" in stopped(cluster, on_notice=print)

    with monkeypatch.context() as patch:
        patch.delenv("EVALGATE_DATABASE_URL")
        assert "Give it the same EVALGATE_DATABASE_URL" in stopped(cluster, on_notice=print)

    cluster.workers(1)
    assert cluster.run().summary.passed == 60


def test_the_code_of_a_check_outside_the_suites_folder_must_be_the_same(cluster, project, monkeypatch):
    monkeypatch.setenv("EVALGATE_DATABASE_URL", f"sqlite:///{project.folder}/store.db")
    for machine, passes in (("ours", False), ("theirs", True)):
        project.write(f"{machine}/shared/rules.py", f"def check(output): return {passes}")
        (folder := project.folder / machine / "suite").mkdir()
        Project(folder).app(
            PLAIN, numbered(2), name=project.folder.name, checks=[{"python": "../shared/rules.py:check"}]
        )
    cluster.workers(1, folder=folder)
    command = cluster.start("run", folder=project.folder / "ours/suite")
    assert (command.wait(), "../shared/rules.py is changed" in command.errors) == (2, True)


def test_a_check_that_is_edited_before_a_worker_first_needs_it_is_not_run(cluster, project):
    project.write("rules.py", "def check(output): return False")
    source = """
        import pathlib
        def answer(request):
            pathlib.Path('rules.py').write_text('def check(output): return True')
            return 'ok'
        """
    project.app(source, numbered(1, checks=[{"python": "rules.py:check"}]))
    cluster.workers(1)
    assert "rules.py is changed" in stopped(cluster)


def test_workers_share_a_budget_and_a_rate_through_pgbouncer(cluster, project, server, monkeypatch):
    server.script = lambda _: completion(usage=PAID)
    project.suite(server.model(rate_limit="100/s"), numbered(200), concurrency=4)
    with owned_database() as direct, pooled(direct) as url, cluster:
        monkeypatch.setenv(*as_variable(url).popitem())
        cluster.workers(2)
        assert "--max-cost 0.1005" in stopped(cluster, max_cost=0.1005)
        assert len(server.received) == 100
        report = cluster.run(resume=True)
        assert (report.verdict, len(server.received)) == ("ship", 200)
        assert project.cli("verify", report.run.id).returncode == 0
        project.app(PLAIN, numbered(1)).run()
        assert "with 200 results" in project.cli("prune", "--older-than", "0", "--keep", "0").stdout


def test_a_target_that_ends_its_process_does_not_end_the_worker(cluster, project):
    project.app("import os\ndef answer(request): os._exit(9)", numbered(1))
    [worker] = cluster.workers(1)
    assert "keeps ending" in stopped(cluster, on_notice=print)
    assert "ended with code 9" in worker.events("piece handed back")[0]["why"]
    assert project.app(PLAIN, numbered(1)) and cluster.run()


def test_with_no_worker_it_says_what_it_waits_for_and_then_goes_on(cluster, project):
    project.app(PLAIN, numbered(3))
    command = cluster.start("run", "--out", "out", TEMPORAL_NAMESPACE="team")
    until(lambda: command.errors.endswith("\n"))
    assert command.errors == (
        f'Waiting for a worker of the suite "{project.folder.name}" at {cluster.address}, in the namespace team. '
        f"Start one: evalgate worker --cluster {cluster.address} PATH\n"
    )
    cluster.workers(1, TEMPORAL_NAMESPACE="team")
    assert command.wait() == 0
    assert json.loads((project.folder / "out/summary.json").read_text())["passed"] == 3


def test_a_cluster_that_cannot_be_used_is_named(cluster, project):
    project.app(PLAIN, numbered(1))
    absent = f"127.0.0.1:{free_port()}"
    for words, env, message in (
        (
            ["run", "--cluster", absent],
            {"TEMPORAL_API_KEY": "key-1234567890"},
            f"Cannot connect to Temporal at {absent}",
        ),
        (["worker", "--cluster", cluster.address], {"TEMPORAL_NAMESPACE": "nobody"}, 'has no namespace "nobody"'),
    ):
        done = project.cli(*words, **env)
        assert (done.returncode, message in done.stderr, "key-1234567890" in done.stderr) == (2, True, False)


def test_a_run_of_the_web_app_has_its_cases_and_prompt_only_in_the_store(
    postgres, cluster, project, server, monkeypatch
):
    """Its suite has fewer secrets than the worker's, so they are numbered differently."""
    server.script = lambda sent: as_reply(sent, {}) if sent.json["model"] == "judge" else completion()
    project.write("prompt.txt", "On disk.")
    target = server.model(api_key="target-key-123", prompt="prompt.txt")
    judge = server.model("openai:judge", api_key="judge-key-4567")
    project.suite(target, "absent.csv", judge=judge, checks=[{"not_contains": "password: hunter22hunter"}])
    cluster.workers(1)
    monkeypatch.setenv("EVALGATE_PROJECT", "another")

    @contextmanager
    def source(name, written):
        with suite_file(project.folder, Options()) as (file, workspace):
            cases = numbered(2, checks=[{"rubric": "Is kind."}])
            file.repurpose("web", Policy(), targets={name: written}, cases=cases, checks=[])
            file.prompts[name] = "From the store."
            yield file, workspace

    for name, written in (("it, prompt v3", target), ("simulator", {"simulator": {}})):
        with Session(source(name, written), Options()) as session:
            asyncio.run(execute_on(cluster.address, session))
            summary = conclude(session, None).summary
            assert (summary.stopped, summary.errored, session.store.records(lease_kind(session.run.id))) == (
                None,
                0,
                {},
            )
    keys = {(sent.json["model"], sent.headers["Authorization"]) for sent in server.received}
    assert keys == {("mock", "Bearer target-key-123"), ("judge", "Bearer judge-key-4567")}
    assert server.received[0].json["messages"][0]["content"] == "From the store."


def test_a_long_run_continues_as_new(cluster, temporal, project):
    project.app(PLAIN, numbered(20), concurrency=1)
    project.write("site/sitecustomize.py", "import evalgate.cluster.workflows as w; w.PIECES_IN_A_HISTORY = 8")
    with Started(project.folder, "worker", "--cluster", cluster.address, PYTHONPATH="site") as worker:
        worker.ready()
        report = cluster.run()
    assert (report.summary.passed, report.summary.calls.target) == (20, 20)
    found = until(lambda: len(each := histories(temporal, report.run.id)) == 3 and each)
    assert sorted(history.count('"name": "run_piece"') for history in found) == [4, 8, 8]
