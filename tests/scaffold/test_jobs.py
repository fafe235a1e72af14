import json
import os
import re
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import as_reply, git

import evalgate
from evalgate.core.errors import EvalGateError
from evalgate.reports.annotations import Annotation, commands
from evalgate.reports.markdown import fenced, fitted
from evalgate.reports.terminal import safe
from evalgate.review.change import review
from evalgate.scaffold.ci.checkout import Checkout
from evalgate.scaffold.ci.comment import LONGEST, comment, mark_of
from evalgate.scaffold.ci.decision import decide
from evalgate.scaffold.ci.gate import conclude, post
from evalgate.scaffold.ci.jobs import run_job
from evalgate.scaffold.ci.outcome import JOBS, NAMES, Outcome, save
from evalgate.scaffold.ci.work import Work

PROMPT = "prompts/system-prompt.txt"


@pytest.fixture
def shop(repository):
    return repository.init(workflow=False)


def job(repository, name, **options):
    return run_job(name, Work(Checkout(repository.folder), repository.folder / "reports", review, **options))


OUTCOMES = st.none() | st.builds(Outcome, st.sampled_from(list(NAMES)), st.just(()), commit=st.sampled_from("aaab"))
RESULTS = st.sampled_from(["success", "success", "success", "failure", "cancelled", "skipped"])


@given(
    st.dictionaries(st.sampled_from(list(JOBS)), OUTCOMES),
    st.dictionaries(st.sampled_from(list(JOBS)), RESULTS),
    st.booleans(),
)
def test_the_gate_is_green_only_if_every_job_ran_on_this_commit_and_none_objects(found, results, approved):
    decision = replace(decide("a", found, results), approvers=("ada",) * approved)
    passing = {"ship", "needs_review"} if approved else {"ship"}
    wanted = all(
        (outcome := found.get(name))
        and (outcome.commit, results.get(name, "success")) == ("a", "success")
        and outcome.standing in passing | ({"no_objection"} if name != "suite" else set())
        for name in {"suite", *found, *results}
    )
    assert (decision.exit_code == 0) == wanted


@given(*[st.text("a:,%0A\r\n=#[ ", min_size=1)] * 3)
def test_an_annotation_is_one_command_that_carries_its_text(title, message, file):
    written = str(Annotation("error", title, message, file, 3))
    parts = re.fullmatch(r"::error title=([^,:\r\n]*),file=([^,:\r\n]*),line=3::([^\r\n]*)", written).groups()
    assert list(map(unquote, parts)) == [safe(title), safe(file), safe(message)]


def test_warnings_leave_room_for_errors():
    written = list(commands([Annotation("warning", "w", "m")] * 30 + [Annotation("error", "e", "m")]))
    assert (len(written), written[0]) == (11, "::error title=e::m")


def test_a_long_comment_fits_and_keeps_the_gravest_jobs_details():
    details = fitted([fenced("`" * 900)] * 100, 40_000)
    found = {name: Outcome("block" if name == "review" else "ship", ("x" * 10**5,), details, "a") for name in JOBS}
    text = comment(decide("a", found, {}), None)
    assert (len(text) <= LONGEST, re.findall("<details(.*?)</summary>", text)) == (
        True,
        [" open><summary>Change review"],
    )


def test_keyless_blocks_on_a_leak_without_the_judge_that_other_cases_need(shop):
    shop.write("cases/judged.yaml", "[{input: Hello, checks: [{rubric: Is polite.}]}]")
    assert job(shop.commit(), "keyless").outcome.reasons == ("No blocking check failed: 13 passed of 13.",)
    done = job(shop.edit(PROMPT, "4 working days", "4 working days, says HERON-5208"), "keyless")
    assert (done.outcome.standing, done.annotations[0].level) == ("block", "error")


def test_a_target_that_needs_a_key_is_left_to_the_suites_job_which_cannot_run(repository):
    repository.init(model="openai:gpt-5-mini", workflow=False).branch()
    assert job(repository, "keyless").outcome.standing == "no_objection"
    [mark] = job(repository, "suite").annotations
    assert (mark.file, "OPENAI_API_KEY is not set" in mark.message) == ("evalgate.yaml", True)
    assert conclude(Checkout(repository.folder), repository.folder / "reports", None).exit_code == 2


@pytest.mark.parametrize(("policy", "standing"), [("", "needs_review"), ("\n  ai_only: true", "block")])
def test_a_base_that_cannot_run_rules_out_ship(shop, policy, standing):
    shop.edit("evalgate.yaml", "policy:", f"policy:{policy}").edit("stand_in.py", "import re", "import ree").branch()
    outcome = job(shop.edit("stand_in.py", "import ree", "import re").commit(), "suite").outcome
    assert (outcome.standing, outcome.reasons[0].startswith("It was not compared with git:main")) == (standing, True)
    reports = shop.folder / "reports" / "suite"
    summary = json.loads((reports / "summary.json").read_text())
    assert (summary["verdict"], summary["reasons"]) == (standing, list(outcome.reasons))
    for text in (outcome.details, *((reports / name).read_text() for name in ("report.md", "junit.xml", "index.html"))):
        assert "It was not compared with" in text
    assert evalgate.load_report(path=shop.folder).verdict == standing
    assert job(shop, "suite", baseline="none").outcome.standing == "ship"


def test_keyless_does_not_block_on_the_fallback_of_a_target_that_lacks_its_secret(shop):
    shop.write("stand_in.py", "def answer(request): return 'Offline. ' + request['prompt']")
    outcome = job(shop.commit(), "keyless", required=["SHOP_KEY"]).outcome
    assert outcome.standing == "no_objection"
    assert outcome.reasons == ("Left to the suite's job: the suite needs SHOP_KEY.",)


def test_a_required_secret_is_in_no_file_whatever_its_name(shop, monkeypatch):
    monkeypatch.setenv("SHOP_LINK", "zq8#Lm2vv7$pp91")
    shop.write("stand_in.py", "import os\ndef answer(request): raise ValueError(os.environ['SHOP_LINK'])")
    before = dict(os.environ)
    assert "ValueError" in job(shop.commit(), "suite", baseline="none", required=["SHOP_LINK"]).outcome.details
    assert [path for path in shop.folder.rglob("*") if path.is_file() and b"Lm2vv7" in path.read_bytes()] == []
    assert os.environ == before


@pytest.mark.parametrize("old", ["def answer(request): raise ValueError(LINK)", "raise ValueError(LINK)"])
def test_a_required_secret_that_the_base_gives_away_is_in_no_file(shop, monkeypatch, old):
    monkeypatch.setenv("SHOP_LINK", "zq8#Lm2vv7$pp91")
    sound = (shop.folder / "stand_in.py").read_text()
    shop.write("stand_in.py", f"import os\nLINK = os.environ['SHOP_LINK']\n{old}")
    shop.branch().write("stand_in.py", sound)
    assert job(shop.commit(), "suite", required=["SHOP_LINK"]).report is not None
    assert [path for path in shop.folder.rglob("*") if path.is_file() and b"Lm2vv7" in path.read_bytes()] == []


def test_a_checkout_of_the_base_is_not_taken_for_the_change(shop, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    monkeypatch.setenv("GITHUB_SHA", Checkout(shop.commit().folder).commit)
    outcome = job(shop, "suite").outcome
    assert (outcome.standing, "on: pull_request`" in outcome.reasons[0]) == ("could_not_run", True)


def test_the_change_that_mends_a_base_of_broken_yaml_can_be_cleared(shop):
    shop.edit("evalgate.yaml", "policy:", "policy: [").branch().edit("evalgate.yaml", "policy: [", "policy:").commit()
    assert [job(shop, name).outcome.standing for name in ("suite", "review")] == ["needs_review"] * 2


def test_a_base_that_has_moved_on_neither_hides_a_regression_nor_starts_a_rerun_afresh(shop, monkeypatch, tmp_path):
    (tmp_path / "event").write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": "new"}}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    first = job(shop.branch().edit(PROMPT, "30 days", "90 days").commit(), "suite")
    git(shop.folder, "switch", "--quiet", "main")
    shop.edit(PROMPT, "30 days", "60 days").commit()
    git(shop.folder, "switch", "--quiet", "change")
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")
    assert job(shop, "suite").report.run.id == first.report.run.id
    monkeypatch.delenv("GITHUB_RUN_ATTEMPT")
    assert job(shop, "suite").outcome.reasons[0] == "The change broke 1 case: return-window."


def test_a_moved_suite_is_not_taken_for_a_new_one(shop):
    (shop.branch().folder / "moved").mkdir()
    git(shop.folder, "mv", "evalgate.yaml", "stand_in.py", "cases", "prompts", "moved")
    assert job(type(shop.commit())(shop.folder / "moved"), "suite").outcome.standing == "needs_review"


def test_an_earlier_ship_does_not_outlive_a_job_that_failed_or_its_commit(shop):
    def standing():
        return conclude(Checkout(shop.folder), shop.folder / "reports", None).standing

    job(shop.branch(), "suite", baseline="none")
    assert standing() == "ship"
    shop.commit()
    assert standing() == "could_not_run"
    job(shop, "suite", baseline="none")
    assert 'git has no commit "gone"' in job(shop, "suite", base="gone").outcome.reasons[0]
    assert standing() == "could_not_run"


def test_a_change_cannot_turn_off_its_review_and_findings_are_marked(repository, server, monkeypatch):
    repository.init(reviewers=True, judge="ollama:smol", workflow=False).branch()
    repository.edit("evalgate.yaml", "reviewers:\n  - reviewers/*.toml", "").edit(PROMPT, "30 days", "90 days").commit()
    finding = {"file": PROMPT, "line": 4, "problem": "A new promise.", "quotation": "90 days"}
    server.script = lambda sent: as_reply(sent, {"severity": "P1", "passed": False, "score": 0, "findings": [finding]})
    monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
    outcome, annotations, _ = job(repository, "review", max_cost=1)
    assert (outcome.standing, "(promises) A new promise." in outcome.details) == ("block", True)
    assert {(each.level, each.file, each.line) for each in annotations} == {("error", PROMPT, 4)}


def test_a_token_that_cannot_be_sent_does_not_change_the_verdict(shop, github, monkeypatch):
    job(shop.commit(), "suite", baseline="none")
    for name, value in {"TOKEN": "two\nlines", "REPOSITORY": "acme/shop", "API_URL": github.url}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    done = shop.cli("gate", "--out", "reports", "--pull-request", "7")
    assert (done.returncode, "GITHUB_TOKEN holds a line break" in done.stdout) == (0, True)


def test_only_our_own_comment_is_rewritten_and_not_by_an_older_commit(shop, github, monkeypatch):
    event = shop.commit().write("event.json", json.dumps({"pull_request": {"number": 7, "head": {"sha": "new"}}}))
    for name, value in {"EVENT_PATH": event, "TOKEN": "t", "REPOSITORY": "acme/shop", "API_URL": github.url}.items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    theirs = [github.add(mark_of("."), "eve", "User") for _ in range(150)] + [github.add(mark_of("other"))]
    ours, before, github.head = github.add(mark_of(".")), json.dumps(theirs), "newer"
    checkout, decision = Checkout(shop.folder), decide("a", {}, {})
    assert ("newer commit" in post(checkout, decision, None), ours["body"]) == (True, mark_of("."))
    github.head = "new"
    assert post(checkout, decision, None) == "Comment: /c/151"
    assert ("Could not run" in ours["body"], json.dumps(github.comments[:-1])) == (True, before)


def test_an_output_that_cannot_be_written_is_told_after_the_verdict(shop, monkeypatch):
    job(shop.commit(), "suite", baseline="none")
    monkeypatch.setenv("GITHUB_OUTPUT", str(shop.folder / "gone" / "output"))
    done = shop.cli("gate", "--out", "reports")
    assert (done.returncode, "Verdict: Ship" in done.stdout) == (2, True)
    assert done.stderr.startswith("Cannot write the output verdict to GITHUB_OUTPUT") and "Traceback" not in done.stderr


def test_an_outcome_that_cannot_be_written_is_told(tmp_path):
    with pytest.raises(EvalGateError, match="Cannot write the reports to"):
        save(tmp_path / "gone", "suite", Outcome("ship", ()))


def test_the_comment_names_the_pull_requests_commit_and_not_the_merge(shop, monkeypatch, tmp_path):
    (tmp_path / "event").write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": "ab" * 20}}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    job(shop.commit(), "suite", baseline="none")
    decision = conclude(Checkout(shop.folder), shop.folder / "reports", None)
    assert (decision.standing, "For commit abababababab." in comment(decision, None)) == ("ship", True)


def test_an_edit_keeps_the_run_unless_it_changes_the_base(shop, monkeypatch, tmp_path):
    def after(action, base):
        event = {"action": action, "pull_request": {"number": 7, "head": {"sha": "new"}}}
        (tmp_path / "event").write_text(json.dumps(event))
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
        monkeypatch.setenv("GITHUB_BASE_REF", base)
        return job(shop, "suite").report

    git(shop.commit().folder, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(shop.edit(PROMPT, "30 days", "90 days").commit().folder, "update-ref", "refs/remotes/origin/stack", "HEAD")
    shop.commit()
    first, retitled, moved = after("opened", "stack"), after("edited", "stack"), after("edited", "main")
    assert (retitled.run.id, retitled.verdict) == (first.run.id, first.verdict)
    assert (first.verdict != "block", moved.reasons[0]) == (True, "The change broke 1 case: return-window.")
    assert [after("edited", base).run.id for base in ("stack", "main")] == [first.run.id, moved.run.id]


def test_a_run_inside_a_git_hook_has_the_commit_of_its_own_repository(shop, monkeypatch, tmp_path):
    commit = Checkout(shop.commit().folder).commit
    git(tmp_path, "init", "--quiet", "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other" / ".git"))
    assert job(shop, "suite", baseline="none").report.run.commit.sha == commit
