import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_reply, numbered

from evalgate.core.judging import Confusion
from evalgate.gate.agreement import agreement, best_threshold, corrected_rate


def test_agreement_has_the_textbook_values():
    measured = agreement(Confusion(20, 5, 10, 15))
    assert [rate.value for rate in measured] == [0.8, 0.6, 0.7, 0.4]
    assert all(rate.low < rate.value < rate.high for rate in measured)


@pytest.mark.parametrize(
    ("truth", "sensitivity", "specificity"), [(0.5, 0.9, 0.8), (0.95, 0.85, 0.7), (0.1, 0.99, 0.9)]
)
def test_the_corrected_interval_covers_the_true_rate(truth, sensitivity, specificity):
    dice, covered = Random(1), 0

    def passes(count, chance):
        return sum(dice.random() < chance for _ in range(count))

    for _ in range(1000):
        right, wrong = passes(50, sensitivity), passes(50, 1 - specificity)
        seen = passes(200, truth * sensitivity + (1 - truth) * (1 - specificity))
        rate = corrected_rate(seen, 200, Confusion(right, 50 - right, wrong, 50 - wrong))
        covered += rate.low <= truth <= rate.high
    assert covered >= 935


def test_a_judge_no_better_than_chance_says_nothing():
    rate = corrected_rate(90, 100, Confusion(9, 1, 9, 1))
    assert (rate.low, rate.high) == (0, 1)


@given(st.lists(st.tuples(st.integers(1, 5), st.booleans())))
def test_no_threshold_beats_the_best(rows):
    def accuracy(least):
        return (
            sum(
                sum((v >= least) == kind for v, k in rows if k == kind) / sum(k == kind for _, k in rows)
                for kind in (True, False)
            )
            / 2
        )

    if best := best_threshold(rows):
        assert accuracy(best[0]) == pytest.approx(best[1]) == max(accuracy(value) for value, _ in rows)


def test_recorded_verdicts_are_measured_with_no_suite(project):
    project.write("rows.csv", "Labels from March\n\nHuman;Judge\ngood;PASS\ngood;fail\nbad;fail\n")
    done = project.cli("calibrate", "rows.csv", "--label", "human", "--verdicts", "judge", "--pass", "Good", "--json")
    measured = json.loads(done.stdout)
    assert list(measured["confusion"].values()) == [1, 1, 0, 1]
    assert [row["row"] for row in measured["disagreements"]] == ["rows.csv:5"]


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        ("label,v\npass,pass\nmaybe,fail\n", [], 'rows.csv:3: label is "maybe"'),
        ("label,v\npass,pass\npass,fail\n", [], "rows that should pass and rows that should fail"),
        ("label,v\ngood,pass\nbad,fail\n", ["--pass", "god"], 'No row has the value "god"'),
    ],
)
def test_labels_that_cannot_be_read_are_refused(project, rows, words, message):
    project.write("rows.csv", rows)
    done = project.cli("calibrate", "rows.csv", "--verdicts", "v", *words)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_each_column_has_its_own_words_and_an_error_is_no_verdict(project):
    project.write("rows.csv", "label,v\n5,1\n4,1\n1,0\n2,error\n")
    done = project.cli("calibrate", "rows.csv", "--verdicts", "v", "--pass", "4", "--pass", "5", "--json")
    measured = json.loads(done.stdout)
    assert (measured["kappa"]["value"], len(measured["errors"])) == (1, 1)


def test_a_calibration_corrects_the_pass_rate_until_the_judge_changes(project, server):
    server.script = lambda sent: as_reply(
        sent, "?" if "broken" in sent.body.decode() else {"rating": 5 if "fine" in sent.question else 2}
    )
    rows = [("fine", True)] * 40 + [("fine", False)] * 10 + [("poor", False)] * 30 + [("broken", True)]
    project.write("rows.jsonl", [{"input": "q", "output": text, "label": label} for text, label in rows])

    def suite(model):
        outputs = {f"c{n}": "ok, fine" if n < 7 else "ok, poor" for n in range(10)}
        return project.replay(outputs, numbered(10), checks=["relevance"], judge=server.model(model))

    measured = json.loads(suite("openai:a").cli("calibrate", "rows.jsonl", "--check", "relevance", "--json").stdout)
    assert (list(measured["confusion"].values()), len(measured["errors"])) == ([40, 0, 10, 30], 1)
    assert measured["best_threshold"] == {"value": 5, "balanced_accuracy": 0.875}
    assert "relevance passed 70%. Corrected for its known error: 60% (95% interval" in project.cli("run").stdout
    summary = suite("openai:b").run().summary
    assert (summary.corrected, "is void" in summary.notices[0]) == ((), True)


def test_a_file_with_no_rows_is_not_passed_over(project):
    project.write("a.csv", "label,judge\npass,pass\nfail,fail\n")
    project.write("b.csv", "label,judge\n")
    done = project.cli("calibrate", "a.csv", "b.csv", "--verdicts", "judge")
    assert (done.returncode, "b.csv: the file has no rows." in done.stderr) == (2, True)


def test_a_row_that_is_nested_too_deeply_is_named(project):
    deep = json.loads("[" * 300 + "]" * 300)
    project.write("rows.jsonl", [{"output": "ok", "label": True}, {"output": deep, "label": False}])
    done = project.cli("calibrate", "rows.jsonl", "--check", "contains: ok")
    assert (done.returncode, done.stderr.startswith("rows.jsonl:2: ")) == (2, True)
