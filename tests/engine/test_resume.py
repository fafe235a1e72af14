import json
import signal
import sys
import threading
import time
from collections import Counter

import pytest
from support import Send, completion, numbered

import evalgate

pytestmark = pytest.mark.usefixtures("quick_retries")


def test_only_the_call_that_erred_is_made_again(project, server, database):
    server.script = lambda sent: Send("", 502) if sent.question == "q1" else completion()
    first = project.suite(server.model(), numbered(3)).run()
    server.script, server.received = lambda _: completion(), []
    resumed = project.run(resume=True)
    assert (first.verdict, resumed.verdict, resumed.run.id) == ("needs_review", "ship", first.run.id)
    assert (server.questions, resumed.summary.counts) == (["q1"], "3 passed of 3")


def test_only_the_check_that_erred_is_repeated_and_a_failure_stands(project, server):
    project.write(
        "judge.py", "import pathlib\ndef check(output): return pathlib.Path(__file__).with_name('up').read_text() == ''"
    )
    project.suite(server.model(), [{"input": "q", "checks": [{"contains": "absent"}, {"python": "judge.py:check"}]}])
    assert [check.status for check in project.result().checks] == ["failed", "error"]
    project.write("up", "")
    assert [check.status for check in project.result(resume=True).checks] == ["failed", "passed"]
    assert len(server.received) == 1


def test_a_run_that_stopped_on_a_wrong_key_goes_on_with_the_right_one(project, server, monkeypatch):
    server.script = lambda sent: completion() if sent.headers["Authorization"] == "Bearer right" else Send("", 401)
    project.suite(server.model(api_key="${LLM}"), numbered(60))
    monkeypatch.setenv("LLM", "wrong")
    assert "Check the key" in project.refusal()
    assert "Check the key" in project.refusal(resume=True)
    monkeypatch.setenv("LLM", "right")
    assert project.run(resume=True)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("cases.jsonl", numbered(3), "the cases"),
        ("prompt.txt", "Be rude.", "the prompt"),
        ("helper.py", "WORD = 'no'", "the target's code"),
        (".env", "PATH_TO=$.b\nWORD=ok", "the target's settings"),
        (".env", "PATH_TO=$.a\nWORD=o", "the suite's checks"),
    ],
)
def test_resuming_is_refused_after_a_change(project, name, content, what):
    project.write("app.py", "def answer(request):\n    from helper import WORD\n    return {'a': WORD}")
    project.write("helper.py", "WORD = 'ok'")
    project.write("prompt.txt", "Be kind.")
    project.write(".env", "PATH_TO=$.a\nWORD=ok")
    project.write("cases.jsonl", numbered(2))
    target = {"python": "app.py:answer", "prompt": "prompt.txt", "output": "${PATH_TO}"}
    assert project.suite(target, "cases.jsonl", checks={"contains": "${WORD}"}).run()
    project.write(name, content)
    assert f": {what}" in project.refusal(resume=True)


def test_resuming_keeps_the_runs_target_filter_and_samples(project):
    project.write("evalgate.yaml", {"targets": {name: {"simulator": {}} for name in "ab"}, "cases": numbered(3)})
    first = project.run(target="b", ids=["c1"], samples=2)
    assert project.run(resume=first.run.id[:20]).summary == first.summary
    assert "the number of samples" in project.refusal(resume=True, samples=3)


def test_the_target_is_called_afresh_in_every_run(project, server):
    project.suite(server.model(), numbered(2)).run()
    project.run()
    assert len(server.received) == 4


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_a_killed_run_resumes_to_the_verdict_of_an_unbroken_one(project, server, database, how):
    halfway, go_on = threading.Event(), threading.Event()

    def script(sent):
        if int(sent.question[1:]) >= 300 and not go_on.is_set():
            halfway.set()
            go_on.wait(60)
        return completion("no" if sent.question in ("q7", "q444") else "ok")

    server.script = script
    process = project.suite(server.model(), numbered(600), concurrency=8).start("run", "--json")
    assert halfway.wait(60)
    while evalgate.load_report(path=project.folder).summary.errored > 300:
        time.sleep(0.05)
    process.send_signal(getattr(signal, how))
    printed, said = process.communicate(timeout=60)
    go_on.set()
    if how != "SIGKILL":
        assert (process.returncode, json.loads(printed)["passed"], "--resume" in said) == (2, 299, True)

    resumed = project.run(resume=True).summary
    assert sum(count > 1 for count in Counter(server.questions).values()) <= 8
    unbroken = project.run().summary
    assert (resumed.verdict, resumed.reasons, resumed.score) == (unbroken.verdict, unbroken.reasons, unbroken.score)


def test_a_case_that_is_always_declined_gives_the_same_verdict_when_resumed(project, server):
    server.script = lambda sent: Send("", 403) if sent.question == "q1" else completion()
    assert project.suite(server.model(), numbered(3)).run().verdict == project.run(resume=True).verdict


def test_a_second_process_on_the_same_run_cannot_replace_a_failure(project, server, database):
    asked, failure_is_stored = threading.Event(), threading.Event()

    def script(_):
        if len(server.received) == 1:
            resuming.append(project.start("run", "--resume"))
            asked.wait(60)
            return completion("no")
        asked.set()
        failure_is_stored.wait(60)
        return completion("ok")

    server.script, resuming = script, []
    assert project.suite(server.model(), numbered(1)).run().verdict == "block"
    failure_is_stored.set()
    resuming[0].communicate(timeout=60)
    assert (resuming[0].returncode, len(server.received)) == (1, 2)


def test_resuming_is_refused_after_a_change_in_a_folder_that_is_imported_later(project):
    project.write("lib/words.py", "WORD = 'ok'")
    assert project.app("def answer(request):\n    from lib import words\n    return words.WORD", numbered(1)).run()
    project.write("lib/words.py", "WORD = 'no'")
    assert "the target's code" in project.refusal(resume=True)
