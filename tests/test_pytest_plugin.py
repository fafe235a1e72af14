import json
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import Project, Send, numbered, tool_call

import evalgate
from evalgate import EvalGateError, Response, assert_passes
from evalgate.suite.file import FILE_NAMES

APP = """
    import os, pathlib
    def answer(request):
        with pathlib.Path(__file__).with_name('calls').open('a', encoding='utf-8') as calls:
            calls.write(request.id + '\\n')
        if request.input == 'raise':
            raise ValueError('out of stock')
        if request.input == 'die':
            os._exit(1)
        return 'wrong' if request.input == 'fail' else 'ok'
    """
KNOWN = {"reason": "The old prompt.", "until": "2999-01-01"}


def case(case_id, text="q", **fields):
    return {"id": case_id, "input": text, "expected_keywords": ["ok"], **fields}


def calls(project):
    path = project.folder / "calls"
    return sorted(path.read_text("utf-8").splitlines()) if path.exists() else []


class Tested(NamedTuple):
    __test__ = False
    code: int
    outcomes: dict
    printed: str


@pytest.fixture
def test(project, monkeypatch, capsys):
    """Runs pytest in the project, in this process."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "200")

    def run(*words):
        outcomes = {}

        class Watcher:
            def pytest_runtest_logreport(self, report):
                if report.when == "call" or not report.passed:
                    kind = "error" if report.failed and report.when != "call" else report.outcome
                    outcomes[report.nodeid.partition("::")[2]] = "xfailed" if hasattr(report, "wasxfail") else kind

        quiet = ["-p", "evalgate.pytest_plugin", "--capture=sys", "--assert=plain", "--import-mode=importlib", "-ra"]
        code = pytest.main([*quiet, *words], [Watcher()])
        return Tested(code, outcomes, "".join(capsys.readouterr()))

    return run


def test_a_suite_is_a_test_for_each_case_and_one_for_the_verdict_from_one_stored_run(project, test):
    project.app(APP, [case("a"), case("b")])
    code, outcomes, printed = test("evalgate.yaml")
    assert (code, list(outcomes.items())) == (0, [("a", "passed"), ("b", "passed"), ("verdict", "passed")])
    assert calls(project) == ["a", "b"]
    assert f"evalgate.yaml: Ship; 2 passed of 2; run {evalgate.load_report(path=project.folder).run.id}." in printed


def test_the_cases_are_in_flight_together(project, test):
    source = """
        import asyncio
        everyone = asyncio.Barrier(8)
        async def answer(request):
            await asyncio.wait_for(everyone.wait(), 20)
            return 'ok'
        """
    project.app(source, numbered(8))
    assert test("evalgate.yaml").code == 0


def test_a_failure_shows_the_input_the_answer_and_the_cause_and_no_traceback(project, test):
    project.app(APP, [case("a", "fail")])
    code, outcomes, printed = test("evalgate.yaml")
    assert (code, outcomes) == (1, {"a": "failed", "verdict": "failed"})
    for line in (
        "Input      fail",
        "Answer     wrong",
        'Why        expected_keywords: did not find "ok"',
        "Verdict: Block",
    ):
        assert line in printed
    assert "nodes.py" not in printed


@pytest.mark.parametrize("words", [(), (".",), ("evalgate.yaml", "--collect-only"), ("--evalgate", "--setup-only")])
def test_no_call_is_made_unless_a_suite_is_asked_to_run(project, test, words):
    project.app(APP, [case("a")]).write("test_own.py", "def test_own(): pass")
    code, outcomes, _ = test(*words)
    assert (code, calls(project), outcomes.keys() - {"test_own"}) == (0, [], set())
    assert not (project.folder / ".evalgate").exists()


def test_a_test_run_without_a_suite_imports_none_of_the_engine_and_compiles_none_again(project):
    source = """
        import sys
        def test_modules():
            ours = {name for name in sys.modules if name.startswith(("evalgate", "msgspec"))}
            assert ours == {"evalgate", "evalgate.core", "evalgate.core.version", "evalgate.pytest_plugin"}
        def test_rewriting():
            import evalgate.core.errors
            assert "@pytest_ar" not in vars(evalgate.core.errors)
        """
    project.app(APP, [case("a")]).write("test_own.py", source)
    project.write(
        "conftest.py", "import pytest\npytest.register_assert_rewrite('evalgate.core.errors')"
    )  # as a wheel is
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "evalgate"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout


def test_suites_are_found_by_the_flag_by_testpaths_or_by_any_name_with_the_flag(project, test):
    project.app(APP, [case("a")])
    assert list(test("--evalgate").outcomes) == ["a", "verdict"]
    project.write("pytest.ini", "[pytest]\ntestpaths = evalgate.yaml")
    assert list(test().outcomes) == ["a", "verdict"]
    (project.folder / "evalgate.yaml").rename("smoke.yaml")
    assert (test("smoke.yaml").code, test("smoke.yaml", "--evalgate").code) == (4, 0)


def test_the_plugin_knows_each_name_of_a_suite(project, test):
    for name in FILE_NAMES:
        project.write(name, {"targets": {"dry": {"simulator": {}}}, "cases": [case("a")]})
    assert "6 tests collected" in test("--evalgate", "--collect-only").printed


def test_the_flag_with_no_suite_is_not_green(project, test):
    project.write("test_own.py", "def test_own(): pass")
    code, _, printed = test("--evalgate")
    assert (code, "--evalgate found no evalgate.yaml" in printed) == (4, True)


def test_a_mistake_in_the_suite_is_a_collection_error_with_its_place(project, test):
    project.app(APP, [case("a", priority="urgent")])
    code, outcomes, printed = test("--evalgate")
    assert (code, outcomes) == (2, {})
    assert 'evalgate.yaml:14: unknown priority "urgent"' in printed and "Traceback" not in printed


def test_a_selection_calls_only_its_cases_and_cannot_ship(project, test):
    project.app(APP, [case("one", tags=["refunds"]), case("two", category="safety"), case("three")])
    code, outcomes, printed = test("evalgate.yaml", "-k", "refunds or safety")
    assert (code, list(outcomes), calls(project)) == (0, ["one", "two"], ["one", "two"])
    assert "Needs Review" in printed and "this run cannot ship" in printed
    code, outcomes, _ = test("evalgate.yaml", "-k", "not three")
    assert (code, outcomes["verdict"]) == (1, "failed")


def test_the_verdict_alone_runs_every_case(project, test):
    project.app(APP, [case("a"), case("b", "fail")])
    assert (test("evalgate.yaml::verdict").outcomes, calls(project)) == ({"verdict": "failed"}, ["a", "b"])


def test_any_id_names_one_test_and_several_names_share_a_run(project, test):
    names = {"verdict": "case[verdict]", "a::b": "case[a::b]", "case[verdict]": "case[case[verdict]]", "é [1]": "é [1]"}
    project.app(APP, list(map(case, names)))
    outcomes = test(*(f"evalgate.yaml::{name}" for name in names.values())).outcomes
    assert (outcomes, calls(project)) == (dict.fromkeys(names.values(), "passed"), sorted(names))


def test_a_known_failure_is_expected_until_it_expires_or_errs(project, test):
    cases = [case("a"), case("known", "fail", known_failure=KNOWN), case("mended", known_failure=KNOWN)]
    project.app(APP, cases)
    code, outcomes, printed = test("evalgate.yaml")
    assert (code, outcomes["known"], outcomes["mended"], "The old prompt." in printed) == (0, "xfailed", "passed", True)
    assert test("evalgate.yaml", "--runxfail").outcomes["known"] == "failed"
    project.write("own.py", "def check(*_): raise ValueError")
    old = case("old", "fail", known_failure=KNOWN | {"until": "2001-01-01"})
    project.app(APP, [old, case("errs", "fail", known_failure=KNOWN, checks=[{"python": "own.py:check"}])])
    assert test("evalgate.yaml").outcomes == {"old": "failed", "errs": "error", "verdict": "failed"}


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.sampled_from(["ok", "ok", "wrong", "banned", None]), st.booleans()), min_size=1, max_size=4),
    st.sampled_from([{}, {"min_pass_rate": 0.5, "ship_score": 50, "block_score": 10}, {"ai_only": True}]),
    st.sampled_from([(), ("-x",)]),
)
def test_pytest_is_green_exactly_when_the_suite_ships_and_an_error_is_never_excused(project, test, rows, policy, words):
    cases = [
        case(f"c{n}", forbidden_keywords=["banned"], known_failure=KNOWN if is_known else None)
        for n, (_, is_known) in enumerate(rows)
    ]
    project.replay({f"c{n}": output for n, (output, _) in enumerate(rows)}, cases, policy=policy)
    code, outcomes, _ = test("evalgate.yaml", *words)
    assert code == (0 if project.run() else 1)
    assert words or all((outcomes[f"c{n}"] == "error") == (output is None) for n, (output, _) in enumerate(rows))


def test_a_failure_that_the_policy_ships_with_is_shown_and_is_not_red(project, test):
    project.app(APP, [*numbered(9), case("a", "fail")], policy={"min_pass_rate": 0.9})
    code, outcomes, printed = test("evalgate.yaml")
    assert (code, outcomes["a"], "the policy ships with that" in printed) == (0, "xfailed", True)


def test_x_stops_paying_at_the_first_block_and_blames_the_right_case(project, test):
    project.app(APP, [*numbered(5), case("bad", "fail", category="safety")], concurrency=1)
    code, outcomes, _ = test("evalgate.yaml", "-x")
    assert (code, calls(project), outcomes.pop("bad"), set(outcomes.values())) == (1, ["bad"], "failed", {"skipped"})


def test_a_run_that_stops_or_cannot_start_is_an_error_of_every_test(project, server, test):
    server.script = lambda _: Send({"error": {"message": "wrong key"}}, 401)
    project.suite(server.model(), numbered(30), concurrency=1)
    for words, cause in (((), "wrong key"), (("--evalgate-baseline=nowhere",), "nowhere")):
        code, outcomes, printed = test("evalgate.yaml", "--tb=no", *words)
        assert (code, len(outcomes), set(outcomes.values()), cause in printed) == (1, 31, {"error"}, True)
    assert len(server.received) < 30


def test_a_run_that_is_cut_short_is_not_started_again_by_the_next_test(project, test, monkeypatch):
    started = []
    monkeypatch.setattr("evalgate.api.run", lambda *_, **__: (started.append(1), pytest.fail("Timeout")))
    project.app(APP, numbered(2))
    assert (set(test("evalgate.yaml").outcomes.values()), started) == ({"error"}, [1])


def test_options_reach_the_run_and_each_suite_has_its_own_reports(project, test):
    for name in ("one", "two"):
        suite = {"targets": {"dry": {"simulator": {}}, "app": {"python": "app.py:answer"}}, "cases": [case("a")]}
        Project(project.folder / name).app(APP, []).write("evalgate.yaml", suite)
    assert test("--evalgate", "--evalgate-target=app", "--evalgate-samples=3", "--evalgate-out=out").code == 0
    for name in ("one", "two"):
        summary = json.loads((project.folder / "out" / name / "evalgate" / "summary.json").read_text())
        assert (summary["suite"], summary["target"], summary["calls"]["target"]) == (name, "app", 3)
    assert test("one", "--evalgate").outcomes["verdict"] == "failed"  # a simulator does not ship


def test_xdists_workers_share_one_run(project, test):
    project.app(APP, [*numbered(6), case("bad", "fail"), case("broken", "raise")])
    code, outcomes, printed = test("evalgate.yaml", "-p", "xdist.plugin", "-n2")
    assert (code, outcomes["c5"], outcomes["bad"], outcomes["broken"]) == (1, "passed", "failed", "error")
    assert [call for call in calls(project) if call != "broken"] == ["bad", *(f"c{n}" for n in range(6))]
    assert printed.count("evalgate.yaml: Needs Review; 6 passed, 1 failed, 1 errored of 8") == 1


def test_a_worker_that_dies_in_the_run_leaves_errors_and_no_second_run(project, test):
    project.app(APP, [case("a", "die"), *numbered(3)], concurrency=1)
    code, outcomes, _ = test("evalgate.yaml", "-p", "xdist.plugin", "-n2", "--max-worker-restart=0")
    assert (code, calls(project), set(outcomes.values())) == (1, ["a"], {"error"})


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return project


def test_a_response_that_passes_gives_its_result_and_nothing_is_stored(here):
    result = assert_passes("Within 30 days.", {"regex": r"\d+ days"}, {"number": 30}, forbidden_keywords=["always"])
    assert ([check.name for check in result.checks], result.score) == (["forbidden_keywords", "regex", "number"], 100)
    assert list(here.folder.iterdir()) == []


def test_a_response_that_fails_names_every_cause_and_no_secret(here, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2hunter2")
    with pytest.raises(AssertionError) as caught:
        assert_passes("Always! hunter2hunter2hunter2", {"contains": "30 days"}, forbidden_keywords="always", input="Hi")
    assert [part for part in ("30 days", 'found "always"', "Input      Hi") if part not in str(caught.value)] == []
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "response",
    [
        {"output": "Done.", "tool_calls": [{"name": "refund"}]},
        {"messages": [{"role": "assistant", "content": "Done.", "tool_calls": [tool_call("refund")]}]},
        Response.of("Done.", tool_calls=[{"name": "refund"}]),
    ],
)
def test_a_response_may_bring_its_tool_calls(here, response):
    assert_passes(response, {"tools": {"expected": ["refund"]}})
    with pytest.raises(AssertionError, match="refund"):
        assert_passes(response, {"tools": {"forbidden": ["refund"]}})


@pytest.mark.parametrize(
    ("response", "checks", "message"),
    [
        ("ok", [], "the case has no check"),
        ("ok", [{"contians": "ok"}], 'Did you mean "contains"'),
        ("ok", [{"tools": {"forbidden": ["refund"]}}], "tools: "),
        ("ok", [{"rubric": "Is kind."}], "no judge is configured"),
        (None, [{"not_contains": "x"}], "it is a NoneType"),
        ({"output": None}, [{"not_contains": "x"}], "null"),
    ],
)
def test_what_cannot_be_checked_is_neither_a_pass_nor_a_failure(here, response, checks, message):
    with pytest.raises(EvalGateError, match=message):
        assert_passes(response, *checks)


def test_an_empty_answer_fails_and_a_stray_keyword_is_refused(here):
    with pytest.raises(AssertionError, match="empty"):
        assert_passes("", {"not_contains": "x"})
    with pytest.raises(TypeError, match='Did you mean "forbidden_keywords"'):
        assert_passes("x", forbiden_keywords=["x"])


def test_a_judged_assertion_asks_the_judge_of_the_suite(judged, server):
    folder = judged([{"contains": "never in the answer"}], {"passed": True}, {"passed": False}).folder
    assert_passes("Refunds take 30 days.", {"rubric": "Is kind."}, suite=folder)
    with pytest.raises(AssertionError, match="rubric"):
        assert_passes("Refunds take 30 days.", {"rubric": "Is kind."}, suite=folder)
    server.script = lambda _: Send({"error": {"message": "wrong key"}}, 401)
    with pytest.raises(EvalGateError, match="wrong key"):
        assert_passes("Refunds take 30 days.", {"rubric": "Is kind."}, suite=folder)


@pytest.mark.parametrize("words", [(".", "evalgate.yaml"), ("evalgate.yaml", ".")])
def test_a_suite_that_is_named_beside_its_folder_is_run(project, test, words):
    project.app(APP, [case("a", "fail")])
    assert test(*words).outcomes == {"a": "failed", "verdict": "failed"}


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n1")])
def test_a_suite_outside_the_folders_that_are_searched_is_not_one_that_was_found(project, test, workers):
    project.app(APP, [case("a", "fail")])
    project.write("others/test_other.py", "def test_other(): pass")
    code, _, printed = test("--evalgate", "others", *workers)
    assert (code != 0, "--evalgate found no evalgate.yaml in others" in printed) == (True, True)


def test_a_named_suite_is_never_passed_over(project, test):
    project.write("build/evalgate.yaml", "cases: []")
    project.write("test_beside.py", "def test_beside(): pass")
    code, _, printed = test(".", "build/evalgate.yaml")
    assert (code != 0, "evalgate.yaml" in printed) == (True, True)


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n1")])
def test_a_suite_of_another_name_beside_its_folder_runs_or_asks_for_the_flag(project, test, workers):
    project.app(APP, [case("a")]).write("test_named.py", "def test_named(): pass")
    (project.folder / "evalgate.yaml").rename("smoke.yaml")
    code, _, printed = test(".", "smoke.yaml", *workers)
    assert (code != 0, "smoke.yaml" in printed, "Add --evalgate" in printed, calls(project)) == (True, True, True, [])
    assert (test(".", "smoke.yaml", "--evalgate", *workers).code, calls(project)) == (0, ["a"])


def test_a_named_file_that_is_data_or_another_plugins_is_left_alone(project, test):
    source = """
        import pytest
        class Theirs(pytest.Item):
            def runtest(self): pass
        class TheirFile(pytest.File):
            def collect(self): yield Theirs.from_parent(self, name="theirs")
        def pytest_collect_file(file_path, parent):
            if file_path.name == "theirs.yaml": return TheirFile.from_parent(parent, path=file_path)
        """
    project.write("conftest.py", source)
    project.write("theirs.yaml", "targets: {a: 1}")
    project.write("data.json", '{"cases": [], "targets": [2]}')
    assert test(".", "theirs.yaml", "data.json")[:2] == (0, {"theirs": "passed"})


@pytest.mark.parametrize("option", ["target=a", "baseline=b", "samples=2", "concurrency=2", "max-cost=0", "out=out"])
def test_an_option_of_a_run_with_no_suite_is_not_green(project, test, option):
    project.app(APP, [case("a")]).write("test_own.py", "def test_own(): pass")
    code, _, printed = test(f"--evalgate-{option}")
    assert (code, f"--evalgate-{option.partition('=')[0]} has no suite" in printed, calls(project)) == (4, True, [])


def test_a_standing_option_does_not_fail_a_run_of_other_tests(project, test):
    project.write("test_own.py", "def test_own(): pass")
    assert test("-o", "addopts=--evalgate-max-cost=2").code == 0
