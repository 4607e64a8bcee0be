"""Workbooks with the cells that Excel really holds."""

import io
from datetime import UTC, date, datetime, time, timedelta

import pytest

from casecast import read_log

openpyxl = pytest.importorskip("openpyxl")
DAY = date(2024, 3, 14)


def sheet_of(*rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


def events(sheet):
    sheet.parent.save(file := io.BytesIO())
    return read_log(file.getvalue()).events


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#N/A"])
def test_an_error_value_is_an_empty_cell(error):
    sheet = sheet_of(["Case", "Task", "Date", "Cost"], [1, "a", DAY, error], [1, "b", DAY, 5])
    sheet["D2"].data_type = "e"
    assert events(sheet)["Cost"].to_list() == [None, 5]


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
@pytest.mark.parametrize("hours", [3, 30])
def test_times_of_day_and_durations_are_no_dates(epoch, hours):
    sheet = sheet_of(
        ["Export"],
        ["Case", "Task", "Date", "Time", "Took"],
        [1, "a", DAY, time(9, 30), timedelta(hours=hours)],
        [1, "b", DAY, time(15), timedelta(hours=6)],
    )
    sheet.parent.epoch = epoch
    assert events(sheet).select("timestamp", "Took").rows() == [
        (datetime(2024, 3, 14, 9, 30, tzinfo=UTC), hours / 24),
        (datetime(2024, 3, 14, 15, tzinfo=UTC), 0.25),
    ]


@pytest.mark.parametrize(("margin", "column"), [([], "A"), ([None, None], "C")])
def test_merged_cells_hold_for_all_their_rows_and_empty_ones_for_none(margin, column):
    rows = [
        ["Case", "Task", "Date"],
        [1, "a", DAY],
        [None, "b", DAY],
        [2, "a", DAY],
        [None, "b", DAY],
        [None, "c", DAY],
    ]
    sheet = sheet_of([], *(margin + row for row in rows))
    sheet.merge_cells(f"{column}3:{column}4")
    sheet.merge_cells(f"{column}5:{column}6")
    assert events(sheet).select("case", "activity").rows() == [("1", "a"), ("1", "b"), ("2", "a"), ("2", "b")]
