from datetime import UTC, datetime

import pytest

from hippostream import Refusal
from tests.support.files import read_file, read_row
from tests.support.samples.files import workbook

ROW = {"question": "Half of 8?", "solution": "8 / 2 = 4"}
ERRORS = ["#DIV/0!", "#N/A", "#NAME?", "#REF!", "#SPILL!", "#WERT!", "#¡DIV/0!", "#Н/Д", "Err:502"]


@pytest.mark.parametrize("name", ["answer", "solution", "expected_answer", "data_subject"])
def test_the_error_of_a_formula_is_never_stored(name):
    for error in ERRORS:
        with pytest.raises(Refusal, match=f"{name} is .*formula.*--map {name}="):
            read_row(ROW | {name: error})


def test_an_error_in_an_unused_column_or_inside_a_text_is_harmless():
    for answer in ("#1", "#FF0000", "#include", "It shows #DIV/0!"):
        assert read_row(ROW | {"answer": answer, "ratio": "#DIV/0!"}).answer == answer


def test_an_error_cell_costs_its_row_in_csv_and_excel_alike(tmp_path):
    rows = [["question", "answer"], ["Half of 8?", "#DIV/0!"], ["Half of 6?", "3"]]
    workbook(Sums=rows).save(tmp_path / "sums.xlsx")
    (tmp_path / "sums.csv").write_text("\n".join(map(",".join, rows)))
    (line, cause), source = read_file(tmp_path / "sums.csv")
    assert (line, source.problem) == (2, "Half of 6?")
    assert read_file(tmp_path / "sums.xlsx") == [(line, cause), source]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2025-02-07", (2, 7)),
        ("2025/02/07 9:30", (2, 7, 9, 30)),
        ("7 February 2025", (2, 7)),
        ("7-Feb-25", (2, 7)),
        ("Feb 7, 2025 3:05 PM", (2, 7, 15, 5)),
        ("17/02/2025", (2, 17)),
        ("07.02.2025", (2, 7)),
        ("45695.5", (2, 7, 12)),
        ("2/17/25", (2, 17)),
        ("02/02/2025", (2, 2)),
        ("Fri Feb 07 2025 10:00:00 GMT+0100", (2, 7, 9)),
        (1738886400, (2, 7)),
        ("1738886400000", (2, 7)),
    ],
)
def test_a_date_with_one_meaning_is_read(written, meant):
    assert read_row(ROW | {"updated_at": written}).updated_at == datetime(2025, *meant, tzinfo=UTC)


@pytest.mark.parametrize(
    "written", ["07/02/2025", "17/02/25", "February 2025", "7 Feb 2025 9:00 CST", "250207", "soon"]
)
def test_any_other_date_is_refused_with_its_value_and_the_fix(written):
    with pytest.raises(Refusal, match=f"'{written}'.*year-month-day"):
        read_row(ROW | {"updated_at": written})


@pytest.mark.parametrize(
    ("expected", "outcome"),
    [
        ("1234,5", "correct"),
        ("1.234,5", "correct"),
        ("1 234,5", "correct"),
        ("3,5", "incorrect"),
    ],
)
def test_an_expected_answer_may_have_a_decimal_comma(expected, outcome):
    assert read_row(ROW | {"answer": "1234.5", "expected_answer": expected}).outcome == outcome
