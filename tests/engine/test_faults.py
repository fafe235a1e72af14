import socket
import threading
import time
import tracemalloc
from collections import Counter

import pytest
from support import Send, completion, numbered

import evalgate
from evalgate.store.database import StoreError
from evalgate.store.store import Store

pytestmark = pytest.mark.usefixtures("quick_retries")


def stopped(project, **options):
    with pytest.raises(evalgate.RunStopped) as caught:
        project.run(**options)
    return caught.value.report


def test_one_pass_and_one_failed_call_are_both_counted_and_do_not_ship(project, server):
    server.script = lambda sent: Send("boom", 500) if sent.question == "q1" else completion()
    report = project.suite(server.model(), numbered(2)).run()
    assert (report.summary.counts, report.verdict) == ("1 passed, 1 errored of 2", "needs_review")
    assert report.summary.calls.target == len(server.received) == 1 + 2 * 3


def test_a_step_that_erred_gets_one_more_try_at_the_end(project, server):
    server.script = lambda sent: Send("", 400) if len(server.received) == 1 else completion()
    assert project.suite(server.model(), numbered(3), concurrency=1).run()
    assert server.questions == ["q0", "q1", "q2", "q0"]


def test_a_wait_of_a_day_is_an_error_at_once_and_finished_results_are_kept(project, server):
    server.script = lambda sent: completion() if sent.question == "q0" else Send("", 429, {"Retry-After": 86_400})
    report = project.suite(server.model(), numbered(3)).run()
    assert report.summary.counts == "1 passed, 2 errored of 3"
    assert "86,400 s" in report.reasons[0]


def test_a_429_frees_its_slot_for_other_cases(project, server):
    server.script = lambda sent: Send("", 429, {"Retry-After": 0.5}) if len(server.received) == 1 else completion()
    assert project.suite(server.model(), numbered(3), concurrency=1).run()
    assert server.questions == ["q0", "q1", "q2", "q0"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Send("bad key", 401), "Check the key"),
        (Send("API key not valid", 400), "not valid"),
        (Send("unknown parameter", 400), "unknown parameter"),
        (Send({"error": {"type": "insufficient_quota"}}, 429), "insufficient_quota"),
        (Send("", 429, {"Retry-After": 86_400}), "past retry_for"),
    ],
)
def test_a_fault_that_every_call_meets_stops_the_run_early(project, server, reply, message):
    server.script = lambda _: reply
    report = stopped(project.suite(server.model(), numbered(2000)))
    assert (report.exit_code, message in report.summary.stopped) == (2, True)
    assert len(server.received) < 100


@pytest.mark.parametrize("cases", [1, 500])
def test_an_unreachable_server_stops_the_run(project, cases):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.suite({"http": f"http://127.0.0.1:{closed.getsockname()[1]}"}, numbered(cases))
        assert "cannot connect to http://127.0.0.1" in stopped(project).summary.stopped


def test_cases_that_a_firewall_refuses_do_not_stop_the_others(project, server):
    def script(sent):
        if int(sent.question[1:]) % 40 not in (0, 39):
            return Send("blocked", 403)
        time.sleep(0.3)
        return completion()

    server.script = script
    assert project.suite(server.model(), numbered(40)).run().summary.counts == "2 passed, 38 errored of 40"


def test_no_more_calls_are_open_than_the_concurrency_allows(project, server):
    together, peak, lock = threading.Barrier(120, timeout=30), Counter(), threading.Lock()

    def script(_):
        with lock:
            peak["now"] += 1
            peak["most"] = max(peak["most"], peak["now"])
        together.wait()
        with lock:
            peak["now"] -= 1
        return completion()

    server.script = script
    assert project.suite(server.model(), numbered(360)).run(concurrency=120)
    assert peak["most"] == 120


def test_a_slow_case_does_not_hold_back_later_batches(project):
    source = """
        import asyncio
        last_was_called = asyncio.Event()
        async def answer(request):
            if request.id == 'c0':
                await last_was_called.wait()
            if request.id == 'c799':
                last_was_called.set()
            return 'ok'
        """
    assert project.app(source, numbered(800)).run().summary.calls.target == 800


def test_a_store_that_fails_stops_the_run_which_then_resumes(project, monkeypatch):
    add_results = Store.add_results

    def fill_up(store, run_id, results):
        if store.count_results(run_id):
            raise StoreError("database or disk is full")
        add_results(store, run_id, results)

    project.app("import time\ndef answer(request): time.sleep(0.01); return 'ok'", numbered(30), concurrency=1)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "add_results", fill_up)
        report = stopped(project)
    assert (report.verdict, report.summary.stopped) == ("needs_review", "database or disk is full")
    assert project.run(resume=True)


def test_large_responses_are_not_held_in_memory(project):
    def peak(cases):
        project.app("async def answer(request): return 'ok ' + request.id * 12_500", numbered(cases))
        tracemalloc.start()
        try:
            assert project.run(out=project.folder / "out")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2400) < peak(600) + 20e6  # holding the other 1,800 would take over 90 MB


def test_cases_that_always_err_do_not_take_the_last_try_from_others(project, server):
    def script(sent):
        number = int(sent.question[1:])
        return Send("", 504) if number % 2 or (number == 60 and server.questions.count("q60") == 1) else completion()

    server.script = script
    assert project.suite(server.model(retries=0), numbered(61), concurrency=1).run().summary.passed == 31


def test_a_slow_pattern_is_run_off_the_loop_that_times_the_calls(project):
    source = """
        import asyncio
        async def answer(request):
            if request.id == 'slow':
                return 'a' * 80 + '!'
            for turn in range(20):
                await asyncio.sleep(0)
            return 'ok'
        """
    cases = [{"id": "slow", "input": "q", "checks": {"regex": "(a|aa)+$"}}, *numbered(1)]
    seen = []
    project.app(source, cases).run(on_progress=lambda now: seen.append((now.passed, now.errored)))
    assert (1, 0) in seen  # the other case ended while the pattern was still running
