from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import casecast
from casecast import EventLog, Forecaster, write_log
from casecast.forecast.labels import propose_labels
from casecast.leakage.screening import screen_attributes
from casecast.report.forecast import forecast_page

START, DAYS, STEPS = datetime(2024, 1, 1, tzinfo=UTC), 250, ["Refer", "Book", "Remind", "Visit", "Letter"]
MIDWAY = START + timedelta(days=150)
activity, time, booked = pl.col("activity"), pl.col("timestamp"), pl.col("booked")
day_of_visit = time.filter(activity == "Visit").first().dt.truncate("1d")
PLANS = {
    "on the step before": pl.when(activity == "Remind").then(booked),
    "two steps ahead": pl.when(activity == "Book").then(booked),
    "from the booking on": pl.when(activity != "Refer").then(booked),
    "on the first event": pl.when(activity == "Refer").then(booked),
    "on every row": booked,
    "copied back once booked": pl.when(pl.len() > 1).then(booked),
    "in whole days": booked.dt.truncate("1d"),
    "in whole days, on the step before": pl.when(activity == "Remind").then(booked.dt.truncate("1d")),
    "in slots": booked.dt.round("15m"),
}
RECORDS = {
    "day of the visit": day_of_visit,
    "day of the visit, on the step before": pl.when(activity == "Remind").then(day_of_visit),
    "filed days after the end": pl.when(activity.last() == "Letter").then(time.last().dt.truncate("1d"))
    + pl.duration(days=pl.col("case").cast(pl.Int64) % 4),
    "a placeholder until the end": pl.when(activity.last() == "Letter")
    .then(time.last().dt.truncate("1d") + pl.duration(days=pl.col("case").cast(pl.Int64) % 2))
    .otherwise(datetime(2030, 1, 1, tzinfo=UTC)),
    "overwritten by the real time": pl.coalesce(time.filter(activity == "Visit").first(), booked),
    "saved with a later event": pl.when((activity == "Book") & (pl.col("case").cast(pl.Int64) % 4 == 0))
    .then(time.shift(-2) + pl.duration(seconds=20))
    .otherwise(time + pl.duration(seconds=5)),
}


def clinic(date, seed=0, steps=STEPS):
    """An export on day DAYS, with the attribute `x`. Visits take place within hours of the booked time."""
    random, count = np.random.default_rng(seed), 4 * DAYS
    refer = random.uniform(0, DAYS, count)
    book = refer + random.exponential(1, count)
    plan = book + random.uniform(5, 60, count)
    visit = plan + random.normal(0, 0.1, count)
    days = [refer, book, book + random.uniform(0, 2, count), visit, visit + random.lognormal(0.7, 0.5, count)]

    def dates(days):
        return pl.Series(((START.timestamp() + days * 86_400).round() * 1e6).astype(int)).cast(pl.Datetime("us", "UTC"))

    case = np.arange(count).astype(str)
    events = pl.concat(
        pl.DataFrame({"case": case, "activity": step, "timestamp": dates(when), "booked": dates(plan)})
        for step, when in zip(steps, days, strict=False)
    )
    log = EventLog.ordered(events.filter(time <= START + timedelta(days=DAYS)))
    return log.with_events(log.events.with_columns(x=date.over("case")).drop("booked"))


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("steps", [STEPS, STEPS[:-1]], ids=["letter last", "visit last"])
def test_a_booked_date_stays(name, steps):
    for seed in range(3):
        export = clinic(PLANS[name], seed, steps)
        assert screen_attributes(export).kept == ["x"]
        assert screen_attributes(export.until(MIDWAY), export=export).kept == ["x"]


def test_a_booked_day_that_is_always_kept_stays():
    assert screen_attributes(clinic(pl.coalesce(day_of_visit, booked.dt.truncate("1d")))).kept == ["x"]


def test_a_stray_date_does_not_hide_the_exports_end():
    log = clinic(booked)
    stray = log.events[-1].with_columns(timestamp=time + pl.duration(days=900))
    assert screen_attributes(log.with_events(log.events.vstack(stray))).kept == ["x"]


@pytest.mark.parametrize("name", RECORDS)
def test_a_date_written_afterwards_goes_though_it_lies_ahead_of_the_cut(name):
    export = clinic(RECORDS[name])
    assert screen_attributes(export).hindsight == ["x"]
    assert screen_attributes(export.until(MIDWAY), export=export).hindsight == ["x"]


@pytest.fixture(scope="module")
def export():
    """Up to MIDWAY, its `x` cannot be told from a plan."""
    log = clinic(day_of_visit)
    assert screen_attributes(log.until(MIDWAY)).kept == ["x"]
    return log


def test_a_forecaster_screens_the_whole_export(export):
    assert Forecaster("last-activity").fit(export, as_of=MIDWAY).screening.hindsight == ["x"]
    assert Forecaster("last-activity").fit(export.until(MIDWAY), screen_on=export).screening.hindsight == ["x"]


@pytest.mark.parametrize(
    "verb",
    [
        lambda log: casecast.evaluate(log, "last-activity", as_of=MIDWAY),
        lambda log: casecast.causes(log, "duration > 30d", as_of=MIDWAY),
        lambda log: propose_labels(log, "urgent = yes", 3, as_of=MIDWAY),
    ],
    ids=["evaluate", "causes", "label"],
)
def test_each_analysis_screens_the_whole_export(export, verb, caplog):
    with caplog.at_level("INFO"):
        verb(export)
    assert "Left out 'x': it " in caplog.text


@pytest.mark.parametrize("command", ["encode", "profile"])
def test_commands_screen_the_whole_export(export, command, run, tmp_path):
    write_log(export, tmp_path / "clinic.parquet")
    done = run(command, tmp_path / "clinic.parquet", "--as-of", MIDWAY.date())
    assert done.code == 0
    assert "'x'" in done.out + done.err


@pytest.fixture
def kept(monkeypatch):
    """The attributes that each forecaster learnt from."""
    kept, fit = [], Forecaster.fit

    def watched(self, *arguments, **keywords):
        kept.append(fit(self, *arguments, **keywords).screening.kept)
        return self

    monkeypatch.setattr(Forecaster, "fit", watched)
    return kept


def test_a_reports_backtest_leaves_out_what_the_forecaster_did(export, kept):
    forecast_page(Forecaster("last-activity").fit(export, as_of=MIDWAY), export, as_of=MIDWAY)
    assert len(kept) > 1
    assert not any(kept)


def test_a_backtest_on_finished_cases_keeps_a_plan(kept):
    casecast.evaluate(clinic(booked), "last-activity", split="holdout")
    assert kept == [["x"]]
