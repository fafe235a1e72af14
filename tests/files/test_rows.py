import csv
import io
import json
import re
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.core.convert import plain
from evalgate.core.errors import SuiteError
from evalgate.files.rows import read_rows

KNOWN = {"id", "input", "forbidden_keywords"}
ROWS = [{"id": "a", "input": "one, two;\nthree"}, {"id": "b", "input": "é"}]


def read(project, name, content, **options):
    return list(read_rows(project.write(name, content), KNOWN, **options).rows)


def values(rows):
    return [plain(row) for _, row in rows]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffid;input\r\na;"one, two;\r\nthree"\r\nb;é\r\n',
        'id\tinput\ra\t"one, two;\rthree"\rb\té',
        'sep=|\nid|input\na|"one, two;\nthree"\nb|é\n',
        'Refund cases, 2027\n\n# exported\nid, input,\n\na, "one, two;\nthree",\n,,\nb, é ,\n   \n',
        ',id,input\n0,a,"one, two;\nthree" \n,id,input\n1,b,é\n',
        'ID:,7\nCase,Input\nid,input\na,"one, two;\nthree",\nb,é,\n',
        '```csv\nid,input\na,"one, two;\nthree"\nb,é\n```\n',
    ],
    ids=["excel", "tabs", "declared", "title-and-gaps", "index-and-second-header", "two-header-rows", "fenced"],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(project, text):
    assert values(read(project, "cases.csv", text.encode())) == ROWS


cells = st.text('ab ,;|"\né\t', min_size=1).filter(lambda text: text == text.strip())


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"])
)
def test_what_a_spreadsheet_writes_is_read_back(project, rows, separator, ending):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=ending).writerows([("id", "input"), *rows])
    assert [tuple(row.values()) for row in values(read(project, "cases.csv", file.getvalue().encode()))] == rows


def test_a_row_has_the_line_on_which_it_starts(project):
    assert [line for line, _ in read(project, "c.csv", 'Title\nid,input\na,"x\ny"\n\nb,z\n')] == [3, 6]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "id,input\na,x\nb,é\n".encode("cp1252"), 'c.csv:3: the file is not UTF-8. Save it as "CSV UTF-8"'),
        ("c.csv", "id,input\n".encode("utf-16"), "not UTF-8"),
        ("c.csv", "id,Input,input\n", 'c.csv:1: two columns are called "input"'),
        ("c.xlsx", "id,input\n", "cannot read the workbook"),
        ("c.xls", "x", "Use .csv"),
        ("c.json", '[\n{"id": "a"},\n{"id": }]', "c.json:3: this is not valid JSON"),
        ("c.json", '[\n{"id": "a"},\n', "should end here"),
        ("c.json", "[" * 100_000, "nested"),
        ("c.yaml", "[" * 100_000, "nest"),
        ("c.yaml", "- id: a\n---\n- id: b\n", "c.yaml:2: a second YAML document"),
        ("c.yaml", "- input: !!python/object/apply:os.getcwd []\n", "YAML tag"),
        ("c.yaml", "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("c.yaml", f"- &a {'x' * 9000}\n- &b [{'*a, ' * 99}]\n- [{'*b, ' * 99}]", "c.yaml:3: aliases expand"),
        ("c.yaml", f"- &a {{{'x' * 999}: 1}}\n- &b [{'*a, ' * 99}]\n- [{'*b, ' * 99}]", "characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_refused_with_the_cause(project, name, content, message):
    with pytest.raises(SuiteError) as caught:
        read(project, name, content)
    assert message in str(caught.value)


def test_a_broken_row_does_not_hide_the_rows_after_it(project):
    table = read(project, "c.csv", "id,input\na,one, two\nb,x\n")
    lines = read(project, "c.jsonl", '{"id": "a", "id": "b"}\n{"id": \n7\n{"id": "c"}\n')
    assert "more cells" in str(table[0][1])
    assert [str(row)[:22] for _, row in lines] == [
        '"id" is given twice.',
        "this is not valid JSON",
        "each entry must be a m",
        "{'id': 'c'}",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", json.dumps(ROWS, indent=2)),
        ("c.json", json.dumps({"cases": ROWS})),
        ("c.json", "// cases\n" + json.dumps(ROWS)[:-1] + ", /* end */]"),
        ("c.jsonl", "# cases\n\n" + ",\n".join(map(json.dumps, ROWS))),
        ("c.jsonl", json.dumps(ROWS, indent=2)),
        ("C.YAML", 'cases:\n- &a {id: a, input: "one, two;\\nthree"}\n- {<<: *a, id: b, input: é}'),
    ],
)
def test_json_and_yaml_are_read_in_each_of_their_layouts(project, name, text):
    assert values(read(project, name, text)) == ROWS


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbooks_table_is_found_and_its_cells_read_as_shown(project):
    table = [[], [None, "Title"], [None, "ID", "Input"], [None, 7, 0.1 + 0.2], [None, True, date(2027, 1, 2)]]
    rows = read(project, "c.xlsx", workbook(Notes=[["How to use this"]], Cases=table))
    assert rows == [(4, {"ID": "7", "Input": "0.3"}), (5, {"ID": "true", "Input": "2027-01-02"})]


def test_a_cell_merged_across_rows_counts_in_each(project):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [[], [None, "input", "category"], [None, "a", "safety"], [None, "b"], [None, "c"]]:
        book.active.append(row)
    book.active.merge_cells("C3:C4")
    book.save(file)
    assert [row.get("category") for row in values(read(project, "c.xlsx", file.getvalue()))] == [
        "safety",
        "safety",
        None,
    ]


def test_a_second_sheet_of_cases_is_never_dropped_in_silence(project):
    book = workbook(First=[["id", "input"], ["a", "x"]], Second=[["question", "input"], ["b", "y"]])
    with pytest.raises(SuiteError, match="First, Second"):
        read(project, "c.xlsx", book)
    assert values(read(project, "c.xlsx", book, sheet="second")) == [{"question": "b", "input": "y"}]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ('id,input\na,"open\nb,swallowed\n', 2, "a quote in this row is not closed"),
        ("id,input,notes\na,Hi, Bob,\nb,x,\n", 2, "more cells"),
        ("Input,Expectations\nQuestion,forbidden_keywords\nq,x\n", 2, "another table"),
        ("id,,input\na,lost,x\n", 2, "column 2 has a value"),
        ("input,cost,notes\n,$,\nq,1,\nr,2,x\n", 2, "a row of units"),
        ("input,priority,cost\nq,low,1\nr,high,2\nTotal,,$3.00\n", 4, "a row of totals"),
        ("id,input\na,x\ninput,id\ny,b\n", 3, "another table"),
        ("input,notes\nx,a\nid,input,notes\nb,y,c\n", 3, "another table"),
    ],
)
def test_a_row_that_would_be_misread_is_refused(project, text, line, message):
    assert message in str(dict(read(project, "c.csv", text))[line])


def test_a_sheets_errors_and_uncomputed_formulas_are_not_read_as_empty(project):
    rows = [["id", "input", "notes"], ["a", "#REF!"], ["b", "=A2"], ["c", "x", "#N/A"]]
    summary = [["category", "count"], ["safety", "=A2"]]
    first, second, third = (row for _, row in read(project, "c.xlsx", workbook(Cases=rows, Summary=summary)))
    assert ("the error #REF!" in str(first), "no saved value" in str(second)) == (True, True)
    assert third == {"id": "c", "input": "x"}


@pytest.mark.parametrize("text", ["id,input\nsum,12\ntotal,7\n", "input,id\ns,\nx,\n", "id,input\nms,s\nb,x\n"])
def test_a_whole_row_is_data_whatever_its_words(project, text):
    assert [type(row) for _, row in read(project, "c.csv", text)] == [dict, dict]


def test_the_rows_after_an_unclosed_quote_are_read_and_a_part_of_one_is_not(project):
    rows = read(project, "c.csv", 'id,input\na,"open\nits second line\nb,x\nc,"two\nlines"\n\nd,y\n')
    assert [(line, row["id"] if isinstance(row, dict) else str(row)[:20]) for line, row in rows] == [
        (2, "a quote in this row "),
        (3, "this line is no whol"),
        (4, "b"),
        (5, "c"),
        (8, "d"),
    ]


@given(st.lists(st.sampled_from(["x", '"x, y"', '"open', '"a"b']), min_size=1, max_size=8))
def test_each_line_with_or_after_a_broken_quote_is_read_or_reported(project, inputs):
    rows = read(project, "c.csv", "id,input\n" + "".join(f"r{n},{text}\n" for n, text in enumerate(inputs)))
    expected = [(n + 2, text in ("x", '"x, y"')) for n, text in enumerate(inputs)]
    assert [(line, isinstance(row, dict)) for line, row in rows] == expected


def with_far_cell(place, rewrite=lambda xml: xml, value="stray"):
    book, saved, file = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", "input", *(f"note {n}" for n in range(9))])
    book.active.append(["a", "x"])
    book.active[place].value, book.active[place].number_format = value, "0.00"
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, rewrite(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda xml: xml, "as far as the cell BZ1048576"),
        (lambda xml: xml.replace(b'"', b"'"), "as far as the cell BZ1048576"),
        (lambda xml: re.sub(rb'<c r="\w+"', b"<c", xml), "1,048,576 rows and 11 columns"),
    ],
)
def test_a_cell_far_from_the_table_is_refused_before_the_sheet_is_filled_in(project, rewrite, message):
    with pytest.raises(SuiteError, match=message):
        read(project, "c.xlsx", with_far_cell("BZ1048576", rewrite))


def test_a_far_cell_that_only_has_a_format_is_no_part_of_the_sheet(project):
    assert values(read(project, "c.xlsx", with_far_cell("BZ1048576", value=None))) == [{"id": "a", "input": "x"}]


@pytest.mark.parametrize(
    ("term", "last", "is_data"),
    [
        ("never", ",Total,42,", True),
        ("4", 'sum,"1, 2, 3",6,', True),
        ("4", "sum,1+2+3,,", True),
        ("4", ",Total,8,", False),
        ("never", ",Total,2 cases,", False),
        ("4", "Total,2,8,", False),
        ("never", "Sum,,9,", False),
    ],
)
def test_a_case_that_is_called_total_is_told_from_a_row_of_totals(project, term, last, is_data):
    *_, (_, row) = read(project, "c.csv", f"id,input,forbidden_keywords,notes\na,q,{term},x\nb,r,{term},y\n{last}\n")
    assert isinstance(row, dict) is is_data


def test_a_yaml_list_is_read_an_item_at_a_time(tmp_path):
    path = tmp_path / "cases.yaml"
    path.write_text("---\n---\n- &first {id: a}\n- {<<: *first, input: b}\n- id: [\n")
    rows = read_rows(path, {"id"}).rows
    assert [next(rows), next(rows)] == [(3, {"id": "a"}), (4, {"id": "a", "input": "b"})]
    with pytest.raises(SuiteError, match=r"cases\.yaml:6: this is not valid YAML"):
        next(rows)
