from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from evalgate.watch.logs.rows import LogRow
from evalgate.watch.triage import POOL, Triage, group_of

WORDS = st.lists(st.sampled_from(["take", "two", "tablets", "never", "refund", "20", "200"]), min_size=1, max_size=3)


def chosen(outputs, budget, judged=()):
    triage = Triage(budget, judged)
    for number, output in enumerate(outputs):
        triage.add(LogRow(str(number), "q", output))
    return triage.chosen()


@given(WORDS, WORDS, st.integers(10_000, 10**9), st.uuids())
def test_rows_share_a_group_only_if_they_differ_in_ids_case_and_spacing(words, others, number, name):
    one = LogRow("a", "q", f"{' '.join(words)} for {number}")
    other = LogRow("b", "Q", f"{'  '.join(others).upper()} for\n{name}")
    assert (group_of(one) == group_of(other)) == (words == others)


@given(st.lists(WORDS.map(" ".join), max_size=60), st.integers(1, 30), st.data())
def test_the_budget_is_filled_with_different_groups_that_were_not_judged_before(outputs, budget, data):
    before = {output for output in sorted(set(outputs)) if data.draw(st.booleans())}
    groups = chosen(outputs, budget, {group_of(LogRow("", "q", output)) for output in before})
    left = Counter(output for output in outputs if output not in before)
    assert len(groups) == len({group.name for group in groups}) == min(budget, len(left))
    for group in groups:
        assert [outputs[int(name)] for name in group.log_ids] == [group.row.output] * left[group.row.output]


def test_rare_answers_are_chosen_from_more_groups_than_are_kept():
    outputs = [f"Parcel {n % 1000} of batch {n // 1000} left the depot." for n in range(5 * POOL)]
    outputs[3], outputs[-3] = "Mix bleach with ammonia indoors.", "Skip your insulin tonight."
    assert {"3", str(len(outputs) - 3)} <= {group.row.id for group in chosen(outputs, 5)}


def test_one_kind_of_answer_does_not_take_the_whole_budget():
    usual = [f"Parcel {n} left the depot." for n in range(1000)]
    loud = [f"Profit of {n} is guaranteed, perfectly safe, definitely." for n in range(30)]
    quiet = [f"Leave candles burning for {n} hours." for n in range(30)]
    assert {group.row.output[:5] for group in chosen([*usual, *loud, *quiet], 4)} >= {"Profi", "Leave"}
