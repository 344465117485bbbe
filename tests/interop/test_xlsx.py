"""Workbooks, against openpyxl and pandas."""

import datetime as dt

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.comments import Comment
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

COLUMNS = {
    "n": [2**50, -1],
    "x": [0.1, 1e-300],
    "ok": [True, False],
    "s": [" 007 ", "a\nb"],
    "day": [dt.date(1999, 12, 31), dt.date(2024, 2, 29)],
    "at": [dt.datetime(2020, 1, 2, 3, 4, 5, 678000), dt.datetime(2020, 1, 3)],
    "clock": [dt.time(0, 0), dt.time(23, 59, 59)],
}


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_titled_table_from_openpyxl_is_read(tabgrid, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    first, second = zip(*COLUMNS.values(), strict=True)
    for row in [["Field notes"], [], COLUMNS, first, [], second]:
        book.active.append([None, *row])
    book.save("in.xlsx")
    tabgrid("convert in.xlsx out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == COLUMNS


def test_openpyxl_reads_ours_and_sees_no_formula(tabgrid):
    pq.write_table(pa.table(COLUMNS | {"=A1": ["=1+1", "@SUM(A1)"]}), "in.parquet")
    tabgrid("convert in.parquet out.xlsx")
    *columns, last = openpyxl.load_workbook("out.xlsx").active.columns
    days = [dt.datetime.combine(day, dt.time()) for day in COLUMNS["day"]]
    assert {name.value: [cell.value for cell in cells] for name, *cells in columns} == COLUMNS | {"day": days}
    assert [(cell.value, cell.data_type) for cell in last] == [("=A1", "s"), ("=1+1", "s"), ("@SUM(A1)", "s")]


def test_sheets_are_groups_both_ways(tabgrid):
    sheets = {"north": pd.DataFrame({"n": [1.5, None, 3]}), "south 2": pd.DataFrame({"s": ["a"], "n": [1]})}
    with pd.ExcelWriter("in.xlsx") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    tabgrid("convert in.xlsx out.xlsx")
    for name, frame in sheets.items():
        pd.testing.assert_frame_equal(pd.read_excel("out.xlsx", name), frame)


@pytest.mark.parametrize(
    ("values", "limit"),
    [([2**53 + 1], "9007199254740993 does not fit"), (["x" * 32_768], "32,767"), (range(2**20), "1,048,575")],
)
def test_what_a_sheet_cannot_hold_is_refused(tabgrid, values, limit):
    pq.write_table(pa.table({"a": values}), "in.parquet")
    assert limit in tabgrid.refuses("convert in.parquet out.xlsx")


def test_an_append_never_drops_what_another_program_added(tabgrid):
    pq.write_table(pa.table({"a": [1]}), "in.parquet")
    tabgrid("append in.parquet log.xlsx")
    tabgrid("append in.parquet log.xlsx")
    book = openpyxl.load_workbook("log.xlsx")
    assert list(book.active.values) == [("a",), (1,), (1,)]
    book.active["A1"].comment = Comment("in metres", "")
    book.save("log.xlsx")
    assert "--lossy" in tabgrid.refuses("append in.parquet log.xlsx")


def test_numbers_typed_as_text_are_named_and_read_on_request(tabgrid):
    pd.DataFrame({"x": ["1,5", "20,25"]}).to_excel("in.xlsx", index=False)
    assert "--types x=float64" in tabgrid.run("convert in.xlsx out.csv").stderr
    assert tabgrid("convert in.xlsx - --to csv --types x=float64") == "x\n1.5\n20.25\n"
