from datetime import UTC, date, datetime
from statistics import median_low
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalgate.core.case import DIMENSIONS, Case, KnownFailure, Selection, Spec
from evalgate.core.policy import Policy
from evalgate.core.response import Response
from evalgate.core.result import CaseResults, CheckResult, Result, missing
from evalgate.core.run import Run
from evalgate.gate.scoring import score_sample
from evalgate.gate.summarize import summarize

TODAY = date(2027, 1, 2)
RANK = {"block": 0, "needs_review": 1, "ship": 2}


def check(score=100, on_fail="fail", dimension="quality", passed=None):
    passed = score == 100 if passed is None else passed
    status = "error" if score is None else "passed" if passed else "failed"
    return CheckResult("c", status, score, "", dimension, on_fail)


def sample(case, checks, policy=None):
    """With no checks, the target erred."""
    if not checks:
        return Result(case.id, 0, "error", reason="down")
    return score_sample(case, 0, Response.of("x"), checks, policy or Policy())


def item(*checks, **fields):
    case = Case("c", **fields)
    return CaseResults(case, (sample(case, checks),))


def summary(items, policy=None, **fields):
    run = Run(
        id="r",
        created_at=datetime(2027, 1, 2, tzinfo=UTC),
        suite="s",
        target_name="t",
        target=Spec("python", {}),
        policy=policy or Policy(),
        cases=len(items),
        results=len(items),
        version="0",
        **fields,
    )
    return summarize(run, items)


PASS, FAIL, ERROR = item(check()), item(check(0)), item()
WEAK_PASS = item(check(80, passed=True))
UNSAFE = item(check(), check(0, "block", "safety"))


@pytest.mark.parametrize(
    ("items", "policy", "verdict", "reason"),
    [
        ([], {}, "block", "No case was evaluated"),
        ([ERROR], {}, "block", "No case was evaluated"),
        ([UNSAFE, *[PASS] * 99], {}, "block", "blocking check failed in 1 case"),
        ([PASS, FAIL], {}, "block", "under 70 blocks"),
        ([PASS, FAIL], {"mode": "no_regression"}, "needs_review", "every case to pass"),
        ([item(check(10, "warn"))], {}, "needs_review", "shipping needs 85"),
        ([PASS, ERROR], {}, "needs_review", "Could not evaluate 1 case"),
        ([PASS, ERROR], {"min_pass_rate": 0}, "needs_review", "Could not evaluate"),
        ([PASS, ERROR], {"ai_only": True}, "block", "ai_only"),
        ([PASS], {}, "ship", "1 of 1 case passed"),
        ([item(check(85, passed=True))], {}, "ship", "85.0"),
        ([WEAK_PASS], {}, "needs_review", "shipping needs 85"),
        ([WEAK_PASS], {"ship_score": 80}, "ship", "80.0"),
        ([FAIL, *[PASS] * 9], {}, "needs_review", "every case to pass"),
        ([FAIL, *[PASS] * 9], {"min_pass_rate": 0.9}, "ship", "9 of 10"),
    ],
)
def test_the_verdict_follows_the_table(items, policy, verdict, reason):
    found = summary(items, Policy(**policy))
    assert found.verdict == verdict
    assert reason in " ".join(found.reasons)


def test_a_filtered_or_simulated_run_needs_review():
    assert summary([PASS], filter=Selection(tags=("a",))).verdict == "needs_review"
    assert summary([PASS], simulated=True).verdict == "needs_review"
    assert summary([PASS], Policy(allow_simulated=True), simulated=True).verdict == "ship"


def test_every_reason_that_applies_is_given():
    assert len(summary([UNSAFE, FAIL, ERROR], simulated=True).reasons) == 5


def test_a_missing_result_is_worded_apart_from_an_error():
    found = summary([PASS, CaseResults(Case("gone"), (missing(Case("gone"), 0),))])
    assert found.reasons == ("Results are missing for 1 case: gone.",)


@pytest.mark.parametrize(
    ("until", "policy", "verdict"),
    [(TODAY, {}, "ship"), (date(2027, 1, 1), {}, "block"), (TODAY, {"ai_only": True}, "block")],
)
def test_a_known_failure_is_out_of_the_verdict_until_its_date(until, policy, verdict):
    found = summary([PASS, item(check(0, "block"), known_failure=KnownFailure("old", until))], Policy(**policy))
    assert (found.verdict, found.failed, len(found.known_failures)) == (verdict, 1, 1)


def test_a_known_failure_excuses_no_error_and_cannot_ship_alone():
    known = KnownFailure("old", TODAY)
    assert summary([PASS, item(known_failure=known)]).verdict == "needs_review"
    assert summary([item(check(0), known_failure=known)]).verdict == "block"


def test_the_total_weighs_only_the_dimensions_that_have_checks():
    result = sample(Case("c"), [check(), check(50, "warn"), check(0, "warn", "format")])
    assert result.scores == {"quality": 75, "format": 0}
    assert result.score == pytest.approx(75 * 0.40 / 0.55)


@pytest.mark.parametrize(("priority", "threshold"), [("low", 60), ("medium", 70), ("high", 80), ("critical", 90)])
def test_a_sample_must_reach_its_prioritys_threshold(priority, threshold):
    statuses = [item(check(score, "warn"), priority=priority).status for score in (threshold, threshold - 0.01)]
    assert statuses == ["passed", "failed"]


def test_a_failure_outranks_an_error_and_an_erred_warning_is_an_error():
    assert item(check(0), check(None)).status == "failed"
    assert item(check(), check(None, "warn")).status == "error"


def test_a_weak_pass_that_errs_cannot_lift_the_average_out_of_block():
    near = item(check(72))
    assert summary([near, item(check(61, passed=True), priority="low")]).verdict == "block"
    assert summary([near, item(priority="low")]).verdict == "block"


scores = st.sampled_from([0, 40, 60, 62, 69, 70, 71, 72, 80, 85, 90, 100, 100, 100])
checks = st.builds(
    check,
    scores | st.sampled_from([100, 100, None]),
    st.sampled_from(["fail", "fail", "warn", "warn", "block"]),
    st.sampled_from(DIMENSIONS),
    st.sampled_from([True, True, True, None]),
)
cases = st.builds(
    Case,
    st.just("c"),
    category=st.sampled_from(DIMENSIONS),
    priority=st.sampled_from(["low", "medium", "high", "critical"]),
    known_failure=st.sampled_from([None, None, None, KnownFailure("old", TODAY)]),
)
policies = st.builds(
    Policy,
    mode=st.sampled_from(["absolute", "no_regression"]),
    min_pass_rate=st.sampled_from([0, 0.5, 1]),
    ship_score=scores,
    block_score=scores,
    ai_only=st.sampled_from([False, False, True]),
)
suites = st.lists(
    st.tuples(cases, st.lists(st.lists(checks, max_size=3), min_size=1, max_size=3)), min_size=1, max_size=5
)


def verdict_of(suite, policy):
    items = [CaseResults(case, tuple(sample(case, c, policy) for c in samples)) for case, samples in suite]
    return summary(items, policy).verdict


@settings(max_examples=600)
@given(suites, policies)
def test_turning_a_pass_into_a_failure_or_an_error_never_improves_the_verdict(suite, policy):
    before = RANK[verdict_of(suite, policy)]
    for case, samples in suite:
        for index, found in enumerate(samples):
            if sample(case, found, policy).status == "passed":
                first, others = found[0], found[1:]
                failures = [[check(0, on_fail, first.dimension), *others] for on_fail in ("fail", "block")]
                for worse in [*failures, [check(None), *others], []]:
                    samples[index] = worse
                    assert RANK[verdict_of(suite, policy)] <= before
                samples[index] = found


@settings(max_examples=300)
@given(suites, policies, cases, st.sampled_from([[], [check(None, "warn")], [check(0), check(None)]]))
def test_no_run_with_an_error_ships(suite, policy, case, erred):
    assert verdict_of([*suite, (case, [erred])], policy) != "ship"


@given(suites, policies, st.randoms())
def test_the_order_of_cases_does_not_change_the_verdict(suite, policy, dice):
    assert verdict_of(dice.sample(suite, len(suite)), policy) == verdict_of(suite, policy)


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30))
def test_latencies_sorted_in_pieces_give_exact_percentiles(latencies):
    results = (score_sample(Case("c"), 0, Response.of("x", latency_ms=ms), [check()], Policy()) for ms in latencies)
    with patch("evalgate.gate.summarize.SORTED_AT_ONCE", 4):
        latency = summary([CaseResults(Case("c"), (result,)) for result in results]).latency_ms
    assert (latency.p50, latency.max) == (median_low(latencies), max(latencies))
