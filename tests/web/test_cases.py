import html
import io
import json
import re
import zipfile

import pytest
from served import CASE, words_of

import evalgate
from evalgate.checks import CHECKS
from evalgate.projects.vetting import CHECK_KINDS

RICH = {
    "id": "a/b ü?",
    "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "turns": [{"input": "007", "expected_keywords": ["no"]}, "\nAnd then?"],
    "vars": {"plan": "1.10", "n": 3, "odd": "a\x85b"},
    "context": ["one", "two\r\n"],
    "tags": ["a, b"],
    "category": "safety",
    "forbidden_keywords": [" padded", "${HOME}"],
    "checks": [{"json_schema": {"type": "object"}, "on_fail": "warn"}, {"tools": {"forbidden": ["x"]}}],
    "known_failure": {"reason": "Old.", "until": "2030-01-02"},
}


def upload(person, name, content, **fields):
    return person.submit("/cases/import", files={"file": (name, content)}, **fields)


def cases_of(person, query=""):
    return {each["case"]["id"]: each["case"] for each in person.api(f"GET /cases{query}")["items"]}


def form_of(page):
    areas = re.findall(r'<textarea[^>]* name="(\w+)"[^>]*>\n(.*?)</textarea>', page, re.S)
    inputs = re.findall(r'<input[^>]* name="(\w+)"[^>]*value="(.*?)"', page.rpartition("<form")[2])
    selects = re.findall(r'<select[^>]* name="(\w+)">.*?value="(\w+)" selected', page, re.S)
    return {name: html.unescape(value).replace("\n", "\r\n") for name, value in (*areas, *inputs, *selects)}


@pytest.mark.parametrize("case", [CASE, RICH, {"input": "\n x\r\n", "category": "latency", "context": ["c"]}])
def test_saving_a_form_as_it_is_changes_nothing(owner, case):
    key = owner.api("POST /cases", case)["key"]
    before = cases_of(owner), owner.trail()
    assert owner.post(f"/cases/{key}", data=form_of(owner.get(f"/cases/{key}").text)).status_code == 303
    assert (cases_of(owner), owner.trail()) == before


def test_an_edit_is_audited_and_does_not_overwrite_anothers(owner):
    key = owner.api("POST /cases", CASE)["key"]
    form = form_of(owner.get(f"/cases/{key}").text)
    owner.post(f"/cases/{key}", data=form | {"priority": "high"})
    assert owner.api("GET /audit")["items"][0]["detail"] == {"priority": {"from": None, "to": "high"}}
    late = owner.post(f"/cases/{key}", data=form | {"input": "Mine, at length"})
    assert (late.status_code, "Mine, at length" in late.text) == (409, True)
    assert owner.call("POST /cases", CASE).status_code == 409


def test_cases_are_searched_and_archived(owner):
    owner.write(CASE, {"id": "b", "input": "100% STRASSE", "expected_keywords": ["x"], "tags": ["post"]})
    assert [list(cases_of(owner, f"?q={words}")) for words in ("straße post", "%25", "30 DAYS")] == [
        ["b"],
        ["b"],
        ["late"],
    ]
    owner.submit("/cases", key=owner.api("GET /cases")["items"][0]["key"], do="archive")
    assert (list(cases_of(owner)), list(cases_of(owner, "?archived=true"))) == (["late"], ["b"])
    assert owner.run()["total"] == 1


def test_an_export_runs_from_the_command_line_and_imports_unchanged(team, owner, tmp_path):
    owner.write(CASE, RICH, {"id": "gone", "input": "x", "checks": ["is_json"]})
    upload(
        owner, "c.csv", "id;Question;Expected keywords;Ideal answer\nsheet;How long?;days;A month\n", input="Question"
    )
    owner.api(f"PUT /cases/{owner.api('GET /cases?q=gone')['items'][0]['key']}/archived", {"archived": True})
    here = owner.run()
    zipfile.ZipFile(io.BytesIO(owner.get("/api/export/suite.zip").content)).extractall(tmp_path)
    there = evalgate.run(tmp_path)
    assert (there.verdict, there.summary.score, there.summary.total) == (here["verdict"], here["score"], 3)
    other, exported = team.person(), owner.get("/api/export/cases.jsonl").content
    assert "4 added" in words_of(upload(other, "cases.jsonl", exported))
    assert other.get("/api/export/cases.jsonl").content == exported and b"A month" in exported
    assert "0 added, 0 replaced, 4 unchanged" in words_of(upload(owner, "cases.jsonl", exported))


def test_a_file_with_a_mistake_imports_nothing_and_names_the_place(owner):
    reply = upload(owner, "My cases.csv", "input,contains,priority\na,b,low\nc,d,urgent\n")
    assert 'My cases.csv:3: unknown priority "urgent"' in words_of(reply) and "tmp" not in words_of(reply)
    assert "ends in .csv" in words_of(upload(owner, "cases.pdf", "x"))
    assert "not UTF-8" in words_of(upload(owner, "c.csv", "input,contains\né,x\n".encode("cp1252")))
    assert cases_of(owner) == {}


def test_what_is_too_large_is_refused(owner):
    assert "The most that can be sent here is 32 MB" in words_of(upload(owner, "c.csv", b"x" * 33 * 2**20))
    assert "1 MB at most" in owner.call("POST /cases", CASE | {"input": "x" * 2**21}).text


def test_a_file_that_is_too_large_leaves_the_form_as_it_was_typed(owner):
    reply = upload(owner, "c.csv", b"x" * (32 * 2**20 + 1), input="Question", replace=1)
    assert (reply.status_code, form_of(reply.text)["input"], 'value="1" checked' in reply.text) == (
        413,
        "Question",
        True,
    )
    assert "ends in .csv" in words_of(upload(owner, "c.pdf", b"x" * 32 * 2**20))
    assert "here is 32 MB" in words_of(upload(owner, "c.csv", b"x" * 65 * 2**20))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"checks": [{"python": "shared/app.py:answer"}]}, "runs code or reads files"),
        ({"checks": [{"build": "true"}]}, "runs code or reads files"),
        ({"checks": [{"weighted": [{"weighted": [{"python": "a.py:f"}]}]}]}, "runs code or reads files"),
        ({"checks": [{"json_schema": "evalgate-server.yaml"}]}, "cannot name a file"),
        ({"checks": [{"json_schema": "${HOME}"}]}, "cannot name a file"),
        ({"checks": [{"tools": {"schemas": {"f": "evalgate-server.yaml"}}}]}, "cannot name a file"),
        ({"checks": [{"rubric": "x", "judge": "anthropic:other"}]}, "operator's judges"),
        ({"checks": [{"regex": "((a{1000}){1000}){1000}"}]}, "takes over"),
        ({"turns": [{"input": "x", "checks": [{"python": "a.py:f"}]}], "input": None}, "runs code or reads files"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "must be text"),
    ],
)
def test_no_case_reaches_the_servers_code_files_or_network(owner, fields, cause):
    assert cause in owner.call("POST /cases", CASE | fields).json()["error"]
    assert cause in words_of(upload(owner, "c.jsonl", json.dumps(CASE | fields)))
    assert cases_of(owner) == {}


def test_the_operators_checks_are_those_that_run_code_or_read_a_repository():
    operators = {"python", "build", "tracked_files", "required_files", "file_text", "diff_panel"}
    assert CHECKS.built_in.keys() - CHECK_KINDS == operators


def test_a_variable_in_a_case_or_a_prompt_is_only_text(owner):
    owner.write(
        {"input": "${PATH}", "vars": {"plan": "{{ 7 * 7 }}"}, "checks": [{"equals": "${PATH} {{ 7 * 7 }}"}]},
        prompt="${PATH} {{ plan }}",
    )
    assert owner.run(target="shared/echo")["verdict"] == "ship"


@pytest.mark.parametrize(
    "text", ["{{ 9 ** 9 }}", "{% for x in range(9) %}{% endfor %}", "{{ input.upper }}", "{{ x", " "]
)
def test_a_prompt_has_placeholders_and_no_logic(owner, text):
    reply = owner.submit("/prompts/new", text=text, note="Kept for me")
    assert (reply.status_code, "Kept for me" in reply.text, owner.api("GET /prompts")["items"]) == (422, True, [])


def test_one_version_is_active_and_each_has_its_diff_and_verdicts(owner):
    owner.write().run()
    owner.api("POST /prompts", {"text": "Refunds are slow.", "state": "active"})
    assert [version["state"] for version in owner.api("GET /prompts")["items"]] == ["active", "archived"]
    assert '<del data-sign="-">Refunds take 30 days.' in owner.get("/prompts/2").text
    assert re.search("v2 Active not run .* v1 Archived 1 Ship", owner.words("/prompts"))


def test_a_files_other_columns_never_become_checks_again(owner):
    upload(owner, "c.csv", "Number,id,input,contains,expected_tools\n7,a,Hi,30 days,lookup\n")
    [each] = owner.api("GET /cases")["items"]
    assert (each["case"]["vars"], each["case"]["description"]) == ({"number": "7"}, "expected_tools: lookup")
    owner.api(f"PUT /cases/{each['key']}", each["case"] | {"checks": each["case"]["checks"][:1]})
    owner.api("POST /prompts", {"text": "In 30 days."})
    assert owner.run()["verdict"] == "ship"


def test_an_import_replaces_only_when_asked_and_keeps_what_was_there_in_the_trail(owner):
    upload(owner, "c.csv", "input,forbidden keywords\nRefund?,guaranteed\n")
    owner.submit("/cases", key=owner.api("GET /cases")["items"][0]["key"], do="archive")
    assert "would replace 1 case" in words_of(upload(owner, "c.csv", other := "input,contains\nRefund?,days\n"))
    assert "1 replaced" in words_of(upload(owner, "c.csv", other, replace=1)) and cases_of(owner) == {}
    assert owner.api("GET /audit")["items"][1]["detail"]["forbidden_keywords"]["from"] == ["guaranteed"]
    assert "name it below" in words_of(upload(owner, "c.csv", "question,contains\nRefund?,days\n"))


def test_a_form_that_is_sent_after_its_session_ended_gives_back_what_was_typed(team, owner):
    owner.cookies.clear()
    reply = owner.post("/prompts/new", data={"text": "An hour's work", "password": "x-y"}, headers={"origin": team.url})
    assert (reply.status_code, "An hour's work" in words_of(reply), "x-y" in reply.text) == (401, True, False)
