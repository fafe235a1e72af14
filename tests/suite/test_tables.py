from datetime import date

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


@pytest.mark.parametrize("header", ["forbiden keywords", "Must not contain", "Forbidden", "catgory"])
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
