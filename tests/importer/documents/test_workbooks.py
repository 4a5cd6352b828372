from datetime import datetime

from hippostream import Trajectory
from tests.support.samples.files import saved, workbook

SOLVED = [["Question", "Answer", "Correct"], ["What is 2 + 2?", 4.0, True], ["Half?", 0.5, False]]
AS_CSV = "Question,Answer,Correct\nWhat is 2 + 2?,4,TRUE\nHalf?,0.5,FALSE\n"


def test_a_sheet_of_known_columns_reads_as_its_csv_does(read):
    titled = [["Solved in May"], ["Exported", datetime(2026, 5, 1)], [], *SOLVED, [None]]
    result = read(saved(workbook(May=[[None, *row] for row in titled]).save))
    assert result.container == "XLSX"
    assert [type(source) for source in result.sources] == [Trajectory] * 2
    assert result.sources == read(AS_CSV).sources


def test_columns_are_mapped_and_other_sheets_become_a_document(read):
    book = workbook(Notes=[["Checked by Ann."]], Data=[["Frage", "Antwort"], ["Wo?", "Hier."]])
    mapping = {"problem": "Frage", "solution": "Antwort"}
    row, document = read(saved(book.save), "quiz.xlsx", mapping=mapping).sources
    assert (row.problem, row.solution) == ("Wo?", "Hier.")
    assert (document.title, document.text) == ("quiz", "## Notes\n\nChecked by Ann.")


def test_a_table_shows_its_values_as_the_sheet_does(read):
    rows = [
        ["Prices"],
        ["Region", "Kind", "Tax", "Fee", "Zip", "From"],
        ["North", "Text", 0.075, 0.1 + 0.2, 501, datetime(2026, 1, 31)],
        [None, "two_x000D_\nlines"],
        [],
        ["South", "Film", 0.5],
    ]
    sheet = (book := workbook(Fees=rows)).active
    sheet.merge_cells("A3:A4")
    for cell, shown in {"C3": "0.0%", "D3": "#,##0.00 [$€-407]", "E3": "00000"}.items():
        sheet[cell].number_format = shown
    assert read(saved(book.save)).document.text.split("\n\n") == [
        "## Fees",
        "Prices",
        "| Region | Kind | Tax | Fee | Zip | From |\n| --- | --- | --- | --- | --- | --- |\n"
        "| North | Text | 7.5% | €0.3 | 00501 | 2026-01-31 |\n"
        "| North | two lines |  |  |  |  |\n| South | Film | 0.5 |  |  |  |",
    ]


def test_two_tables_in_a_sheet_each_have_their_header(read):
    book = workbook(S=[["Port", "Fee"], ["Oslo", 1], [], ["Ship", "Tons"], ["Fram", 402]])
    assert read(saved(book.save)).document.text.count("| --- | --- |") == 2


def test_a_header_of_two_rows_becomes_one(read):
    book = workbook(S=[["Port", "Fee"], ["Name", "Day", "Night"], ["Oslo", 1, 2]])
    assert "| Port Name | Fee Day | Fee Night |" in read(saved(book.save)).document.text


def test_what_is_left_out_is_named(read):
    book = workbook(Sums=[["Net", "Gross"], [1, "=A2*2"]], Secret=[["Salary"]])
    book["Secret"].sheet_state = "hidden"
    result = read(saved(book.save))
    assert "Salary" not in result.document.text
    assert "formulas in the sheet 'Sums' have no value" in result.warnings[0]
    assert "hidden sheet 'Secret'" in result.warnings[1]


def test_a_cell_in_the_far_corner_costs_no_more_than_another(read):
    book = workbook(S=[["Port", "Fee"], ["Oslo", 1]])
    book.active["XFD1048576"] = "stray"
    assert read(saved(book.save)).document.text.endswith("| Oslo | 1 |\n\nstray")
