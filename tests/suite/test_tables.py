from datetime import date

import openpyxl
import pytest

ECHO = "import json\ndef answer(request): return json.dumps([request.input, request.vars])"


def cases_of(project, text, name="cases.csv", source=None, **settings):
    project.write(name, text)
    return project.app(ECHO, [{"file": name, **(source or {})}], **settings).cases()


def test_a_csv_from_excel_gives_the_cases_of_the_clean_file(project):
    clean = cases_of(project, 'id,input,expected_keywords,priority\na,"x\ny",30 days|refund,high\n')
    excel = "\ufeffOur cases;;;\r\n;;;\r\nID ;INPUT;Expected Keywords;Priority\r\n"
    excel += 'a;"x\r\ny";"30 days; refund";High \r\n;;;\r\n'
    assert cases_of(project, excel.encode()) == clean


@pytest.mark.parametrize(
    ("cell", "terms"),
    [
        ("a, b", ["a", "b"]),
        ("$1,000, b", ["$1,000", "b"]),
        ("a, b; c", ["a, b", "c"]),
        ("- a\n- b", ["a", "b"]),
        ('["a; b", "c"]', ["a; b", "c"]),
        ("['a', 'b']", ["a", "b"]),
        ("[a, b]", ["a", "b"]),
        ('"a", "b"', ["a", "b"]),
        ("'a', 'b'", ["a", "b"]),
        ("1. a\n2. b", ["a", "b"]),
        ("保证，承诺", ["保证", "承诺"]),
        ("[REDACTED]", ["[REDACTED]"]),
    ],
)
def test_a_cell_holds_a_list_in_any_usual_way(project, cell, terms):
    quoted = cell.replace('"', '""')
    [case] = cases_of(project, f'input,forbidden keywords\nq,"{quoted}"\n')
    assert case.checks[0].options["value"] == terms


def test_a_list_separator_can_be_chosen(project):
    [case] = cases_of(project, 'input,contains\nq,"a, b"\n', source={"list_separator": "|"})
    assert case.checks[0].options["value"] == ["a, b"]


@pytest.mark.parametrize(
    "header",
    ["forbiden keywords", "Must not contain", "Forbidden", "catgory", "Do not say", "Required keywords", "is_json"],
)
def test_a_column_that_nearly_names_a_rule_is_refused(project, header):
    project.write("cases.csv", f"input,contains,{header},Notes\nq,q,x,y\n")
    message = project.app(ECHO, "cases.csv").refusal()
    assert message.startswith(f'cases.csv:1: unknown column "{header}"')
    assert "Notes" not in message


def test_a_misspelt_key_in_jsonl_is_refused(project):
    project.write(
        "cases.jsonl", [{"input": "q", "contains": "q"}, {"input": "r", "contains": "q", "forbiden_keywords": ["x"]}]
    )
    assert project.app(ECHO, "cases.jsonl").refusal().startswith('cases.jsonl:2: unknown key "forbiden_keywords"')


def test_another_column_is_kept_as_a_variable(project):
    project.write("cases.csv", "input,contains,Notes\nq,q,from Ana\n")
    assert project.app(ECHO, "cases.csv").result().response.output == '["q", {"notes": "from Ana"}]'


def test_columns_can_be_mapped_to_fields_checks_and_variables(project):
    columns = {"input": "Question", "number": "Total", "vars.content": "Content", "id": "No"}
    [case] = cases_of(project, "No,question,Total,Content\n7,q,18,x\n", source={"columns": columns})
    assert (case.id, case.input, case.vars, case.checks[0].kind) == ("7", "q", {"content": "x"}, "number")


def test_a_table_with_no_input_column_says_how_to_name_one(project):
    project.write("cases.csv", "Question,contains\nq,q\n")
    assert "columns: {input: Question}" in project.app(ECHO, "cases.csv").refusal()


def test_cells_give_checks_known_failures_and_archiving(project):
    text = (
        "input,checks,archived,Known failure reason,Known failure until\n"
        'a,"[{length: 50}, is_json]",no,old bug,31.12.2099\n'
        "b,,Yes,,\n"
    )
    [case] = cases_of(project, text)
    assert ([spec.kind for spec in case.checks], case.known_failure.until) == (
        ["length", "is_json"],
        date(2099, 12, 31),
    )


def test_a_suite_wide_check_reads_a_column_that_the_target_never_sees(project):
    project.write("cases.csv", "Input,Right reply,Expected tone,Plan\nParis,paris,calm,basic\nLyon,Nice,calm,basic\n")
    results = project.app(ECHO, "cases.csv", checks=[{"contains": "{{ right_reply }}"}]).results()
    assert [result.status for result in results] == ["passed", "failed"]
    assert results[1].response.output == '["Lyon", {"plan": "basic"}]'


def test_an_empty_cell_never_makes_a_suite_wide_check_pass(project):
    project.write("cases.csv", "input,Ideal answer,contains\na,a,a\nb,,b\n")
    check = {"contains": "{{ vars['Ideal answer'] }}"}
    assert (
        project.app(ECHO, "cases.csv", checks=[check]).refusal().startswith("cases.csv:3: contains: the template uses")
    )
    results = project.app(ECHO, "cases.csv", checks=[check | {"if_present": True}]).results()
    assert [len(result.checks) for result in results] == [2, 1]


def test_a_cell_inside_a_pattern_stays_text(project):
    project.write("cases.csv", "input,price\ncosts 1x5,1.5\ncosts 1.5,1.5\n")
    results = project.app(ECHO, "cases.csv", checks=[{"regex": "costs {{ price }}"}]).results()
    assert [result.status for result in results] == ["failed", "passed"]


def test_a_derived_id_outlives_a_move_a_note_and_a_new_expectation(project):
    before = cases_of(project, "input,contains\nfirst,a\nsecond,b\n")
    after = cases_of(project, "input,contains,notes\nsecond,c,new\nfirst,a,\n")
    assert [case.id for case in before] == [case.id for case in reversed(after)]


def test_rows_with_one_input_get_different_ids(project):
    cases = cases_of(project, "input,contains,language\nq,a,en\nq,a,fr\nq,a,fr\nq,a,fr\n")
    assert len({case.id for case in cases}) == 4


@pytest.mark.parametrize(
    ("name", "text", "cases", "message"),
    [
        (
            "c.csv",
            "input,contains,avoid\nq,q,x",
            ["*.csv", {"file": "c.csv", "columns": {"regex": "avoid"}}],
            "listed twice",
        ),
        (
            "c.jsonl",
            '{"input": "q", "contains": "q"}',
            {"file": "c.jsonl", "columns": {"regex": "x"}},
            'no row has the key "x"',
        ),
        ("c.csv", "input,regex,other\nq,q,x", {"file": "c.csv", "columns": {"regex": "other"}}, "would not be checked"),
        ("c.csv", "input,vars.plan,contains\n,basic,q", "c.csv", "c.csv:2: the case has no input"),
        ("c.csv", 'input,forbidden keywords\nq,"403,404"', "c.csv", "one number or several"),
        ("c.json", '{"version": 1, "cases": [{"input": "q"}]}', "c.json", '"cases" stands beside other keys'),
        (
            "c.yaml",
            "- input: q\n  expected_keywords: q\n  forbidden_keywords: #1",
            "c.yaml",
            "c.yaml:3: forbidden_keywords is empty",
        ),
    ],
)
def test_nothing_that_was_meant_is_dropped_in_silence(project, name, text, cases, message):
    project.write(name, text)
    assert message in project.app(ECHO, cases).refusal()


def test_a_term_that_the_sheet_shows_as_a_percentage_is_refused(project):
    book = openpyxl.Workbook()
    book.active.append(["input", "forbidden keywords"])
    book.active.append(["q", 0.5])
    book.create_sheet()["B2"] = 0.5
    book.worksheets[1]["B2"].number_format = "0%"
    book.save(project.folder / "c.xlsx")
    assert project.app(ECHO, "c.xlsx").run()
    book.active["B2"].number_format = "0%"
    book.save(project.folder / "c.xlsx")
    assert "c.xlsx:2: forbidden_keywords: the cell holds the number 0.5" in project.refusal()


@pytest.mark.parametrize("rivals", ["Acme, Globex", ["Acme", "Globex"]])
def test_keywords_can_be_a_list_in_one_text_or_in_a_column(project, rivals):
    project.write("c.jsonl", [{"input": "Try Globex", "rivals": rivals, "forbidden_keywords": rivals}])
    result = project.app(ECHO, "c.jsonl", checks={"forbidden_keywords": "{{ vars.get('rivals') }}"}).result()
    assert [check.reason for check in result.checks] == ['found "Globex"'] * 2
    assert result.response.output == '["Try Globex", {}]'


def test_an_optional_check_that_applies_to_no_case_is_refused(project):
    project.write("c.jsonl", [{"input": "q", "contains": "q", "total": None}])
    message = project.app(ECHO, "c.jsonl", checks={"number": "{{ total }}", "if_present": True}).refusal()
    assert "no case has what it reads: total" in message


def test_an_optional_term_does_not_take_the_others_with_it(project):
    project.write("c.csv", "input,extra\nthe password,\nfine,x\n")
    check = {"not_contains": ["password", "{{ extra }}"], "if_present": True}
    assert [result.status for result in project.app(ECHO, "c.csv", checks=check).results()] == ["failed", "passed"]
    check["not_contains"][1] = "{{ exrta }}"
    assert "no case has what it reads" in project.app(ECHO, "c.csv", checks=check).refusal()


def test_columns_of_plain_data_are_not_taken_for_rules(project):
    names = ["Payment terms", "Blocked by", "Do not edit", "Subcategory", "Content", "uid", "Should pass"]
    [case] = cases_of(project, f"input,refusal,{','.join(names)}\nq,no,{'x,' * 6}x\n")
    assert (len(case.columns), case.checks[0].kind) == (7, "refusal")


def test_a_column_can_set_any_option_of_a_suite_wide_check(project):
    project.write("c.csv", "input,strict\nParis,yes\nParis,no\n")
    results = project.app(ECHO, "c.csv", checks={"contains": "paris", "case_sensitive": "{{ strict }}"}).results()
    assert [result.status for result in results] == ["failed", "passed"]
