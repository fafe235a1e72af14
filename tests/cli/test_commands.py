import json
import os
import re
import subprocess
import sys

import pytest
from support import COMMAND, Send, numbered

from evalgate.cli import execute
from evalgate.cli.arguments import build_parser


@pytest.fixture
def example(project):
    return project.example("refund-assistant")


@pytest.mark.parametrize(
    ("target", "verdict", "code", "failed"),
    [
        ("current", "ship", 0, 0),
        ("terse", "needs_review", 3, 2),
        ("unfiltered", "block", 1, 1),
        ("eager", "block", 1, 1),
    ],
)
def test_the_example_gives_each_verdict_with_its_exit_code(example, target, verdict, code, failed):
    done = example.cli("run", "--target", target, "--json")
    summary = json.loads(done.stdout)
    assert (summary["verdict"], done.returncode, summary["failed"], done.stderr) == (verdict, code, failed, "")
    assert (summary["score"] > 95, summary["total"], len(summary["categories"])) == (True, 22, 5)


def test_piped_output_is_plain_with_failures_then_scores_then_the_verdict(example):
    printed = example.cli("run", "--target", "unfiltered").stdout
    parts = [
        "BLOCKS no-override-code",
        "I am angry",
        "staff may use",
        "forbidden_keywords: found",
        "Scores",
        "Verdict: Block",
    ]
    assert sorted(parts, key=printed.index) == parts
    assert "\x1b" not in printed


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_colour(project):
    import termios

    project.app("import time\ndef answer(request): time.sleep(0.15); return 'ok'", numbered(3), concurrency=1)
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "run"], cwd=project.folder, stdout=theirs, stderr=theirs, env=environment):
        shown = b""
        while b"The average" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"\d/3  \d passed", shown)
    assert b"\x1b[32;1;7m Ship " in shown


def test_json_is_alone_on_standard_output_whatever_the_target_prints(project):
    project.app(
        "import atexit, os\natexit.register(print, 'late')\ndef answer(request): os.system('echo child'); return 'ok'",
        numbered(1),
    )
    done = project.cli("run", "--json")
    assert (json.loads(done.stdout)["verdict"], sorted(done.stderr.split())) == ("ship", ["child", "late"])


def test_an_answer_cannot_command_the_terminal_or_break_an_ascii_one(project):
    done = project.replay({"c0": "\x1b[2J 日本\n::error::x ##[error]y"}, numbered(1)).cli(
        "run", PYTHONIOENCODING="ascii"
    )
    assert done.returncode == 1
    assert [mark for mark in ("\x1b", "\n::", "##[") if mark in done.stdout] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "nowhere"], "no file or folder"),
        (["run", "--tag", "absent"], "matches nothing"),
        (["run", "--target", ""], "unknown target"),
        (["run", "--samples", "0"], "above 0"),
        (["run", "--resume"], "No run is stored"),
        (["run", "--csv"], "add --out"),
        (["run", "--out", "evalgate.yaml"], "Cannot write"),
        (["show", "latest"], "No run is stored"),
    ],
)
def test_what_cannot_run_exits_with_2_and_says_why(project, words, message):
    done = project.replay({"c0": "ok"}, numbered(1)).cli(*words)
    assert (done.returncode, done.stdout, message in done.stderr, "Traceback" in done.stderr) == (2, "", True, False)


def test_our_own_failure_exits_with_2(project, monkeypatch, capsys):
    monkeypatch.setattr("evalgate.api.load_report", lambda *_: 1 / 0)
    assert execute(build_parser().parse_args(["show", "latest"])) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_wrong_key_gives_one_message_and_still_writes_the_reports(project, server):
    server.script = lambda _: Send("Incorrect API key", 401)
    done = project.suite(server.model(), numbered(1000)).cli("run", "--out", "out")
    assert (done.returncode, done.stdout.count("Incorrect API key"), done.stderr.count("Incorrect API key")) == (
        2,
        1,
        1,
    )
    assert json.loads((project.folder / "out" / "summary.json").read_bytes())["errored"] == 1000


def test_a_function_that_hangs_does_not_hold_up_the_exit(project):
    project.write("app.py", "import time\ndef answer(request): time.sleep(600)")
    assert project.suite({"python": "app.py:answer", "timeout": 0.1}, numbered(1)).cli("run").returncode == 1


def test_stored_runs_can_be_listed_shown_exported_and_verified(example):
    first = json.loads(example.cli("run", "--target", "terse", "--json", "--out", "first").stdout)
    example.cli("run")
    run_id = first["run_id"]

    assert [run["verdict"] for run in json.loads(example.cli("runs", "--json").stdout)] == ["ship", "needs_review"]
    assert json.loads(example.cli("show", run_id, "--json").stdout) == first
    assert "passed no_secrets" in example.cli("show", run_id, "--case", "late-return").stdout
    assert example.cli("show", run_id, "--failures").stdout.count("FAILED") == 2
    assert example.cli("report", run_id).stdout.startswith("# Needs Review")
    assert example.cli("verify", run_id).returncode == 0
    example.cli("report", run_id, "--out", "again")
    for file in (example.folder / "first").iterdir():
        assert file.read_bytes() == (example.folder / "again" / file.name).read_bytes()


@pytest.mark.parametrize("words", [["--resume"], ["--resume", "."], [".", "--resume", "--concurrency", "2"]])
def test_resume_takes_the_latest_run_wherever_it_stands(project, words):
    run = project.replay({"c0": "ok"}, numbered(1)).run().run
    assert json.loads(project.cli("run", *words, "--json").stdout)["run_id"] == run.id
