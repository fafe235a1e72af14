import os
import sys
import time

import pytest
from support import numbered


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("def answer(request): return request.input + request['id']", "q0c0"),
        ("async def answer(request): return {'output': 'a', 'cost': 1, 'trace': 7}", "a"),
        ("def answer(request): return {'city': 'Paris'}", '{"city":"Paris"}'),
        ("from evalgate import Response\ndef answer(request): return Response.of('a', cost=1)", "a"),
        ("def answer(request): return 'é'.encode()", "é"),
        ("class A:\n    async def __call__(self, request): return 'a'\nanswer = A()", "a"),
        ("def answer(request): return 'a\\ud83d'", "a\ufffd"),
    ],
)
def test_a_function_returns_text_a_dict_or_a_response(project, source, output):
    assert project.app(source, numbered(1)).result().response.output == output


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError('x')", "KeyError: 'x' (at app.py:"),
        ("sys.exit(0)", "SystemExit"),
        ("raise StopIteration", "StopIteration"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("return None", "returned None"),
        ("return object()", "not text or JSON"),
        ("return {'output': 'ok', 'cost': -1}", "cost"),
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_that_misbehaves_errs_for_its_case_alone(project, kind, body, reason):
    source = f"import asyncio, sys\n{kind} answer(request):\n    if request.id == 'c0': {body}\n    return 'ok'"
    first, second = project.app(source, numbered(2)).results()
    assert (first.status, second.status) == ("error", "passed")
    assert reason in first.reason


def test_a_counting_target_gives_five_different_samples_each_with_its_own_request(project):
    source = """
        import itertools
        counter = itertools.count()
        def answer(request):
            request.vars['seen'].append(1)
            return f"{next(counter)} {request.session_id} {len(request.vars['seen'])}"
        """
    outputs = [
        r.response.output.split() for r in project.app(source, numbered(1, vars={"seen": []})).results(samples=5)
    ]
    assert [len(set(column)) for column in zip(*outputs, strict=True)] == [5, 5, 1]


def test_a_second_run_in_one_process_sees_an_edited_module(project):
    project.app("from helper import WORD\ndef answer(request): return WORD", numbered(1))
    for word in ("ok", "no"):
        project.write("helper.py", f"WORD = '{word}'")
        assert project.result().response.output == word


def test_a_function_in_a_package_can_use_relative_imports(project):
    project.write("bot/__init__.py", "WORD = 'ok'")
    project.write("bot/main.py", "from . import WORD\ndef answer(request): return WORD")
    for reference in ("bot/main.py:answer", "bot.main:answer"):
        assert project.suite({"python": reference}, numbered(1)).run()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def anser(request): pass", 'Did you mean "anser"'),
        ("import absent", "ModuleNotFoundError: No module named 'absent' (at app.py:1)"),
        ("def answer(): pass", "must take one argument"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused(project, source, message):
    assert message in project.app(source, numbered(1)).refusal()


def command(project, source, **options):
    project.write("bot.py", source)
    return project.suite({"command": [sys.executable, "bot.py"], **options}, numbered(1, input="日本"))


def test_a_commands_text_is_intact_under_a_cp1252_locale(project, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    monkeypatch.setenv("LC_ALL", "en_US.CP1252")
    result = command(project, "import json, sys\nprint('ﬂ', json.load(sys.stdin)['input'])").result()
    assert result.response.output == "ﬂ 日本"


def test_a_command_can_print_json(project):
    response = command(project, """print('{"output": "ok", "cost": 0.5}')""").result().response
    assert (response.output, response.cost) == ("ok", 0.5)


def test_a_command_that_exits_badly_is_an_error_whatever_it_printed(project):
    result = command(project, "print('ok')\nraise SystemExit('no index')").result()
    assert (result.status, result.reason) == ("error", "the command exited with code 1. no index")


def test_a_command_that_prints_without_end_is_an_error(project):
    assert "over 16 MB" in command(project, "while True: print('y' * 99999)").result().reason


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to end")
def test_a_command_that_times_out_is_ended_with_its_children(project):
    project.write("bot.sh", "(while true; do echo >> beats; sleep 0.02; done) &\nwait")
    assert (
        project.suite({"command": "sh bot.sh", "timeout": 0.3}, numbered(1))
        .result()
        .reason.startswith("no reply within 0.3 s")
    )
    beats = project.folder / "beats"
    size = beats.stat().st_size
    time.sleep(0.2)
    assert beats.stat().st_size == size


def test_a_program_that_does_not_exist_is_refused(project):
    assert "was not found" in project.suite({"command": [f".{os.sep}absent"]}, numbered(1)).refusal()


def test_the_simulator_answers_from_the_prompt_and_context_alone(project):
    case = {"input": "When is shipping free?", "context": ["Returns take a week.", "Shipping is free."]}
    one, other = (
        project.suite({"simulator": {}}, [case | {"expected_keywords": w}]).result() for w in ("free", "zebra")
    )
    assert one.response == other.response
    assert (one.response.output, one.response.cost) == ("Shipping is free. Returns take a week.", 0)


@pytest.mark.parametrize(
    "body", ["time.sleep(0.1)", "await asyncio.sleep(9)", "await asyncio.to_thread(time.sleep, 600)"]
)
def test_a_function_that_outlasts_its_time_out_cannot_pass(project, body):
    project.write("app.py", f"import asyncio, time\nasync def answer(request):\n try: {body}\n finally: return 'ok'")
    result = project.suite({"python": "app.py:answer", "timeout": 0.05}, numbered(1)).result()
    assert result.reason.startswith("no reply within 0.05 s")


def test_a_task_group_that_fails_inside_a_function_harms_no_other_case(project):
    source = """
        import asyncio
        async def step(request):
            assert int(request.id[1:]) % 3
        async def answer(request):
            async with asyncio.TaskGroup() as group:
                group.create_task(step(request))
            return 'ok'
        """
    assert project.app(source, numbered(9), concurrency=1).run().summary.counts == "6 passed, 3 errored of 9"
