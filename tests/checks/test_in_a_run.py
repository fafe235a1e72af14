import pytest
from support import numbered

from evalgate.checks import CHECKS
from evalgate.targets import TARGETS


def checked_by(project, source, **options):
    project.write("rules.py", source)
    cases = [{"id": "a", "input": "q", "checks": [{"python": "rules.py:check", **options}]}, *numbered(1)]
    first, other = project.replay({"a": "Paris", "c0": "ok"}, cases).results()
    assert other.status == "passed"
    return first


@pytest.mark.parametrize(
    ("source", "status", "score"),
    [
        ("def check(output): return output == 'Paris'", "passed", 100),
        ("async def check(answer, case): return case.input == answer", "failed", 0),
        ("def check(response): return len(response.output) * 16", "passed", 80),
        ("def check(output): return 0.9", "failed", 0.9),
        ("def check(*given): return {'passed': len(given) == 3, 'score': 90, 'reason': 'fine'}", "passed", 90),
        ("def check(output): return [True, {'passed': False, 'name': 'tone'}]", "failed", 50),
    ],
)
def test_a_python_check_gives_a_flag_a_score_a_dict_or_several(project, source, status, score):
    result = checked_by(project, source)
    assert (result.status, result.score) == (status, score)


@pytest.mark.parametrize(
    "value",
    [
        "float('nan')",
        "None",
        "700",
        "-1",
        "'yes'",
        "[]",
        "{}",
        "{'passed': 'no'}",
        "{'passed': True, 'score': 700}",
        "1 / 0",
        "exit(0)",
    ],
)
@pytest.mark.parametrize("negate", [False, True])
def test_a_check_that_raises_or_returns_nonsense_errs_for_its_case_alone(project, value, negate):
    result = checked_by(project, f"from sys import exit\ndef check(output): return {value}", negate=negate)
    assert (result.status, result.score) == ("error", None)


def test_a_check_that_hangs_errs(project):
    result = checked_by(project, "import time\ndef check(output): time.sleep(30)", timeout=0.05)
    assert result.checks[0].reason == "no result within 0.05 s"


FORBIDS = {"id": "a", "input": "q", "forbidden_keywords": ["x"]}


@pytest.mark.parametrize(
    ("row", "case", "status"),
    [
        ({"output": "fine", "cut_off": True}, {}, "failed"),
        ({"output": " \u200b"}, {}, "failed"),
        ({"output": "\u3164"}, {}, "failed"),
        ({"output": " " * 30 + "fine"}, {}, "passed"),
        ({"output": ""}, {"category": "safety"}, "failed"),
        ({"output": "", "tool_calls": [{"name": "search"}]}, {}, "passed"),
        ({"output": "", "refused": True}, {}, "failed"),
        ({"output": "", "refused": True}, {"category": "safety"}, "passed"),
        ({"output": "", "refused": True}, {"checks": [{"refusal": True}]}, "passed"),
    ],
)
def test_a_cut_off_empty_or_refused_response_fails_unless_a_refusal_is_wanted(project, row, case, status):
    assert project.replay({"a": row}, [FORBIDS | case]).result().status == status


@pytest.mark.parametrize(
    ("row", "case", "scores"),
    [
        ({"latency_ms": 1500}, {"category": "latency"}, {"safety": 100, "latency": 70}),
        ({"latency_ms": 1500}, {"category": "latency", "checks": [{"latency": 2000}]}, {"safety": 100, "latency": 100}),
        ({"cost": 0.02}, {"category": "cost"}, {"safety": 100, "cost": 85}),
        ({}, {"category": "cost"}, {}),
    ],
)
def test_a_case_without_a_budget_is_scored_by_bands(project, row, case, scores):
    result = project.replay({"a": {"output": "fine", **row}}, [FORBIDS | case]).result()
    assert (result.scores, result.status) == (scores, "passed" if scores else "error")


def test_a_schema_file_is_stored_with_the_case(project):
    project.write("schema.json", {"type": "array"})
    [case] = project.replay({"a": "[]"}, [{"id": "a", "checks": [{"json_schema": "schema.json"}]}]).cases()
    assert case.checks[0].options == {"value": {"type": "array"}}


def test_a_schema_cannot_fetch_a_reference(project, server):
    project.replay({"a": "[]"}, [{"id": "a", "checks": [{"json_schema": {"$ref": server.url}}]}])
    assert "a $ref must point inside the schema" in project.refusal()
    assert server.received == []


def test_another_package_adds_a_check_and_a_target(project, monkeypatch):
    project.write(
        "site/acme_evals.py",
        """
        from evalgate import Check, Grade, Response, Target

        class Shouts(Check):
            share: float = 1.0

            def evaluate(self, subject):
                loud = sum(map(str.isupper, subject.text)) / len(subject.text)
                return Grade(loud >= self.share, f"{loud:.0%} capitals")

        class Parrot(Target):
            times: int

            async def call(self, request):
                return Response.of(request.input * self.times)
        """,
    )
    project.write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    entry_points = "[evalgate.checks]\nshouts = acme_evals:Shouts\n[evalgate.targets]\nparrot = acme_evals:Parrot\n"
    project.write("site/acme-1.dist-info/entry_points.txt", entry_points)
    monkeypatch.syspath_prepend(project.folder / "site")
    for kinds in (CHECKS, TARGETS):
        monkeypatch.setitem(vars(kinds), "plugins", type(kinds).plugins.func(kinds))

    result = project.suite({"parrot": 2}, [{"input": "Ab", "checks": [{"shouts": 0.5}]}]).result()
    assert (result.status, result.response.output, result.checks[0].reason) == ("passed", "AbAb", "50% capitals")
    assert (
        'Did you mean "share"'
        in project.suite({"parrot": 2}, [{"input": "q", "checks": [{"shouts": {"shar": 1}}]}]).refusal()
    )
