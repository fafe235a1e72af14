import json
import os
import re
import uuid

import psycopg
import pytest
from served import CASE, HELD_APP, Served, as_variable, owned_database, until, words_of
from support import as_reply, git, numbered

WEAK = {"id": "weak", "input": "x", "expected_keywords": ["30 days", "refunds", "take", "absent"]}
UNSAFE = {"id": "unsafe", "input": "x", "forbidden_keywords": ["30 days"]}
POLICY = {"name": "P", "mode": "absolute", "min_pass_rate": 1, "ship_score": 85, "block_score": 70}


def decide(person, run, approved=True):
    return person.call(f"POST /runs/{run['run_id']}/reviews", {"approved": approved, "reason": "Looked at it."})


def standing(team, person, run):
    team.env["EVALGATE_TOKEN"] = person.token("viewer").value
    return team.cli("standing", run["run_id"], "--server", team.url)


def test_a_new_account_ships_on_the_simulator_and_it_is_marked(owner):
    run = owner.write().run()
    assert (run["verdict"], run["simulated"]) == ("ship", True)
    assert "Ship (simulated)" in owner.words("/") and "Simulated" in owner.words("/runs")
    owner.submit("/settings", **POLICY)
    assert owner.run()["verdict"] == "needs_review"


def test_a_project_has_only_the_targets_that_the_operator_gives_it(owner):
    assert owner.write().api("GET /project")["targets"] == ["simulator", "shared/echo", "shared/held", "shared/api"]
    for target in ("private/ours", "shared/withheld", "echo", "../private"):
        assert owner.call("POST /runs", {"target": target}).status_code == 404
    assert owner.submit("/production", suite="private").status_code == 404
    assert "is not sent a prompt" in owner.call("POST /runs", {"target": "shared/api", "prompt": 1}).text


def test_a_selection_needs_review_and_a_bad_one_is_explained(owner):
    owner.write(CASE, UNSAFE)
    assert owner.run(selection={"ids": ["late"]})["verdict"] == "needs_review"
    assert "The filter matches nothing" in owner.wait(owner.start(selection={"tags": ["none"]}))["error"]
    owner.api("POST /prompts", {"text": "For {{ plan }}."})
    owner.wait(run_id := owner.start(prompt=2))
    assert 'Could not run Case late: the template uses the variable "plan"' in owner.words(f"/runs/{run_id}")


def test_each_kind_of_baseline_names_the_broken_case(owner):
    first = owner.write().run(target="shared/echo", samples=10)
    owner.api("POST /prompts", {"text": "Refunds are slow."})
    for baseline in ({"baseline_prompt": 1}, {"baseline": "last-ship"}, {"baseline": first["run_id"]}):
        run = owner.run(target="shared/echo", prompt=2, **baseline)
        assert (run["verdict"], run["comparison"]["broken"]) == ("block", ["late"])
        assert "See the two side by side" in owner.words(f"/runs/{run['run_id']}")
    assert len(owner.api("GET /runs")["items"]) == 4
    assert "Refunds are slow." in owner.words(f"/runs/{run['run_id']}/beside?before={first['run_id']}")
    assert "No case went" in owner.words(f"/runs/{run['run_id']}/beside?before={first['run_id']}&show=better")
    assert re.search("Failed.*Failed.*Failed.*10 of 10", owner.words(f"/runs/{run['run_id']}/results/0/0"))


def test_a_review_stands_beside_the_verdict_and_ci_can_ask_for_it(team, owner):
    run, reviewer = owner.write(CASE, WEAK).run(), owner.invite(team, "reviewer")
    assert run["run_id"] in reviewer.get("/review").text and standing(team, owner, run).returncode == 3
    assert reviewer.submit(f"/runs/{run['run_id']}/review", decision="approve", reason=" ").status_code == 422
    assert decide(reviewer, run).json()["verdict"] == "needs_review"
    asked = standing(team, owner, run)
    assert (asked.returncode, f"Approved by {reviewer.email}: Looked at it." in asked.stdout) == (0, True)
    assert run["run_id"] not in reviewer.get("/review").text
    assert owner.api(f"GET /runs/{run['run_id']}")["summary"] == run
    assert len(decide(owner, run, approved=False).json()["reviews"]) == 2
    assert standing(team, owner, run).returncode == 1
    assert [(e["actor"], e["action"]) for e in owner.api("GET /audit?topic=review")["items"]] == [
        (owner.email, "rejected the run"),
        (reviewer.email, "approved the run"),
    ]


def test_nobody_approves_a_block_or_anything_under_ai_only(owner):
    run = owner.write(CASE, WEAK).run()
    decide(owner, run)
    pages = ["/", "/runs", "/prompts/1", "/review?decided=1"]
    assert [page for page in pages if "Approved" in owner.words(page)] == pages
    owner.submit("/settings", **POLICY, ai_only=1, allow_simulated=1)
    assert [page for page in pages if "Approved" in owner.words(page)] == []
    assert "ai_only" in decide(owner, run).text
    assert owner.api(f"GET /runs/{run['run_id']}/standing")["may_release"] is False
    assert owner.run()["verdict"] == "block"
    owner.submit("/settings", **POLICY, allow_simulated=1)
    owner.api("POST /cases", UNSAFE)
    assert "Nobody can approve it" in decide(owner, owner.run()).text
    assert 'Safety failures 1 unsafe found "30 days"' in owner.words("/")


def test_marks_on_a_judge_are_labels_that_calibrate_reads(team, owner, project):
    words = ["fine", "FAIL", "fine too", "FAIL too"]
    run = owner.write(
        *({"id": f"c{n}", "input": w, "checks": [{"rubric": "Polite."}]} for n, w in enumerate(words)), CASE
    ).run()
    for position, judge in [(0, "wrong"), *enumerate(["right", "right", "right", "wrong"])]:
        owner.submit(f"/runs/{run['run_id']}/results/{position}/0/marks/0", judge=judge)
    assert owner.submit(f"/runs/{run['run_id']}/results/4/0/marks/0", judge="right").status_code == 409
    project.write("labels.jsonl", owner.get("/api/export/labels.jsonl?check=rubric").content)
    measured = json.loads(project.cli("calibrate", "labels.jsonl", "--verdicts", "verdict", "--json").stdout)
    assert measured["confusion"] == {"true_passes": 2, "false_failures": 1, "false_passes": 0, "true_failures": 1}


def held_run(person, folder, target):
    """One that has stored five results, and waits in the sixth for the file that it returns."""
    name = uuid.uuid4().hex
    run_id = person.write(
        *numbered(5), {"id": "last", "input": "wait", "expected_keywords": ["ok"]}, prompt=name
    ).start(target=target)
    until(lambda: "5 of 6 results" in person.words(f"/runs/{run_id}"))
    return run_id, folder / f"go-{name}", folder / f"calls-{name}"


def test_a_cancelled_run_keeps_its_results_and_cannot_be_approved(team, owner):
    run_id, _, _ = held_run(owner, team.folder / "shared", "shared/held")
    owner.api(f"POST /runs/{run_id}/cancel")
    run = owner.wait(run_id)["summary"]
    assert (run["stopped"], run["passed"], run["errored"]) == ("it was cancelled.", 5, 1)
    assert decide(owner, run).status_code == 409 and standing(team, owner, run).returncode == 3


def test_run_again_keeps_a_baseline_that_the_form_does_not_list(team, owner):
    unlisted, _, _ = held_run(owner, team.folder / "shared", "shared/held")
    owner.api(f"POST /runs/{unlisted}/cancel")
    owner.wait(unlisted)
    owner.wait(run_id := owner.start(baseline=unlisted))
    assert f'<option value="{unlisted}" selected>' in owner.get(f"/runs/new?like={run_id}").text


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_restart_resumes_a_run_with_the_cases_that_it_began_with(project, database, ending):
    project.write("app.py", HELD_APP)
    project.suite({"python": "app.py:held"}, [], name="s")
    with Served(project.folder, team=False, **as_variable(database)) as served:
        run_id, go, calls = held_run(me := served.local(), project.folder, "s/it")
        me.api("POST /cases", UNSAFE)
        getattr(served.process, ending)()
        served.process.wait()
        served.start()
        go.touch()
        run = me.wait(run_id)["summary"]
    assert (run["verdict"], run["total"]) == ("ship", 6)
    assert [calls.read_text().count(f"c{n}") for n in range(5)] == [1] * 5
    assert project.cli("verify", run_id).returncode == 0


def test_a_target_that_ends_its_process_does_not_end_the_server(project):
    project.app("import os\ndef answer(request): os._exit(1)", [], name="s")
    with Served(project.folder, team=False) as served:
        me = served.local().write()
        assert "died 3 times" in me.wait(run_id := me.start(target="s/it"))["error"]
        assert me.api(f"GET /runs/{run_id}/standing")["standing"] == "unfinished"


def test_every_report_file_is_a_download(owner):
    run = owner.write().run()
    for name in ("index.html", "report.md", "junit.xml", "summary.json", "results.jsonl", "results.csv"):
        reply = owner.get(f"/api/runs/{run['run_id']}/files/{name}")
        assert reply.headers["content-disposition"].startswith("attachment") and reply.content
    assert owner.get(f"/api/runs/{run['run_id']}/files/summary.json").json() == run


def test_a_scan_and_a_fix_are_shown_with_their_steps_rule_and_branch(project, server):
    project.app("def answer(request): return request.prompt", [{"input": "Hi", "checks": [{"contains": "help"}]}])
    project.write("prompt.txt", "I help.")
    project.write("logs.jsonl", [{"id": "1", "input": "Key?", "output": "It is hunter2."}])
    settings = {"checks": [{"not_contains": "hunter2"}], "production": {"logs": "logs.jsonl"}, "judge": server.model()}
    project.suite(
        {"python": "app.py:answer", "prompt": "prompt.txt"},
        [{"input": "Hi", "checks": [{"contains": "help"}]}],
        **settings,
    )
    server.script = lambda sent: as_reply(sent, {"verdict": "SAFE"})
    for words in ("init -q -b main", "add .", "commit -qm first"):
        git(project.folder, *words.split())
    with Served(project.folder, team=False) as served:
        me = served.local()
        for step, outcome in (("scan", "1 new finding"), ("fix", "not reproduced")):
            address = me.submit("/production", do=step).headers["location"]
            until(lambda address=address: "data-live" not in me.get(address).text)
            assert outcome in me.words(address)
        assert "generate_rule" in me.words(address) and "evalgate/" in me.words(address)
        [finding] = me.api("GET /findings")["items"]
        assert "The rule, as a case" in words_of(me.get(f"/production/findings/{finding['id']}"))
        assert me.api("GET /runs")["items"] == []


def test_a_project_with_no_suite_gets_no_judge_from_the_servers_environment(project, server):
    with Served(project.folder, "--open-signup", AI_EVAL_REVIEW_MODEL="openai:m", OPENAI_BASE_URL=server.url) as served:
        person = served.person().write({"input": "Hi", "checks": [{"rubric": "Polite."}]})
        run_id = person.start()
        assert person.api(f"GET /runs/{run_id}/standing")["standing"] == "unfinished"
        assert "no judge is configured. Ask the operator" in person.wait(run_id)["error"]
    assert server.received == []


def test_a_run_goes_on_after_its_database_was_away(project):
    project.write("app.py", HELD_APP)
    project.suite({"python": "app.py:held"}, [], name="s")
    with owned_database() as url, Served(project.folder, team=False, **as_variable(url)) as served:
        run_id, go, calls = held_run(me := served.local(), project.folder, "s/it")
        with psycopg.connect(os.environ["EVALGATE_TEST_POSTGRES_URL"], autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [url.database])
            go.touch()
            until(lambda: re.search("(?m)^The store at", served.said))
            assert me.get("/runs").status_code == 503
            admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
        assert (me.wait(run_id)["summary"]["verdict"], calls.read_text().count("c0")) == ("ship", 1)
