import csv
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import numbered

from evalgate.reports.folder import ALL_LISTINGS, file_stem
from evalgate.reports.markdown import inline

HOSTILE = '=1+1 </script><img src=x onerror=alert(1)> ```\n# [a](//x.example) @team \x1b[2J \0 ]]> "'
FIVE = {"summary.json", "results.jsonl", "report.md", "junit.xml", "index.html"}


@pytest.fixture
def out(project):
    cases = [
        *numbered(2),
        {"id": "../<b>|x", "input": HOSTILE, "checks": [{"equals": "<i>"}]},
        {
            "id": "old",
            "input": "q",
            "expected_keywords": "ok",
            "known_failure": {"reason": "<u>", "until": "2099-01-01"},
        },
    ]
    project.replay({"c0": "ok", "../<b>|x": HOSTILE, "old": "no"}, cases).run(
        out=project.folder / "out", csv=True, per_case=True
    )
    return project.folder / "out"


def test_out_gets_five_files(project):
    project.replay({"c0": "ok"}, numbered(1)).run(out=project.folder / "out")
    assert {path.name for path in (project.folder / "out").iterdir()} == FIVE


def test_the_json_files_have_their_fixed_fields(out):
    summary = json.loads((out / "summary.json").read_bytes())
    rows = [json.loads(line) for line in (out / "results.jsonl").read_bytes().splitlines()]
    counts = {
        "verdict": "block",
        "score": 50,
        "total": 4,
        "passed": 1,
        "failed": 2,
        "errored": 1,
        "pass_k": {"1": 0.25},
    }
    assert counts.items() <= summary.items()
    assert {"run_id", "reasons", "calls", "pass_rate", "comparison"} <= summary.keys()
    assert [(row["status"], row["sample"], row["output"]) for row in rows[1:3]] == [
        ("error", 0, None),
        ("failed", 0, HOSTILE),
    ]
    assert {"name": "equals", "status": "failed", "score": 0}.items() <= rows[2]["checks"][0].items()


def test_junit_is_well_formed_and_tells_failures_from_errors(out):
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert [[child.tag for child in test] for test in suite.iter("testcase")] == [
        [],
        ["error"],
        ["failure"],
        ["skipped"],
    ]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]


def test_junit_is_not_all_green_when_the_run_does_not_ship(project):
    project.suite({"simulator": {}}, numbered(1, context=["ok"])).run(out=project.folder)
    assert "simulated" in ElementTree.parse(project.folder / "junit.xml").find(".//failure").text


def test_text_stays_text_in_markdown(out):
    for file in (out / "report.md", *out.glob("by-case/*.md")):
        page = MarkdownIt().enable("table").render(file.read_text("utf-8"))
        assert [tag for tag in ("<img", "<a ", "<b>", "<i>", "<u>", "\x1b") if tag in page] == []
        assert page.count("<h1>") == 1


@given(st.text("a *_`[]()<>&#!|\\~:/", min_size=1))
def test_escaped_text_renders_as_itself(text):
    [line] = MarkdownIt().enable("strikethrough").parseInline(inline(text))
    assert {token.type for token in line.children} <= {"text"}
    assert "".join(token.content for token in line.children) == " ".join(text.split())


def test_text_stays_text_in_a_spreadsheet(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[2]["output"][:5], rows[2]["input"][:5]) == (4, "'=1+1", "'=1+1")


def test_each_case_gets_two_files_inside_the_folder(out):
    assert len(list(out.glob("by-case/*"))) == 8
    assert json.loads((out / "by-case" / "c0.json").read_bytes())["results"][0]["output"] == "ok"


@given(st.sets(st.text("aA./\\:con~-", min_size=1), max_size=20))
def test_no_two_ids_share_a_file_name(ids):
    stems = {file_stem(case_id).lower() for case_id in ids}
    assert len(stems) == len(ids)
    assert not any(set(stem) & set("./\\:") or stem == "con" for stem in stems)


def test_a_run_that_cannot_start_leaves_no_earlier_verdict_behind(project):
    out = project.folder / "out"
    assert project.replay({"c0": "ok"}, numbered(1)).run(out=out)
    project.suite({"recorded": "absent.jsonl"}, numbered(1)).refusal(out=out)
    assert [path.name for path in out.iterdir()] == ["results.jsonl"]


def test_a_simulated_run_is_marked_in_every_report(project):
    out = project.folder / "out"
    project.suite({"simulator": {}}, numbered(1, context=["ok"]), policy={"allow_simulated": True})
    assert project.run(out=out, per_case=True, csv=True)
    assert [path.name for path in out.rglob("*.*") if "simulated" not in path.read_text("utf-8")] == []
    assert all(
        "(simulated)" in project.cli(*words).stdout for words in (["runs"], ["show", "latest"], ["verify", "latest"])
    )


def test_an_earlier_runs_extra_files_do_not_stand_beside_a_new_verdict(project, out):
    project.replay({"c0": "ok"}, numbered(1)).run(out=out)
    assert {path.name for path in out.rglob("*.*")} == FIVE


@pytest.mark.parametrize("name", ALL_LISTINGS)
def test_a_listing_yields_one_part_for_each_case_so_that_none_waits_in_memory(project, monkeypatch, name):
    monkeypatch.setattr("evalgate.reports.html.LISTED", 2)
    few, many = (project.app("def answer(request): return 'ok'", numbered(n)).run(samples=2) for n in (3, 10))
    assert len(list(ALL_LISTINGS[name](many))) - len(list(ALL_LISTINGS[name](few))) == 7
