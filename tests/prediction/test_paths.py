from itertools import permutations

import polars as pl
import pytest

from casecast import Forecaster
from casecast.io.write import write_table


def test_a_path_begins_with_the_next_activity_also_in_a_new_order_of_steps(log_of):
    forecaster = Forecaster("last-activity").fit(log_of(*["sbaz"] * 30, *["tabz"] * 90), all_closed=True)
    # Having met s and a, with b next, is not having met s and b, with a next.
    assert forecaster.predict(log_of("sa"), paths=True, all_cases=True)["next_activity", "path"].row(0) == (
        "b",
        ["b", "z"],
    )


def test_that_holds_where_steps_come_in_any_order(log_of):
    traces = ["".join(order) for order in permutations("abcde")]
    log = log_of(*traces, *traces[::7] * 20)
    rows = Forecaster("markov").fit(log, all_closed=True).predict(log, every_event=True, paths=True)
    assert (rows["path"].list.first() == rows["next_activity"]).all()


@pytest.mark.parametrize("until", [[], ["Approve by director"]])
def test_every_path_begins_with_its_row_s_next_activity(claims, until):
    rows = Forecaster(until=until).fit(claims).predict(claims, every_event=True, paths=True)
    assert (rows["path"].list.first() == rows["next_activity"]).all()


def test_next_says_when_a_case_has_probably_ended(log_of, caplog):
    forecaster = Forecaster("markov").fit(log_of(*["abc"] * 50))
    forecaster.next_activities(["a", "b"])
    assert "probably ended" not in caplog.text
    forecaster.next_activities(["a", "b", "c"])
    assert "probably ended here" in caplog.text


def test_the_steps_are_dated_in_order_and_in_working_hours_from_the_next_event_to_the_finish(claims):
    rows = Forecaster().fit(claims).predict(claims, paths=True)
    assert rows["path"].list.len().max() > 3
    for row in rows.iter_rows(named=True):
        dates = row["path_at"]
        assert len(dates) == len(row["path"]) and dates == sorted(dates) and dates[-1] == row["finish_at"]
        assert len(dates) == 1 or dates[0] == row["next_at"]
        inner = [at for at in dates if row["next_at"] < at < row["finish_at"]]
        assert all(at.weekday() < 5 and 9 <= at.hour <= 17 for at in inner)


def test_the_dates_are_spaced_as_the_usual_waits_are(log_of):
    log = log_of(*["abcd"] * 70, "a")
    late = pl.when(pl.col("activity") == "d").then(pl.duration(hours=2)).otherwise(pl.duration(hours=0))
    log = log.with_events(log.events.with_columns(pl.col("timestamp") + late))
    b, c, d = Forecaster("markov", ends_with="d").fit(log).predict(log, paths=True)["path_at"][0]
    assert (c - b) / (d - b) == pytest.approx(1 / 4, abs=0.05)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json", "parquet"])
def test_the_dates_can_be_written(claims, tmp_path, suffix):
    rows = Forecaster("markov").fit(claims).predict(claims, paths=True)
    write_table(rows, file := tmp_path / f"rows.{suffix}")
    written = getattr(pl, f"read_{suffix.replace('xlsx', 'excel')}")(file)["path_at"].to_list()[0]
    assert f"{rows['finish_at'][0]:%Y-%m-%d}" in str(written if isinstance(written, str) else written[-1])
