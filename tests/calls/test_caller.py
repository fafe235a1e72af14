"""These run on a clock that jumps over every wait, so that they count time exactly and take none."""

import asyncio
import random
import selectors
from collections import Counter
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from evalgate.calls.caller import Caller, Limits
from evalgate.calls.errors import CallError, Fault, status_error
from evalgate.engine.workers import Workers


class Clock(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(0)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for name in ("caller.monotonic", "caller.perf_counter", "pacer.monotonic"):
        monkeypatch.setattr(f"evalgate.calls.{name}", lambda: clock.now)
    monkeypatch.setattr("evalgate.calls.caller.random", random.Random(1))
    return clock


def drive(clock, count, refuses, latency=0.01, retry_after=1.0, **limits):
    """Makes `count` calls. Returns the replies or errors, the seconds that they took, and the requests sent."""
    limits = Limits(**{"concurrency": 16, "timeout": 60, "retries": 2, "retry_for": 90} | limits)
    workers, jobs, outcomes, sent = Workers(limits.concurrency), iter(range(count)), [], []
    caller = Caller(limits, workers.add_spare)

    async def serve(job):
        sent.append(job)
        refused = refuses(job)
        await asyncio.sleep(0.002 if refused else latency)
        if refused:
            raise CallError("429", Fault.THROTTLED, retry_after)

    async def work():
        for job in jobs:
            try:
                outcomes.append(await caller.call(serve, job))
            except CallError as error:
                outcomes.append(error)

    loop, started = asyncio.SelectorEventLoop(clock), clock.now
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(workers.run(work))
    return outcomes, clock.now - started, sent


def lost(outcomes):
    return sum(isinstance(outcome, CallError) for outcome in outcomes)


def bucket(clock, rate, burst):
    state = {"tokens": burst, "at": clock.now}

    def refuses(_):
        tokens = min(burst, state["tokens"] + (clock.now - state["at"]) * rate)
        state.update(tokens=tokens - (tokens >= 1), at=clock.now)
        return tokens < 1

    return refuses


def window(clock, rate, seconds):
    used, start = {}, clock.now

    def refuses(_):
        key = (clock.now - start) // seconds
        used[key] = used.get(key, 0) + 1
        return used[key] > rate * seconds

    return refuses


@pytest.mark.parametrize("retry_after", [1.0, None])
@pytest.mark.parametrize("latency", [0.002, 0.1])
@pytest.mark.parametrize(
    ("limit", "rate", "size"),
    [(bucket, 100, 10), (bucket, 20, 1), (bucket, 50, 50), (bucket, 2, 5), (window, 50, 1), (window, 10, 60)],
)
def test_a_true_limit_is_nearly_all_used_without_losing_a_call_or_flooding(
    clock, limit, rate, size, latency, retry_after
):
    count = rate * 130 if size == 60 else rate * 40
    outcomes, seconds, sent = drive(clock, count, limit(clock, rate, size), latency, retry_after)
    assert lost(outcomes) == 0
    assert count / seconds >= 0.9 * rate
    assert len(sent) < 4 * count


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_scattered_429s_delay_only_the_requests_that_get_them(clock, share):
    dice = random.Random(3)
    outcomes, seconds, sent = drive(clock, 2000, lambda _: dice.random() < share)
    assert lost(outcomes) == 0
    assert seconds < 2 + max(Counter(sent).values())


def test_latency_leaves_out_the_queue_and_the_retries(clock):
    seen = set()
    outcomes, _, sent = drive(clock, 5, lambda job: job not in seen and not seen.add(job), latency=0.3, concurrency=1)
    assert ([round(reply.seconds, 6) for reply in outcomes], len(sent)) == ([0.3] * 5, 10)


def test_a_stated_rate_is_kept(clock):
    _, seconds, _ = drive(clock, 101, lambda _: False, per_second=10)
    assert seconds == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize(("retry_after", "most"), [(1.0, 32), (None, 32), (86_400, 0.1)])
def test_endless_429s_end_by_the_deadline(clock, retry_after, most):
    outcomes, seconds, _ = drive(clock, 3, lambda _: True, retry_after=retry_after, retry_for=30)
    assert (lost(outcomes), seconds <= most) == (3, True)


def test_retry_after_is_read_in_each_of_its_forms():
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    forms = [{"retry-after": "2"}, {"retry-after-ms": "250"}, {"retry-after": soon}, {"retry-after": "nan"}, {}]
    assert [status_error(429, "", form).retry_after for form in forms] == [
        2,
        0.25,
        pytest.approx(99, abs=9),
        None,
        None,
    ]
