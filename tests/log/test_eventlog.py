import polars as pl
import pytest

from casecast import EventLog


@pytest.mark.parametrize(
    ("cases", "seconds", "rows"),
    [
        ("aabb", [0, 5, 0, 1], [0, 1, 2, 3]),
        ("aabb", [1, 0, 2, 3], [1, 0, 2, 3]),
        ("aabb", [1, 2, 0, 3], [2, 3, 0, 1]),
        ("abab", [0, 1, 2, 3], [0, 2, 1, 3]),
        ("", [], []),
    ],
)
def test_events_are_put_in_order_of_their_case_and_their_time(cases, seconds, rows):
    events = pl.DataFrame(
        {"case": list(cases), "activity": ["x"] * len(cases), "timestamp": seconds},
        schema={"case": pl.String, "activity": pl.String, "timestamp": pl.Datetime("us", "UTC")},
    ).with_columns(row=pl.int_range(pl.len()))
    assert EventLog.ordered(events).events["row"].to_list() == rows


def test_a_value_is_carried_forward_within_its_case_only():
    times = pl.Series(range(6)).cast(pl.Datetime("us", "UTC"))
    log = EventLog(pl.DataFrame({"case": list("aaabbb"), "activity": "x", "timestamp": times}))
    values = pl.Series([None, 1, None, None, 2, 3])
    assert log.carried_forward(values).to_list() == [None, 1, 1, None, 2, 3]
    assert log.carried_forward(values, log.last).to_list() == [1, 3]
