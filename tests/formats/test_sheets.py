import csv

import numpy as np
import openpyxl
import pytest

from scoring.formats.tables import sheets
from scoring.formats.tables.sheets import write_table

DANGEROUS = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "＝1", '=HYPERLINK("http://localhost")']


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_xlsx_text_stays_text(tmp_path):
    texts = [*DANGEROUS, "{=A1}", "007", "http://localhost/", "東京は晴れ", "<r><t>x</t></r>", "<r></c><c><f>1</f></r>"]
    write_table(["=A1"], [[text] for text in texts], tmp_path / "t.xlsx")
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "t.xlsx").active]
    assert [cell.value for cell in cells] == ["=A1", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_xlsx_numbers_stay_numbers(tmp_path):
    row = [-1, 0.5, np.int64(3), np.float32(0.25), True, None, float("nan"), float("inf"), 2**60, "end"]
    write_table(list("abcdefghij"), [row], tmp_path / "t.xlsx")
    _, written = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert written == (-1, 0.5, 3, 0.25, True, None, None, "inf", str(2**60), "end")


@pytest.mark.parametrize("text", [*DANGEROUS, "007", "1234567890123456", "12e3", "3-4"])
def test_csv_marks_text_that_excel_would_change(tmp_path, text):
    write_table([text], [[text]], tmp_path / "t.csv")
    assert csv_rows(tmp_path / "t.csv") == [[f"'{text}"]] * 2


def test_csv_has_a_byte_order_mark_and_no_control_characters(tmp_path):
    write_table(["名前", "b", "c", "d"], [["a\0b\nc", -0.5, "12", "\ud83d"]], tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith("\ufeff名前".encode())
    assert csv_rows(tmp_path / "t.csv")[1] == ["a␀b\nc", "-0.5", "12", "\\ud83d"]


def test_rows_past_excels_last_go_to_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "EXCEL_ROWS", 3)
    write_table(["n"], ([n] for n in range(5)), tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert [[value for (value,) in sheet.values] for sheet in book] == [["n", 0, 1], ["n", 2, 3], ["n", 4]]


def test_text_too_long_for_a_cell_goes_on_in_another_sheet(tmp_path):
    write_table(["text"], [["😀" * 20_000]], tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    start, marker = book["Data"]["A2"].value.split(" ", 1)
    assert marker == "[continued as text 1 on sheet “Long text”]"
    assert start + book["Long text"]["B2"].value == "😀" * 20_000
