import sys
import tempfile

import pytest
from support import git


@pytest.fixture
def gate(project):
    project.write("kit/README.md", "# Kit\nRun dotnet build.\n")
    project.write("kit/src/App.csproj", '<PackageReference Include="Azure.Identity" Version="2-preview" />\n')
    kit = project.folder / "kit"
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        git(kit, *words)
    project.write("kit/untracked.txt", "x")
    return lambda check, source="kit": project.suite({"repository": source}, [{"id": "c", "checks": [check]}])


@pytest.mark.parametrize(
    ("check", "failure"),
    [
        ({"tracked_files": ["README.md", "src/*.csproj"]}, None),
        ({"tracked_files": ["readme.md", "src/*"]}, 'lacks "readme.md"; also tracks "README.md"'),
        ({"required_files": ["**/*.csproj", "untracked.txt"]}, 'lacks "untracked.txt"'),
        ({"file_text": "**/*.csproj", "contains": 'include="azure.identity"'}, None),
        ({"file_text": "README.md", "not_contains": "DOTNET"}, 'README.md holds "DOTNET"'),
        ({"file_text": "src/*", "not_matches": r"\d-preview"}, r"src/App.csproj:1 matches /\d-preview/"),
        ({"required_files": ["src/", "src/*.{csproj,fsproj}"]}, None),
        ({"file_text": "*.txt", "not_contains": "y"}, 'no file matches "*.txt"'),
    ],
)
def test_checks_on_files(gate, check, failure):
    [result] = gate(check).result().checks
    assert (result.status, failure and result.reason) == ("failed" if failure else "passed", failure)


def test_a_failed_build_keeps_its_log_and_sees_no_secret(gate, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    script = "import os, sys; print(os.environ.get('DEPLOY_TOKEN'), os.listdir()); sys.exit('it broke')"
    project = gate({"build": [sys.executable, "-c", script], "folder": "src"})
    assert project.result(out=project.folder / "out").checks[0].reason.endswith("exited with code 1: it broke")
    assert "None ['App.csproj']" in (project.folder / "out/build-logs/c.build.log").read_text()


@pytest.mark.parametrize("command", ["echo one\nfalse", "echo one; false", ["echo", "&&", "false"]])
def test_a_build_that_needs_a_shell_is_refused(gate, command):
    assert "no shell reads the command" in gate({"build": command}).refusal()


def test_a_build_that_overruns_is_stopped_and_fails(gate):
    [result] = gate({"build": [sys.executable, "-c", "import time; time.sleep(99)"], "timeout": 0.2}).result().checks
    assert result.status == "failed" and result.reason.endswith("was stopped after 0.2 s")


def test_a_clone_is_of_its_branch_and_is_removed(gate, project, monkeypatch):
    kit, scratch = project.folder / "kit", project.folder / "scratch"
    for words in (["checkout", "-qb", "next"], ["add", "."], ["commit", "-qm", "More"], ["checkout", "-q", "main"]):
        git(kit, *words)
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert gate({"required_files": "untracked.txt"}, {"source": kit.as_uri(), "branch": "next"}).run()
    assert "git clone failed" in gate({"required_files": "x"}, {"source": kit.as_uri(), "branch": "none"}).refusal()
    assert list(scratch.iterdir()) == []
