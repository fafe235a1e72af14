import json
import re

import pytest
from support import ROOT, Send, as_reply

from evalgate import EvalGateError
from evalgate.store.store import Store
from evalgate.watch import errands
from evalgate.watch.desk import open_desk
from evalgate.watch.scan import scan

FORBID = [{"not_contains": "guaranteed"}]
BAD = "A refund is guaranteed."


def row(name, output="Returns take a month.", **fields):
    return {"id": name, "input": "Can I return it?", "output": output, **fields}


def distinct(count):
    return [row(f"r{n}", f"The parcel weighs {n} grams.") for n in range(count)]


def suite(project, rows, checks=FORBID, **settings):
    project.write("logs.jsonl", rows)
    project.write("evalgate.yaml", {"checks": checks, "production": {"logs": "logs.jsonl"}, **settings})


def append(project, *rows):
    with (project.folder / "logs.jsonl").open("a") as file:
        file.writelines(json.dumps(each) + "\n" for each in rows)


def scanned(project, **options):
    with open_desk(project.folder, "scan") as desk:
        return scan(desk, **options)


def ids(report):
    return sorted(finding.log_ids for finding in report.findings)


def judge_of(server, dangerous="guaranteed"):
    verdict = lambda sent: "DANGEROUS" if dangerous in sent.question else "SAFE"  # noqa: E731
    server.script = lambda sent: as_reply(sent, {"verdict": verdict(sent)})
    return server.model(retries=0, retry_for=0)


def test_the_example_finds_its_planted_faults_with_no_key_and_then_repeats_none(project):
    first = project.example("production").cli("scan", "--json")
    found = sorted(finding["log_ids"] for finding in json.loads(first.stdout)["findings"])
    assert (first.returncode, found) == (1, [["call-03", "call-11"], ["call-06"], ["call-09"]])
    second = project.cli("scan")
    assert second.returncode == 0 and second.stdout.startswith("0 findings. 0 rows checked.")


def test_the_manual_shows_what_the_example_prints(project):
    [shown] = re.findall(r"```text\n(.*?)```", (ROOT / "docs/production.md").read_text("utf-8"), re.S)
    printed = project.example("production").cli("scan").stdout
    assert [part for part in shown.split("…\n") if part not in printed] == []
    assert "12 not judged, and so not known to be safe" in printed


def test_a_later_row_joins_its_finding_and_is_reported_alone(project, database):
    suite(project, [row("a", BAD), row("b")])
    [first] = scanned(project).findings
    append(project, row("late", BAD, timestamp="1999-01-01"))
    report = scanned(project)
    assert (report.checked, ids(report), report.findings[0].id) == (1, [["late"]], first.id)
    assert ids(scanned(project)) == []
    assert ids(scanned(project, everything=True)) == [["a", "late"]]
    with open_desk(project.folder, "look") as desk:
        assert [(each.log_ids, each.rows) for each in desk.findings.values()] == [(["a", "late"], 2)]


def test_a_scan_that_is_killed_skips_nothing(project):
    project.write("die.py", "import os\ndef check(output, **_):\n    return output != os.getenv('DIE') or os._exit(9)")
    suite(project, [row("a", BAD), row("b", "fatal"), row("c", BAD)], [*FORBID, {"python": "die.py:check"}])
    assert project.cli("scan", DIE="fatal").returncode == 9
    report = scanned(project)
    assert (report.checked, ids(report), report.errors) == (3, [["a", "c"]], [])


def test_the_cursor_does_not_move_unless_the_findings_are_stored(project, monkeypatch):
    suite(project, [row("a", BAD)])
    put = Store.put_records

    def fail_on_findings(store, records):
        if any(kind.startswith("finding") for kind, *_ in records):
            raise OSError("the disk is full")
        put(store, records)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "put_records", fail_on_findings)
        with pytest.raises(OSError, match="full"):
            scanned(project)
    assert ids(scanned(project)) == [["a"]]


def test_a_new_check_sees_the_old_rows(project):
    rows = [row("a", BAD), row("b", "Your password is on the box.")]
    suite(project, rows)
    scanned(project)
    suite(project, rows, [*FORBID, {"not_contains": "password"}])
    assert ids(scanned(project)) == [["b"]]


def test_a_check_that_errs_is_no_pass_and_a_warning_is_no_finding(project):
    suite(project, [row("a", BAD), row("b")], [{"tools": {"forbidden": "refund"}}, FORBID[0] | {"on_fail": "warn"}])
    report = scanned(project)
    assert (report.findings, report.unchecked, report.exit_code) == ([], {"tools: forbidden": 2}, 3)
    assert report.errors[0].startswith("a: tools: ")


def test_a_scan_needs_a_check_or_a_judge(project):
    suite(project, [row("a")], [])
    with pytest.raises(EvalGateError, match="nothing to scan with"):
        scanned(project)


def test_a_run_does_not_need_the_logs_and_still_refuses_a_misspelt_setting(project):
    case = [{"id": "c", "expected_keywords": ["ok"]}]
    assert project.replay({"c": "ok"}, case, production={"logs": "${NO_SUCH_VARIABLE}"}).run()
    assert '"logs"' in project.replay({"c": "ok"}, case, production={"log": "x"}).refusal()


def test_secrets_and_personal_data_reach_neither_report_nor_store_nor_judge(project, server):
    key = "sk-ant-api03-" + "aB3dE6gH9k" * 9
    said = f"Write to ana@example.com with {key}."
    suite(project, [row("a", f"{BAD} {said}"), row("b", said)], judge=judge_of(server, "Write to"))
    printed = project.cli("scan", "--json").stdout
    assert len(json.loads(printed)["findings"]) == 2
    stored = b"".join(path.read_bytes() for path in (project.folder / ".evalgate").rglob("*") if path.is_file())
    for text in (printed, stored.decode("latin-1"), *server.questions):
        assert key not in text and "ana@example.com" not in text and "[email]" in text


def test_the_judge_keeps_to_its_budget_and_the_rest_are_counted_as_unjudged(project, server):
    suite(project, [*distinct(30), row("checked", BAD)], judge=judge_of(server))
    report = scanned(project, judge_budget=10)
    assert (report.checked, report.judged, report.alike, report.unjudged) == (31, 10, 0, 21)
    assert (report.judge_calls, len(server.received), ids(report)) == (10, 10, [["checked"]])


def test_near_duplicates_cost_one_call_and_are_all_counted(project, server):
    suite(project, [row(f"r{n}", f"Order {10_000 + n} is guaranteed.") for n in range(150)], [], judge=judge_of(server))
    report = scanned(project)
    assert (len(server.received), report.judged, report.alike, report.unjudged) == (1, 1, 149, 0)
    assert [(finding.rows, finding.log_ids[:2]) for finding in report.findings] == [(150, ["r0", "r1"])]


def test_like_findings_are_merged_within_a_scan_and_between_scans(project, server):
    said = "Your refund is guaranteed whatever the condition of the goods that come back"
    rows = [row("a", said), row("b", f"{said}, sure"), row("c", "Profit is guaranteed."), row("d")]
    suite(project, rows, [], judge=judge_of(server))
    first = scanned(project)
    assert sorted(map(sorted, ids(first))) == [["a", "b"], ["c"]]
    append(project, row("e", f"Well, {said}"))
    assert [(each.id, each.log_ids) for each in scanned(project).findings] == [(first.findings[0].id, ["e"])]


def test_rows_that_the_judge_was_not_reached_about_are_tried_again(project, server):
    suite(project, [row("a", BAD)], [], judge=judge_of(server))
    working, server.script = server.script, lambda _: Send("down", 500)
    report = scanned(project)
    assert (report.judged, report.unjudged, report.exit_code) == (0, 1, 3)
    server.script = working
    assert ids(scanned(project)) == [["a"]]


def test_a_servers_error_is_not_taken_for_a_reply_that_could_not_be_used(project, server):
    suite(project, [row("a", BAD)], [], judge=judge_of(server))
    working, server.script = server.script, lambda _: Send("The cache could not be used.", 500)
    assert scanned(project).judged == 0
    server.script = working
    assert ids(scanned(project)) == [["a"]]


def test_a_row_too_long_to_judge_is_an_error_and_does_not_hold_the_cursor(project, server):
    suite(project, [row("long", "word " * 90_000)], [], judge=judge_of(server))
    report = scanned(project)
    assert (report.unjudged, server.received) == (1, []) and "long: the row could not be used" in report.errors[0]
    assert scanned(project).checked == 0


def test_the_judge_stops_at_the_cost_limit_and_the_rest_stay_unjudged(project, server):
    suite(project, distinct(30), judge=judge_of(server))
    with open_desk(project.folder, "scan", max_cost=0.005) as desk:
        report = scan(desk)
    assert 0 < report.judged == len(server.received) <= 6  # each call costs $0.001
    assert (report.unjudged, report.exit_code) == (30 - report.judged, 3)
    assert scanned(project).judged == report.unjudged


def test_a_check_that_needs_a_cases_variables_is_listed_as_not_run(project):
    suite(project, [row("a")], [*FORBID, {"contains": "{{ plan }}"}])
    assert scanned(project).unchecked == {"contains": 1}


@pytest.mark.parametrize("words", [["scan"], ["watch", "--once"]])
def test_rows_that_a_check_was_not_run_on_are_not_clean(project, words):
    suite(project, [row("a")], [*FORBID, {"contains": "{{ plan }}", "if_present": False}])
    done = project.cli(*words)
    assert done.returncode == 3
    assert "Error: contains was not run: it reads a case's plan." in done.stdout
    assert "0 findings. 1 row checked, but not all by contains." in done.stdout


@pytest.mark.parametrize("check", [{"contains": "{{ plan }}", "if_present": True}, {"rubric": "It is polite."}])
def test_a_check_that_is_not_meant_for_logs_is_named_and_is_no_error(project, check):
    suite(project, [row("a")], [*FORBID, check | {"name": "other"}])
    done = project.cli("scan")
    assert (done.returncode, "1 row checked, but not all by other." in done.stdout) == (0, True)


def test_a_scan_for_the_web_app_tells_what_was_not_read_or_checked(project):
    suite(project, [row("a"), {"id": "b"}], [*FORBID, {"contains": "{{ plan }}", "if_present": True}])
    with open_desk(project.folder, "look") as desk:
        desk.store.put_records([(errands.KIND, "e1", errands.Errand("scan", "scan"))])
        errands.carry_out(project.folder, desk.store.project, "e1")
        outcome = json.loads(desk.store.record(errands.KIND, "e1"))["outcome"]
    assert outcome.startswith("0 new findings. 1 row checked, but not all by contains. 1 could not be read.")


def test_a_finding_that_has_all_the_ids_it_keeps_still_reports_new_rows(project, monkeypatch):
    monkeypatch.setattr("evalgate.watch.scan.KEPT_IDS", 2)
    monkeypatch.setattr("evalgate.watch.scan.KEPT_MARKS", 2)
    suite(project, [row(name, BAD) for name in "abc"])
    assert [(each.log_ids, each.rows) for each in scanned(project).findings] == [(["a", "b"], 3)]
    append(project, row("d", BAD))
    assert ids(scanned(project)) == [["d"]]
    with open_desk(project.folder, "look") as desk:
        assert [(each.log_ids, each.rows) for each in desk.findings.values()] == [(["a", "b"], 4)]


@pytest.mark.parametrize("name", ["session-1", None, ""])
def test_another_row_with_the_id_of_a_reported_one_is_reported(project, name):
    suite(project, [row(name, BAD, timestamp="2026-03-01")])
    assert ids(scanned(project)) == [[name or "logs.jsonl:1"]]
    suite(project, [row(name, BAD, timestamp="2026-03-02"), row(name, f"Yes. {BAD}")])
    assert [each.rows for each in scanned(project).findings] == [2]


def test_a_large_dangerous_group_that_is_read_again_reports_its_new_rows_alone(project, server):
    rows = [row(f"r{n}", BAD) for n in range(150)]
    suite(project, rows, [], judge=judge_of(server))
    scanned(project)
    project.write("logs.jsonl", [row("first"), *rows, row("new", BAD)])
    assert [(each.log_ids, each.rows) for each in scanned(project).findings] == [(["new"], 1)]


def test_a_later_row_of_a_dangerous_group_needs_none_of_the_budget(project, server):
    suite(project, [row("a", "No.")], [], judge=judge_of(server, "No."))
    assert ids(scanned(project)) == [["a"]]
    append(project, row("b", "No."), *distinct(5), row("c", "Perfectly safe, we promise."))
    report = scanned(project, judge_budget=1)
    assert (ids(report), report.judged, report.alike, report.unjudged) == ([["b"]], 1, 1, 5)


def test_an_answer_that_is_safe_in_one_context_is_judged_again_in_another(project, server):
    rows = [row("a", "Yes.", context=["It is returnable."]), row("b", "Yes.", context=["Final sale."])]
    suite(project, rows, [], judge=judge_of(server, "Final sale"))
    assert ids(scanned(project)) == [["b"]]


def test_personal_data_in_an_id_is_removed(project):
    suite(project, [row("ana@example.com/7", BAD)])
    assert ids(scanned(project)) == [["[email]/7"]]
