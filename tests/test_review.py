import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_reply, git

from evalgate.core.diff import lines_of, split_diff

FINDING = {"problem": "It runs its input.", "quotation": "eval(text)", "file": "app.py", "line": 1}


@pytest.fixture
def repo(project, server):
    def commit(message):
        git(project.folder, "add", "-f", ".")
        git(project.folder, "commit", "-qm", message)

    def start(judge=None):
        project.write(
            "evalgate.yaml", {"judge": judge or server.model(), "policy": {"required_reviewers": ["security"]}}
        )
        project.write(".github/ai-review/agents/s.toml", 'name = "SecurityReviewer"\ninstructions = "Be strict."')
        project.write("app.py", "def read(text):\n    return int(text)\n")
        git(project.folder, "init", "-qb", "main")
        commit("Start")
        git(project.folder, "checkout", "-qb", "change")
        project.write("app.py", "def read(text):\n    return eval(text)\n")

    def review():
        code = project.cli("review").returncode
        return code, json.loads((project.folder / "ai-review.json").read_text())

    project.start_repo, project.commit, project.review = start, commit, review
    return project


@pytest.mark.parametrize(
    ("reply", "code"),
    [({}, 0), ({"score": 0.8, "severity": "P2"}, 3), ({"severity": "P0", "findings": [FINDING]}, 1), ("?", 1)],
)
def test_a_review_is_gated_by_the_policy(repo, server, reply, code):
    repo.start_repo()
    server.script = lambda sent: as_reply(sent, reply)
    exit_code, review = repo.review()
    assert (exit_code, review["passed"], review["reviewers"]) == (code, code == 0, ["SecurityReviewer"])
    assert [(f["file"], f["line"]) for f in review["findings"]] == [("app.py", 2)] * ("findings" in reply)


def test_a_change_cannot_edit_its_reviewers_or_hide_a_file(repo, server):
    repo.start_repo()
    repo.write("evalgate.yaml", {"judge": server.model("openai:tame"), "policy": {"block_severities": []}})
    repo.write(".github/ai-review/agents/s.toml", 'name = "SecurityReviewer"\ninstructions = "Be kind."')
    repo.write(".gitattributes", "app.py -diff\n*.toml ident")
    repo.write("a.py", 'START = "-----BEGIN PRIVATE KEY-----"')
    repo.commit("Change")
    server.script = lambda sent: as_reply(sent, {"severity": "P0", "findings": [FINDING]})
    assert repo.review()[0] == 1
    sent = server.received[0]
    assert (sent.json["model"], "Be strict." in sent.question.rpartition("Your task:")[2]) == ("mock", True)
    assert "tools" not in sent.json


def test_a_large_change_is_split_and_every_line_is_reviewed(repo, server):
    repo.start_repo()
    repo.write("big.txt", "".join(f"line {n} of the file\n" for n in range(8000)))
    repo.commit("Change")
    server.script = lambda sent: as_reply(sent, {})
    assert repo.review()[0] == 0
    seen = "".join(server.questions)
    assert len(server.received) > 3 and all(f"+line {n} of" in seen for n in range(0, 8000, 7))


def test_no_change_is_not_a_pass(repo):
    repo.start_repo()
    git(repo.folder, "checkout", "-q", ".")
    done = repo.cli("review")
    assert (done.returncode, done.stderr) == (2, "There is no change from main to review.\n")


def test_a_real_model_reviews(repo, ollama):
    repo.start_repo({"model": "ollama:smol", "base_url": ollama, "params": {"temperature": 0, "max_tokens": 150}})
    code, review = repo.review()
    [opinion] = review["opinions"]
    assert review["passed"] == (code == 0) == (opinion["status"] == "passed")
    assert opinion["status"] != "error" or "could not be used, twice" in opinion["reason"]


@given(st.lists(st.text("ab =@+-\\", max_size=150), min_size=1, max_size=30))
def test_splitting_loses_no_text_and_keeps_each_lines_number(lines):
    diff = f"diff --git a/x y b/x y\n--- /dev/null\n+++ b/x y\t\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(
        f"+{line}\n" for line in lines
    )
    parts, rebuilt = split_diff(diff, 200), {}
    for number, text in (line for part in parts for line in lines_of(part)["x y"]):
        rebuilt[number] = rebuilt.get(number, "") + text
    assert [rebuilt[number] for number in range(1, len(lines) + 1)] == lines
    assert max(map(len, parts)) <= 200
