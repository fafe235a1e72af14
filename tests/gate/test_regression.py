from itertools import product
from math import sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from evalgate.core.policy import Policy
from evalgate.gate.paired import fisher_test, sign_test, tango_interval, tango_score, winnings
from evalgate.gate.regression import OF_CASES, OF_LOOKS, Decision, Paired
from evalgate.gate.statistics import any_of_k, wilson

COUNTS = st.integers(0, 60)


def test_the_false_alarms_add_up_to_five_in_a_hundred():
    assert OF_CASES + sum(OF_LOOKS) == pytest.approx(0.05)


@given(COUNTS, COUNTS, COUNTS, COUNTS)
def test_the_exact_tests_and_wilson_agree_with_scipy(a, b, c, d):
    assert sign_test(a + 1, b) == pytest.approx(stats.binomtest(a + 1, a + 1 + b, alternative="greater").pvalue)
    assert fisher_test(a, a + b, c, c + d) == pytest.approx(stats.fisher_exact([[a, b], [c, d]], "greater").pvalue)
    theirs = stats.binomtest(a, a + b + 1).proportion_ci(method="wilson")
    assert (wilson(a, a + b + 1).low, wilson(a, a + b + 1).high) == pytest.approx(tuple(theirs), abs=1e-6)


@given(COUNTS, COUNTS, st.integers(1, 200))
def test_tangos_score_uses_the_likeliest_rates_that_scipy_finds(worse, better, same):
    pairs, change = worse + better + same, -0.05

    def surprise(of_better):
        shares = [of_better - change, of_better, 1 - 2 * of_better + change]
        return -stats.multinomial.logpmf([worse, better, same], pairs, shares)

    of_better = optimize.minimize_scalar(surprise, bounds=(0, (1 + change) / 2), options={"xatol": 1e-10}).x
    expected = (better - worse - pairs * change) / sqrt(pairs * (2 * of_better - change - change**2))
    assert tango_score(worse, better, pairs, change) == pytest.approx(expected, abs=1e-4)
    interval = tango_interval(worse, better, pairs)
    assert -1 <= interval.low < interval.value < interval.high <= 1


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_bet_on_a_case_that_is_no_worse_does_not_gain(one, other):
    old, new = sorted((one, other))
    chances = {(a, b): (old if a else 1 - old) * (new if b else 1 - new) for a, b in product((True, False), repeat=2)}
    assert sum(chance * winnings([pair]) for pair, chance in chances.items()) <= 1 + 1e-9


def test_pass_at_k_is_the_chance_that_any_draw_passes():
    assert [rate.value for rate in any_of_k({(4, 1): 1}).values()] == [0.25, 0.5, 0.75, 1]


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=40), st.randoms(), st.integers(0, 500))
def test_rounds_end_within_the_budget_whatever_comes_back(first, dice, budget):
    cases = [Paired(n, str(n), [old], [new], old) for n, (old, new) in enumerate(first)]
    while chosen := (decision := Decision(cases, "both", Policy(call_budget=budget))).next_round():
        for position in (position for position, count in chosen.samples.items() for _ in range(count)):
            pair = dice.choices([True, False, None], k=2)
            cases[position].looks.append((chosen.look, *pair)) if chosen.look else cases[position].fresh.append(
                tuple(pair)
            )
    assert decision.spent <= budget


def test_errors_are_no_evidence():
    decision = Decision([Paired(0, "c", [True], [False], True, [(True, None)] * 40)], "both", Policy())
    assert (decision.findings, decision.regressed) == ({"c": "undecided"}, False)
