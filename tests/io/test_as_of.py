from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from casecast import CasecastError, EventLog, generate_log, read_log
from casecast.io.as_of import default_as_of, parse_moment


@pytest.mark.parametrize("days", [[400], [200, 700], [2000] * 100, [2_900_000]])
def test_stray_dates_do_not_move_the_default_moment(claims, days):
    last = claims.events["timestamp"].max()
    late = claims.events.head(len(days)).with_columns(timestamp=pl.Series([last + timedelta(days=d) for d in days]))
    assert default_as_of(EventLog.ordered(pl.concat([claims.events, late]))) == last


@pytest.mark.parametrize("cases", [1, 3, 30, 600])
@pytest.mark.parametrize("days", [10, 3000])
def test_a_log_that_thins_out_keeps_its_last_event(cases, days):
    log = generate_log(cases, days=days, finished=True)
    assert default_as_of(log) == log.events["timestamp"].max()


def test_the_permits_that_run_on_to_2021_are_strays(shared):
    assert default_as_of(read_log(shared / "logs/bpic2020_permit.xes.gz")).date() == date(2019, 11, 1)


@pytest.mark.parametrize(
    "moment",
    [
        "2024-07-14",
        "14/07/2024",
        "2024-07-13T22:00Z",
        date(2024, 7, 14),
        datetime(2024, 7, 14),
        "2024-07-14 01:00+03:00",
    ],
)
def test_a_moment_without_an_offset_is_local(moment):
    assert parse_moment(moment, "Europe/Paris") == datetime(2024, 7, 13, 22, tzinfo=UTC)


@pytest.mark.parametrize("text", ["01/02/2024", "soon", "2024", "45000", "2024-02-30", "", "9999-12-31"])
def test_a_doubtful_moment_is_refused(text):
    with pytest.raises(CasecastError, match="Write it as"):
        parse_moment(text, "UTC")
