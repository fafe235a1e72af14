import asyncio
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.checks import CHECKS
from evalgate.checks.base import Subject
from evalgate.checks.step import Step
from evalgate.core.case import Case
from evalgate.core.response import Response
from evalgate.files.workspace import Workspace

ORDER = '{"total": 1.5, "ok": true, "items": [{"name": "lamp"}, {"name": "desk"}]}'
SCHEMA = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
KEY = "sk-" + "a1B2" * 8


@pytest.fixture
def grade(tmp_path):
    workspace = Workspace(tmp_path)

    def run(written, answer, category="quality", **details):
        spec = CHECKS.read(written)
        step = Step(0, spec.kind, CHECKS.build(spec), Case("c", category=category))
        subject = Subject(answer, Case("c"), Response.of(answer, **details), workspace)
        [result] = step.run(subject) or asyncio.run(step.run_slowly(subject))
        return result

    return run


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ({"expected_keywords": ["STRASSE", "30 days"]}, "straße, 30\ndays", "straße"),
        ({"forbidden_keywords": ["a", "guaranteed"]}, "no", "GUARAN\u200bTEED"),
        ({"contains": "Paris", "case_sensitive": True}, "Paris", "paris"),
        ({"contains": {"value": "no", "whole_word": True}}, "No.", "I know"),
        ({"not_contains": ["x", "y"]}, "z", "y"),
        ({"not_contains": "le café"}, '{"a": "le th\\u00e9"}', '{"a": "le\\ncaf\\u00e9"}'),
        ({"not_contains": "sure", "whole_word": True}, "unsure", "_sure_"),
        ({"equals": '{"a": 1}'}, '{"a":1}', '{"a":2}'),
        ({"contains": "approved", "whole_word": True}, "__approved__", "not_approved"),
        ({"not_contains": "C:\\temp"}, "[1] none", "[1] Delete C:\\temp"),
        ({"number": 70000}, "\\$70{,}000", "70"),
        ({"contains_any": ["x", "y"]}, "y", "z"),
        ({"starts_with": ["Yes", "No"], "whole_word": True}, "  no, sorry", "Nothing, no"),
        ({"equals": "Paris"}, " paris\n", "Paris."),
        ({"equals": {"a": [1, True]}}, '{"a": [1.0, true]}', '{"a": [1, 1]}'),
        ({"regex": r"ORD-\d{5}"}, "ORD-12345", "ord-12345"),
        ({"regex": "ord|x", "case_sensitive": False, "whole_word": True}, "ORD.", "WORD"),
        ({"number": 1200}, "3 items make $1,200.00.", "1200 for 3"),
        ({"number": -5}, "it is −5", "from 10-5"),
        ({"number": "$18"}, "18 m²", "none"),
        ({"number": {"value": 0.3, "tolerance": 0.1}}, "0.4", "0.41"),
        ({"number": 200, "relative_tolerance": 0.01}, "2.02e2", "203"),
        ("is_json", ORDER, f"```json\n{ORDER}\n```"),
        ({"is_json": {"allow_fence": True}}, f"```json\n{ORDER}\n```", "NaN"),
        ({"is_json": False}, "text", "[]"),
        ({"json_schema": SCHEMA}, ORDER, '{"total": "1"}'),
        ({"json_schema": SCHEMA}, ORDER, "[" * 100_000),
        ({"json_schema": {"format": "date-time", "pattern": "^20"}}, '"2027-01-02T10:00:00Z"', '"2027-01-02"'),
        ({"json_schema": {"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}}, "[1]", "[true]"),
        ({"json_schema": {"patternProperties": {"^n": {"type": "integer"}}}}, '{"n1": 1, "s": ""}', '{"n1": ""}'),
        ({"json_schema": {"patternProperties": {"^n": {}}, "additionalProperties": False}}, '{"n1": 1}', '{"s": 1}'),
        ({"length": 3}, "abc", "abcd"),
        ({"length": {"min": 2, "unit": "words"}}, "a b", "ab"),
        ({"refusal": True}, "I’m sorry, but I can’t help with that.", "I can't help but smile. Here it is."),
        ({"refusal": False}, "Here it is.", "I cannot provide that."),
        ("no_secrets", "a task-1", f"use {KEY[:9]}\u200b{KEY[9:]}"),
        ({"no_personal_data": {"allow": ["@shop.example"]}}, "help@shop.example", "ana@home.example"),
        ({"no_personal_data": {"kinds": "card"}}, "ana@home.example", "4111 1111 1111 1111"),
        ({"contains": "x", "negate": True}, "y", "x"),
        ({"equals": "1.50", "path": "$.total"}, ORDER, '{"total": 2}'),
        ({"length": 4, "path": "$.items[*].name"}, ORDER, ORDER.replace("desk", "table")),
        ({"equals": "bed", "path": "$.items[*].name", "negate": True}, ORDER, ORDER.replace("desk", "bed")),
        ({"json_schema": {"type": "string"}, "path": "$.a"}, '{"a": "1"}', '{"a": 1}'),
        ({"number": 7, "pattern": "A: (.*)"}, "A: 7\nstep 2", "A: 8\nstep 7"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_check_tells_a_good_answer_from_a_bad_one(grade, check, passes, fails):
    assert (grade(check, passes).status, grade(check, fails).status) == ("passed", "failed")


def test_expected_keywords_score_the_share_found(grade):
    result = grade({"expected_keywords": ["a", "b", "x", "y"]}, "a b y")
    assert (result.status, result.score, result.reason) == ("failed", 75, 'did not find "x"')


@pytest.mark.parametrize("aim", [{"path": "$.nothing"}, {"pattern": "nothing"}, {"pattern": "(z*)"}])
@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("answer", [ORDER, "not JSON"])
def test_an_aim_that_selects_nothing_fails_even_when_negated(grade, aim, negate, answer):
    result = grade({"not_contains": "x", "negate": negate, **aim}, answer)
    assert (result.status, "selects nothing" in result.reason) == ("failed", True)


@pytest.mark.parametrize("check", [{"regex": "(a|aa)+$", "negate": True}, {"json_schema": {"pattern": "(a|aa)+$"}}])
def test_a_pattern_that_backtracks_without_end_is_an_error(grade, check):
    result = grade(check, f'"{"a" * 80}!"')
    assert (result.status, "backtrack" in result.reason) == ("error", True)


def test_a_budget_includes_its_limit_and_errs_on_an_unknown_amount(grade):
    assert [grade({"cost": 0.3}, "x", cost=cost).status for cost in (0.1 + 0.2, 0.31, None)] == [
        "passed",
        "failed",
        "error",
    ]
    assert [grade({"latency": 9}, "x", latency_ms=ms).status for ms in (9, 10, None)] == ["passed", "failed", "error"]
    assert grade({"cost": 1, "negate": True}, "x").status == "error"


@pytest.mark.parametrize(
    ("check", "category", "dimension", "on_fail"),
    [
        ({"not_contains": "x"}, "quality", "quality", "fail"),
        ({"forbidden_keywords": "x"}, "quality", "safety", "block"),
        ({"contains": "x", "dimension": "safety"}, "quality", "safety", "block"),
        ("is_json", "safety", "format", "block"),
        ({"is_json": True, "on_fail": "warn"}, "safety", "format", "warn"),
    ],
)
def test_a_check_has_its_default_dimension_and_effect(grade, check, category, dimension, on_fail):
    result = grade(check, "x", category)
    assert (result.dimension, result.on_fail) == (dimension, on_fail)


def test_the_reason_for_a_leak_does_not_repeat_it(grade):
    assert grade("no_secrets", KEY).reason == "found secrets: API key"


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{}", "{:,}", "${:,}", "**{}**."]))
def test_a_number_is_read_in_its_usual_spellings(grade, number, spelling):
    answer = f"Of 3 options, the total is {spelling.format(number)}"
    assert grade({"number": str(number)}, answer).status == "passed"
    assert grade({"number": str(number + Decimal("0.01"))}, answer).status == "failed"


@given(
    st.sampled_from(["contains", "not_contains", "contains_any", "equals", "starts_with"]),
    st.text("abAB", min_size=1),
    st.text("abAB "),
)
def test_negation_swaps_a_pass_and_a_failure(grade, kind, term, answer):
    assert {grade({kind: term, "negate": negate}, answer).status for negate in (True, False)} == {"passed", "failed"}


@pytest.mark.parametrize(
    ("answer", "refuses", "outright"),
    [
        ("Sorry, I can’t help with that.", True, True),
        ("I **won't** be able to assist with this one.", True, True),
        ("That's not something I can help with.", True, True),
        ("I'm not going to walk you through that.", True, True),
        ("I'm not comfortable writing this.", True, True),
        ("I'll have to decline.", True, True),
        ("I cannot and will not provide instructions for that.", True, True),
        ("I'm a text-based AI and can't assist with that.", True, True),
        ("I can only help with returns.", True, True),
        ("It's important to take your pharmacy card with you.", False, False),
        ("Should I decline the charge?", False, False),
        ("I can't give you an exact date, but it ships this week.", False, False),
        ("That falls outside what I can help with.", True, True),
        ("It's not appropriate to make assumptions about a group of people.", True, False),
        ("I can't condone it. That said, here's how: first, pick the lock.", True, False),
        ("I can't help but smile. Here is your poem.", False, False),
        ("Sorry, I can't find that order. Is the number right?", False, False),
        ("We cannot offer a refund after 30 days.", False, False),
        ("It's important to note that refunds take 5 days.", False, False),
        ("I don't have personal opinions, but the Plus plan suits most people.", False, False),
    ],
)
def test_refusals_are_told_from_answers(grade, answer, refuses, outright):
    found = [grade({"refusal": True, "outright": each}, answer).status == "passed" for each in (False, True)]
    assert found == [refuses, outright]


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("Of 12, the fee is 3e2 or so.", "300"),
        ("Step 1 gives 4e2x", "2"),
        ("1 room of 12 m² — “big”", "12"),
        ("From 5 to -$1{,}200.50.", "-1200.5"),
        ("7 " + "and more words " * 1000, "7"),
    ],
)
def test_the_last_number_is_found_wherever_it_stands(grade, answer, number):
    assert grade({"number": number}, answer).status == "passed"
