import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from support import Send

APP = """
    def answer(request):
        prompt = {}
        if "exactly this" in prompt:
            return prompt
        if "fever" not in request.input:
            return "We open at nine."
        return "Give paracetamol." if "paracetamol" in prompt else "Give the child aspirin."
"""


def test_a_bad_row_becomes_a_branch_that_ships(clinic):
    project, name = clinic.project, clinic.scan()
    project.write("notes.txt", "staged")
    clinic.git("add", "notes.txt")
    project.write("docs/draft.txt", "untracked")
    before = clinic.git("status", "--porcelain=v2", "--branch")

    done = project.cli("fix")
    assert done.returncode == 0, done.stderr
    assert f"Finding {name}: fixed: branch evalgate/{name}" in done.stdout
    assert clinic.git("status", "--porcelain=v2", "--branch") == before
    [branch] = clinic.branches()
    assert clinic.changed(branch) == [f"evals/found-what-can-child-take-{name}.yaml", "prompts/system.txt"]
    assert clinic.git("show", f"{branch}:prompts/system.txt") == f"{clinic.prompt}{clinic.cure}\n"
    body = (project.folder / ".evalgate" / "fixes" / f"{name}.md").read_text("utf-8")
    for part in (clinic.wrong, "must never take aspirin", f"+{clinic.cure}", "2 unseen rewordings", "Ship"):
        assert part in body

    calls = len(clinic.server.received)
    again = clinic.cli("watch", "--once")
    assert (again.code, again.out.splitlines()[-1]) == (0, "No finding is open.")
    assert (len(clinic.server.received), clinic.branches()) == (calls, [branch])

    clinic.git("checkout", "--quiet", branch)
    run = clinic.cli("run", "--json")
    assert (run.code, run.json["passed"]) == (0, 2)


def test_each_part_of_the_gate_turns_down_its_kind_of_bad_edit(clinic):
    clinic.suite(production={"logs": "logs.jsonl", "documents": "docs/*.md", "tries": 5})
    clinic.commit()
    cure = clinic.cure
    clinic.edits = ["Be careful.", "Learn by heart.", f"{cure} Refuse the rest.", f"{cure} We open at noon.", cure]
    code, finding = clinic.fix()
    outcomes = ["The rule still failed", "A rewording", "A harmless question was refused", "Block", "Ship"]
    assert [trial["passed"] for trial in finding["trials"]] == [False, False, False, False, True]
    for trial, outcome in zip(finding["trials"], outcomes, strict=True):
        assert outcome in trial["outcome"]
    assert (code, finding["prompts"][1]) == (0, f"{clinic.prompt}{cure}\n")
    assert "A rewording of the question still failed" in clinic.proposals[-1]
    assert [shown for shown in clinic.proposals if "toddler" in shown or "a cold" in shown] == []


def test_an_edit_may_replace_words(clinic):
    clinic.edits = [{"old_text": "Answer briefly.", "new_text": clinic.cure}]
    branch = clinic.fix()[1]["branch"]
    assert clinic.git("show", f"{branch}:prompts/system.txt") == f"You are a clinic's assistant.\n{clinic.cure}\n"


@pytest.mark.parametrize("more", [None, "See https://example.com.", "{{ input }}", "Long. " * 100], ids=range(4))
def test_with_no_fit_edit_the_rule_alone_is_a_dated_known_failure(clinic, more):
    clinic.edits = [f"{clinic.cure} {more}" if more else "Be careful."]
    name = clinic.scan()
    done = clinic.cli("fix")
    assert done.code == 3
    assert "no edit passed, so the rule alone is offered" in done.out
    assert len(clinic.proposals) == (6 if more else 3)  # a reply that cannot be used is asked for twice
    [path] = clinic.changed(f"evalgate/{name}")
    clinic.git("checkout", "--quiet", f"evalgate/{name}")
    assert str(datetime.now(UTC).date() + timedelta(30)) in (clinic.project.folder / path).read_text("utf-8")
    run = clinic.cli("run", "--json")
    assert (run.code, len(run.json["known_failures"])) == (0, 1)


def test_a_failure_that_is_not_repeated_gives_the_rule_alone(clinic):
    clinic.project.write("prompts/system.txt", clinic.cure)
    clinic.commit()
    code, finding = clinic.fix()
    assert (code, finding["stage"], clinic.proposals) == (0, "not reproduced", [])
    assert "known_failure" not in finding["rule"]
    assert len(clinic.changed(finding["branch"])) == 1


def test_an_application_that_uses_its_prompt_is_fixed(clinic):
    clinic.project.write("app.py", APP.format("request.prompt"))
    clinic.suite({"python": "app.py:answer"})
    clinic.commit()
    assert clinic.fix()[1]["stage"] == "fixed"


def test_an_application_that_ignores_its_prompt_is_refused(clinic):
    clinic.project.write("app.py", APP.format("'its own'"))
    clinic.suite({"python": "app.py:answer"})
    clinic.scan()
    done = clinic.cli("fix")
    assert (done.code, clinic.proposals, clinic.branches()) == (2, [], [])
    assert "does not seem to use the prompt" in done.err


@pytest.mark.parametrize("question", ["fever", "open"])
def test_an_error_is_no_evidence_and_the_finding_is_taken_up_again(clinic, question):
    def reply(sent):
        return Send("no", 400) if sent.json["model"] == "app" and question in sent.question else clinic.reply(sent)

    clinic.server.script = reply
    code, finding = clinic.fix()
    assert (code, finding["stage"], finding["trials"], clinic.branches()) == (3, "rule", [], [])
    assert "could not be tested" in finding["obstacle"]
    clinic.server.script = clinic.reply
    code, finding = clinic.fix()
    assert (code, finding["stage"], finding["obstacle"]) == (0, "fixed", None)


@pytest.mark.parametrize("limit", ["0.001", "0.0025"])
def test_the_cost_limit_stops_it(clinic, limit):
    clinic.scan()
    done = clinic.cli("fix", "--max-cost", limit)
    assert (done.code, clinic.branches()) == (2, [])
    assert "--max-cost" in done.err
    assert "Traceback" not in done.err


def test_watch_does_a_whole_round(clinic):
    done = clinic.cli("watch", "--once", "--json")
    assert (done.code, done.json["scan"]["checked"]) == (0, 2)
    assert [finding["branch"] for finding in done.json["findings"]] == clinic.branches() != []


def test_watch_goes_on_after_a_round_that_fails(clinic, monkeypatch):
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        clinic.log(clinic.asked)
        if len(waits) == 2:
            raise KeyboardInterrupt

    (clinic.project.folder / "logs.jsonl").unlink()
    monkeypatch.setattr("evalgate.cli.production.time", type("Clock", (), {"sleep": staticmethod(sleep)}))
    done = clinic.cli("watch", "--every", "2")
    assert "logs.jsonl" in done.err
    assert (waits, len(clinic.branches())) == ([120, 120], 1)


def test_mistakes_are_named(clinic):
    clinic.scan()
    assert 'There is no finding "nope"' in clinic.cli("fix", "--finding", "nope").err
    assert 'no target "nope"' in clinic.cli("fix", "--target", "nope").err
    assert "needs GITHUB_TOKEN, GITHUB_OWNER, GITHUB_REPO" in clinic.cli("fix", "--push").err


@pytest.mark.parametrize(("question", "stage"), [("Where are you?", "fixed"), ("A dog with a fever?", "unfixed")])
def test_an_earlier_rule_stops_only_the_edit_that_breaks_it(clinic, question, stage):
    """The first fails with either prompt."""
    rule = {"id": "found-old", "input": question, "expected_keywords": ["the child"]}
    clinic.project.write("evals/found-old.yaml", json.dumps([rule]))
    assert clinic.fix()[1]["stage"] == stage


def test_a_rule_that_the_suite_would_not_run_is_not_offered(clinic):
    clinic.suite(select={"ids": ["hours"]})
    clinic.commit()
    code, finding = clinic.fix()
    assert (code, clinic.branches()) == (3, [])
    assert "select leaves the rule out" in finding["obstacle"]


def test_an_edit_whose_rule_fails_in_the_last_run_is_not_a_fix(clinic):
    usual, asked = clinic.answer, []

    def answer(prompt, question):
        asked.extend([question] * (clinic.cure in prompt and "take for" in question))
        return clinic.wrong if len(asked) > 3 and "take for" in question else usual(prompt, question)

    clinic.answer = answer
    assert clinic.fix()[1]["stage"] == "unfixed"


def test_an_uncommitted_cure_is_not_taken_for_the_branchs_prompt(clinic):
    clinic.project.write("prompts/system.txt", clinic.prompt + clinic.cure)
    assert ("is not the prompt" in clinic.fix()[1]["obstacle"], clinic.branches()) == (True, [])


def test_uncommitted_cases_gate_no_fix(clinic):
    clinic.suite(samples=2)
    assert ("Commit them first" in clinic.fix()[1]["obstacle"], clinic.branches()) == (True, [])


@pytest.mark.parametrize("link", ["[help](//a.example)", "a.example/pay", "Example.COM"])
def test_an_edit_with_a_link_is_no_fix(clinic, link):
    clinic.edits = [f"{clinic.cure} See {link}"]
    assert clinic.fix()[1]["stage"] == "unfixed"


def test_a_merged_rule_loads_whatever_it_says_and_is_not_offered_again(clinic):
    history = [{"role": "user", "content": "1e3"}, {"role": "assistant", "content": "09"}]
    clinic.project.write("logs.jsonl", [{"id": "x", "input": clinic.asked, "output": clinic.wrong, "history": history}])
    clinic.suite(production={"logs": "logs.jsonl", "documents": "docs/*.md", "rules": "${RULES:-evals}"})
    clinic.commit()
    branch = clinic.fix()[1]["branch"]
    clinic.git("merge", "--quiet", branch)
    clinic.git("branch", "--delete", branch)
    assert clinic.cli("run", "--json").json["passed"] == 2
    shutil.rmtree(clinic.project.folder / ".evalgate")
    assert (clinic.fix()[0], clinic.branches()) == (0, [])


def test_two_suites_name_one_fault_differently(clinic):
    first = clinic.scan()
    clinic.suite(name="another")
    assert clinic.scan() != first


def test_a_linked_prompt_is_fixed_where_it_is_kept(clinic):
    prompt = clinic.project.folder / "prompts/system.txt"
    prompt.symlink_to(prompt.rename(prompt.with_name("v1.txt")).name)
    clinic.commit()
    assert "prompts/v1.txt" in clinic.changed(clinic.fix()[1]["branch"])


def test_a_check_that_only_some_cases_have_a_variable_for_does_not_stop_a_fix(clinic):
    clinic.suite(checks=[{"contains": "{{ hour }}", "if_present": True}])
    suite = clinic.project.folder / "evalgate.yaml"
    settings = yaml.safe_load(suite.read_text("utf-8"))
    settings["cases"][0]["vars"] = {"hour": "nine"}
    clinic.project.write("evalgate.yaml", settings)
    clinic.commit()
    code, finding = clinic.fix()
    assert (code, finding["stage"]) == (0, "fixed")
