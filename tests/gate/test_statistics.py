from itertools import combinations
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.policy import Policy
from evalgate.gate.scoring import band_score
from evalgate.gate.statistics import all_of_k, wilson


def test_the_interval_of_nine_in_ten_is_wilsons():
    rate = wilson(9, 10)
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.9, 0.5958, 0.9821), abs=1e-4)


@given(st.integers(0, 500), st.integers(0, 500))
def test_the_interval_holds_the_rate(passed, failed):
    rate = wilson(passed, passed + failed)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1


@given(st.lists(st.booleans(), min_size=1, max_size=7))
def test_pass_k_is_the_share_of_draws_that_all_pass(samples):
    counted = {str(k): mean(map(all, combinations(samples, k))) for k in range(1, len(samples) + 1)}
    assert {k: rate.value for k, rate in all_of_k({(len(samples), sum(samples)): 1}).items()} == pytest.approx(
        counted, abs=1e-6
    )


def test_each_band_includes_its_limit():
    policy = Policy()
    latencies = [band_score(ms, policy.latency_bands, policy.latency_beyond) for ms in (500, 501, 2000, 3000, 3001)]
    costs = [band_score(usd, policy.cost_bands, policy.cost_beyond) for usd in (0, 0.01, 0.05, 0.1, 0.11)]
    assert (latencies, costs) == ([100, 85, 70, 50, 30], [100, 95, 85, 70, 50])
