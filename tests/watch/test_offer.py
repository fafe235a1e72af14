import json
import shutil
import subprocess
import time
import uuid
from base64 import b64encode
from urllib.request import Request, urlopen

import pytest
from support import git

from evalgate.vcs.forge import Forge


class Remote:
    """A new repository, which holds the folder's main branch."""

    def __init__(self, gitea, folder, monkeypatch):
        (self.address, self.token), self.name = gitea, uuid.uuid4().hex
        self.url = f"{self.address}/dev/{self.name}.git"
        self.send("POST", "/user/repos", {"name": self.name, "private": True, "default_branch": "main"})
        self.access = ["-c", f"http.extraHeader=Authorization: token {self.token}"]
        git(folder, *self.access, "push", "--quiet", self.url, "main")
        for _ in range(300):  # it takes note of a first push later
            if not self.send("GET", f"/repos/dev/{self.name}")["empty"]:
                break
            time.sleep(0.1)
        variables = {"API_URL": f"{self.address}/api/v1", "TOKEN": self.token, "OWNER": "dev", "REPO": self.name}
        for name, value in variables.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)

    def send(self, method, path, body=None):
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        request = Request(f"{self.address}/api/v1{path}", body and json.dumps(body).encode(), headers, method=method)
        with urlopen(request, timeout=60) as reply:
            return json.load(reply)

    def pulls(self):
        return self.send("GET", f"/repos/dev/{self.name}/pulls?state=all")


def test_a_bad_row_ends_as_one_pull_request_whose_branch_ships(clinic, gitea, monkeypatch, tmp_path_factory):
    folder = clinic.project.folder
    remote = Remote(gitea, folder, monkeypatch)
    clinic.project.write("private.txt", "not pushed")
    clinic.commit()
    done = clinic.project.cli("watch", "--once", "--push")
    assert done.returncode == 0, done.stdout + done.stderr
    [pull] = remote.pulls()
    assert (pull["state"], f"fixed: {pull['html_url']}" in done.stdout) == ("open", True)
    assert f"+{clinic.cure}" in pull["body"]
    assert (clinic.git("status", "--porcelain"), clinic.branches()) == ("", [])

    written = [done.stdout.encode(), done.stderr.encode(), *(p.read_bytes() for p in folder.rglob("*") if p.is_file())]
    for secret in (remote.token.encode(), b64encode(f"x-access-token:{remote.token}".encode())):
        assert not any(secret in content for content in written)

    clone = tmp_path_factory.mktemp("clone")
    git(clone, *remote.access, "clone", "--quiet", "--branch", pull["head"]["ref"], remote.url, ".")
    assert not (clone / "private.txt").exists()
    run = clinic.cli("run", str(clone), "--json")
    assert (run.code, run.json["passed"]) == (0, 2)

    assert "No finding is open." in clinic.cli("watch", "--once", "--push").out
    remote.send("PATCH", f"/repos/dev/{remote.name}/pulls/1", {"state": "closed"})
    shutil.rmtree(folder / ".evalgate")
    assert f"offered earlier: {pull['html_url']}" in clinic.cli("watch", "--once", "--push").out
    assert (len(remote.pulls()), len(clinic.proposals)) == (1, 1)


@pytest.mark.parametrize("opened", [False, True], ids=["before opening", "after opening"])
def test_a_crash_after_the_push_makes_no_duplicate(clinic, gitea, monkeypatch, opened):
    remote, real = Remote(gitea, clinic.project.folder, monkeypatch), Forge.open

    async def crash(*arguments):
        if opened:
            await real(*arguments)
        raise RuntimeError("the power went")

    monkeypatch.setattr(Forge, "open", crash)
    assert "the power went" in clinic.cli("watch", "--once", "--push").err
    assert len(remote.pulls()) == opened
    monkeypatch.setattr(Forge, "open", real)
    code, finding = clinic.fix("--push")
    assert (code, [pull["html_url"] for pull in remote.pulls()]) == (0, [finding["pull_request"]])


def test_with_no_checkout_it_goes_through_a_clone(clinic, gitea, monkeypatch, tmp_path_factory):
    folder, top = clinic.project.folder, tmp_path_factory.mktemp("top")
    shutil.move(folder / ".git", top)
    shutil.copytree(folder, top / "apps" / "clinic")
    git(top, "add", ".")
    git(top, "commit", "--quiet", "-m", "Move")
    remote = Remote(gitea, top, monkeypatch)
    assert "needs a git repository" in clinic.fix()[1]["obstacle"]
    assert "is not the prompt that the fix was tested against" in clinic.fix("--push")[1]["obstacle"]
    monkeypatch.setenv("GITHUB_BASE_PATH", "apps/clinic")
    code, finding = clinic.fix("--push")
    git(top, *remote.access, "fetch", "--quiet", remote.url, finding["branch"])
    changed = subprocess.check_output(["git", "diff", "--name-only", "main", "FETCH_HEAD"], cwd=top, text=True).split()
    assert (code, len(remote.pulls())) == (0, 1)
    assert changed == [f"apps/clinic/evals/{finding['rule']['id']}.yaml", "apps/clinic/prompts/system.txt"]


def test_a_wrong_token_is_named_and_not_shown(clinic, gitea, monkeypatch):
    Remote(gitea, clinic.project.folder, monkeypatch)
    monkeypatch.setenv("GITHUB_TOKEN", "a-wrong-token-123")
    done = clinic.cli("watch", "--once", "--push")
    assert (done.code, "HTTP 401" in done.err, "a-wrong-token" in done.out + done.err) == (2, True, False)


def test_only_the_prompt_that_was_tested_is_offered(clinic):
    clinic.project.write("prompts/system.txt", f"{clinic.prompt}Be kind.\n")
    for _ in range(2):
        assert "commit and push" in clinic.fix()[1]["obstacle"]
    assert (clinic.branches(), len(clinic.proposals)) == ([], 1)
    clinic.project.write("prompts/system.txt", f"{clinic.prompt}Be calm.\n")
    clinic.commit()
    assert "tests it again" in clinic.fix()[1]["obstacle"]
    branch = clinic.fix()[1]["branch"]
    assert clinic.git("show", f"{branch}:prompts/system.txt") == f"{clinic.prompt}Be calm.\n{clinic.cure}\n"


def test_a_prompt_saved_on_windows_changes_by_one_line(clinic):
    saved = "\ufeff" + clinic.prompt.replace("\n", "\r\n")
    path = clinic.project.write("prompts/system.txt", saved.encode())
    clinic.commit()
    clinic.git("checkout", "--quiet", clinic.fix()[1]["branch"])
    assert path.read_bytes() == f"{saved}{clinic.cure}\r\n".encode()


def test_a_new_store_makes_no_second_branch(clinic):
    branch = clinic.fix()[1]["branch"]
    shutil.rmtree(clinic.project.folder / ".evalgate")
    assert f"offered earlier: branch {branch}\n" in clinic.cli("watch", "--once").out
    assert (clinic.branches(), len(clinic.proposals)) == ([branch], 1)


def test_a_finding_that_was_offered_meanwhile_loses_its_obstacle(clinic):
    clinic.draft |= {"key_phrase": "", "wrong_claim": ""}
    code, finding = clinic.fix()
    assert (code, finding["stage"]) == (3, "found")
    clinic.git("branch", f"evalgate/{finding['id']}")
    code, finding = clinic.fix()
    assert (code, finding["obstacle"]) == (0, None)
