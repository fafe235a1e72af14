"""The generated workflows, the action and the GitLab example, with their commands run as they are written."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support import ROOT, git, service

from evalgate.scaffold.init import Start

PROMPT = "prompts/system-prompt.txt"
OWN_WORKFLOW, GITLAB = re.findall(r"```yml\n(.*?)```", (ROOT / "docs/ci.md").read_text("utf-8"), re.S)


def results(ended):
    return {name: job.result for name, job in ended.items() if job.result != "success"}


def drop_the_security_pack(repository):
    (repository.folder / "cases/security.yaml").unlink()
    return repository


def test_actionlint_passes_every_variant(repository, tmp_path):
    program = service(shutil.which("actionlint"), "put actionlint on PATH; see CONTRIBUTING.md")
    top = repository.init().folder
    sources = [None, "git+https://forge.example/acme/evalgate.git@0a1b2c"]
    for n, (secrets, install, place) in enumerate(itertools.product([[], ["MY_KEY"]], sources, ["s", "it's: a #/é"])):
        Start(
            top / f"{place}{n}", {"production": True, "reviewers": True, "secrets": secrets, "install": install}
        ).write()
    repository.write("theirs/evals/scenarios/a.jsonl", [{"id": "a", "area": "refunds", "userInput": "Hello"}])
    Start(top / "theirs", {"workflow": True}).write()
    repository.write("tools/evalgate/action.yml", (ROOT / "action.yml").read_bytes())
    repository.write(".github/workflows/own.yml", OWN_WORKFLOW)
    assert len(list(top.glob(".github/workflows/*"))) == 19
    done = subprocess.run([program], cwd=top, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_pull_request_that_adds_the_suite_ships_even_if_the_comment_cannot_be_posted(repository, runner, github):
    git(repository.folder, "init", "--quiet", "--initial-branch=main")
    repository.branch().init(reviewers=True).commit()
    github.is_read_only = True
    ended = runner.workflow()
    assert results(ended) == {"approve": "skipped"}
    assert "::warning title=EvalGate::The comment was not posted" in ended["gate"].log
    assert "t0ken" not in ended["gate"].log
    assert ("EvalGate: Ship" in ended["gate"].summary, github.comments) == (True, [])


def test_a_block_is_annotated_and_survives_an_approval_and_a_rerun(repository, runner, github, tmp_path):
    mended = tmp_path / "mended"
    start = f"""def answer(request):
    print("::error::planted")
    if __import__("os").path.exists({str(mended)!r}):
        request["prompt"] = request["prompt"].replace("90", "30")"""
    repository.init().edit("stand_in.py", "def answer(request):", start)
    repository.branch().edit(PROMPT, "30 days", "90 days @everyone <img>").commit()
    github.approve()
    ended = runner.workflow()
    assert results(ended) == {"suite": "failure", "approve": "skipped", "gate": "failure"}
    obeyed = re.sub(r"(?s)::stop-commands::(\w+)\n.*\n::\1::\n", "", ended["suite"].log)
    assert "::error title=return-window%3A failed,file=cases/support.yaml,line=2::expected_keywords" in obeyed
    assert ("planted" in ended["suite"].log, "planted" in obeyed) == (True, False)
    assert "The change broke 1 case: return-window" in ended["suite"].summary
    assert "Before     The return period is 30 days." in ended["suite"].log
    [comment] = github.comments
    assert "## EvalGate: Block" in comment["body"]
    assert not re.search("@everyone|<img", re.sub(r"(?s)```text.*?```", "", comment["body"]))

    mended.touch()
    assert (runner.workflow(again=["suite", "gate"])["gate"].result, len(github.comments)) == ("failure", 1)


def test_a_change_of_base_starts_a_run_and_no_edit_skips_a_job(repository):
    written = yaml.safe_load((repository.init().folder / ".github/workflows/evalgate.yml").read_text())
    assert written[True]["pull_request"] == {"types": ["opened", "synchronize", "reopened", "edited"]}  # `on` is True
    conditions = {name: job.get("if", "always()") for name, job in written["jobs"].items() if name != "approve"}
    assert set(conditions.values()) == {"always()"}


def test_needs_review_is_cleared_only_by_someone_who_approved(repository, runner, github):
    drop_the_security_pack(repository.init().branch()).commit()
    github.approve(environment="staging")
    github.approve("rejected")
    ended = runner.workflow()  # as in an environment that nobody protected
    assert results(ended) == {"gate": "failure"}
    assert "Give the environment evalgate-review required reviewers" in ended["gate"].log
    assert "A maintainer can clear it" in ended["report"].summary

    github.approve()
    assert results(runner.workflow(again=["gate"])) == {}
    [comment] = github.comments
    assert "## EvalGate: Needs Review, cleared by ada" in comment["body"]


def test_a_missing_secret_is_never_green(repository, runner, github):
    repository.init(secrets=["SHOP_KEY"], reviewers=True).branch().edit(PROMPT, "one sentence", "a sentence").commit()
    github.approve()
    ended = runner.workflow()
    assert results(ended) == {"suite": "failure", "review": "failure", "approve": "skipped", "gate": "failure"}
    assert "SHOP_KEY is not set" in ended["suite"].log
    assert "OPENAI_API_KEY is not set" in ended["review"].log
    assert "## EvalGate: Could not run" in github.comments[0]["body"]


def test_the_daily_scan_fails_on_a_finding_once(repository, runner):
    repository.init(production=True).commit()
    first, second = (runner.workflow("evalgate-scan.yml")["scan"] for _ in range(2))
    assert (first.result, "sample-2" in first.log, second.result) == ("failure", True, "success")


def test_the_action_fetches_the_base_of_a_shallow_checkout_and_blocks(repository, runner, github):
    repository.init().branch().edit(PROMPT, "30 days", "90 days").commit()
    action = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
    inputs = {f"inputs.{name}": given["default"] for name, given in action["inputs"].items()}
    inputs |= {"inputs.token": "t0ken", "inputs.require": "PATH RUNNER_TEMP"}
    [wheel] = repository.folder.glob(".github/evalgate/*.whl")  # building the source would need an index
    outputs = {name: output["value"] for name, output in action["outputs"].items()}
    job = {"steps": [{"uses": "actions/checkout@v5"}, *action["runs"]["steps"]], "outputs": outputs}
    ended = runner.job("action", job, {"GITHUB_ACTION_PATH": str(wheel)}, inputs)
    assert (ended.result, ended.outputs["verdict"]) == ("failure", "block"), ended.log
    assert Path(ended.outputs["reports"], "suite", "index.html").exists()
    assert "The change broke 1 case" in github.comments[0]["body"]


@pytest.mark.parametrize("verdict", ["ship", "needs_review", "block"])
def test_the_gitlab_example(repository, runner, verdict):
    repository.init().branch()
    if verdict == "needs_review":
        drop_the_security_pack(repository)
    repository.edit(PROMPT, "30 days", "90 days" if verdict == "block" else "30 days").commit()
    git(repository.folder, "switch", "--quiet", "main")
    repository.edit(PROMPT, "30 days", "60 days").commit()  # which is no part of the change
    git(repository.folder, "switch", "--quiet", "change")
    install, *script = yaml.safe_load(GITLAB)["suite"]["script"]
    checkout = {"uses": "actions/checkout@v5", "with": {"fetch-depth": 0}}
    steps = [checkout, {"run": install}, {"run": "\n".join([*script, "cat gate.yml"])}]
    ended = runner.job(
        "suite", {"steps": steps}, {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "GITHUB_ACTIONS": ""}, {}
    )
    assert ended.result == ("failure" if verdict == "block" else "success"), ended.log
    if verdict != "block":
        [job] = yaml.safe_load(ended.log.splitlines()[-1]).values()
        assert job["rules"] == [{"when": "always"} if verdict == "ship" else {"when": "manual", "allow_failure": False}]
