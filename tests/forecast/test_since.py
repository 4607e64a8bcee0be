import io
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from casecast import CasecastError, EventLog, Forecaster, changes_since, generate_log, write_log
from casecast.io.write import write_table

THEN, NOW = datetime(2024, 10, 2, 12, tzinfo=UTC), datetime(2024, 10, 14, 12, tzinfo=UTC)
ENDS = ["Pay claim", "Reject claim"]


@pytest.fixture(scope="module")
def log():
    """Case names are numbers with leading zeros, and times are local: both must survive a file."""
    events = generate_log(1500).events.with_columns(
        pl.col("case").str.extract(r"(\d+)").str.zfill(5), pl.col("timestamp").dt.convert_time_zone("Europe/Paris")
    )
    return EventLog(events)


@pytest.fixture(scope="module")
def forecaster(log):
    return Forecaster(ends_with=ENDS, deadline="15d").fit(log, as_of=THEN)


@pytest.fixture(scope="module")
def earlier(forecaster, log):
    return forecaster.predict(log, as_of=THEN)


@pytest.fixture(scope="module")
def changes(forecaster, log, earlier):
    return changes_since(forecaster, log, earlier, as_of=NOW)


def test_the_counts_and_the_warnings_are_those_of_a_plain_recount(forecaster, log, earlier, changes):
    then, now = (
        {row["case"]: row for row in rows.to_dicts()} for rows in (earlier, forecaster.predict(log, as_of=NOW))
    )

    def risk(row):
        return (
            "stalled"
            if row["status"] == "stalled"
            else "late"
            if row["due_at"] < row["as_of"]
            else row["p_late"] >= 0.5
        )

    def kind(old, new):
        if not old or not new:
            return "Finished" if old else "New"
        if risk(new) != risk(old) and not (risk(new) == "late" and old["due_at"] < THEN):
            return {"stalled": "Newly stalled", "late": "Newly late", True: "Newly at risk", False: "Recovered"}[
                risk(new)
            ]
        slipped = new["finish_at"] - old["finish_at"] > (old["finish_at"] - THEN) / 4
        return "Slipped" if slipped and new["status"] == old["status"] == "open" else None

    kinds = {case: kind(then.get(case), now.get(case)) for case in then | now}
    assert dict(changes.cases["case", "change"].rows()) == kinds
    counts = Counter(filter(None, kinds.values()))
    assert Counter(changes.counts) == counts and len(counts) >= 5

    ended = dict(log.until(NOW).events.filter(pl.col("activity").is_in(ENDS))["case", "timestamp"].rows())
    warned = [row for row in then.values() if risk(row) is True]
    true = sum(ended.get(row["case"], NOW) > row["due_at"] for row in warned)
    false = sum(row["case"] in ended and ended[row["case"]] <= row["due_at"] for row in warned)
    assert true and false
    assert list(map(int, re.findall(r"\d+", changes.sentences[0])))[:4] == [
        len(warned),
        true,
        false,
        len(warned) - true - false,
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_every_kind_of_file_gives_the_same_changes(forecaster, log, earlier, changes, tmp_path, suffix):
    write_table(earlier, file := tmp_path / f"last.{suffix}")
    again = changes_since(forecaster, log, str(file), as_of=NOW)
    assert (again.counts, again.sentences, again.since) == (changes.counts, changes.sentences, THEN)


def test_a_file_saved_again_by_a_german_spreadsheet_does_too(forecaster, log, earlier, changes, tmp_path):
    earlier.write_csv(
        file := tmp_path / "last.csv", separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S"
    )
    assert changes_since(forecaster, log, file, as_of=NOW).counts == changes.counts


def test_for_a_date_the_earlier_forecast_knows_nothing_of_what_came_after(forecaster, log, changes):
    assert changes_since(forecaster, log, THEN, as_of=NOW).cases.equals(changes.cases)
    later = changes_since(forecaster.fresh().fit(log, as_of=NOW), log, "2024-10-02T14:00", as_of=NOW)
    assert dict(later.cases.drop_nulls("before")["case", "before"].rows()) == dict(
        changes.cases.drop_nulls("before")["case", "before"].rows()
    )


def test_cases_that_left_an_export_are_gone_not_finished(forecaster, log, earlier, changes):
    seen = log.until(NOW)
    counts = changes_since(
        forecaster, seen.cases(~forecaster.caseload(seen, as_of=NOW).closed), earlier, as_of=NOW
    ).counts
    assert (counts["Gone"], counts["Finished"]) == (changes.counts["Finished"], 0)


def test_another_deadline_or_none_is_owned_up_to(forecaster, log, earlier):
    assert "due date has moved" in changes_since(forecaster, log, earlier, as_of=NOW, deadline="30d").sentences[-1]
    without = changes_since(forecaster, log, earlier.drop("p_late", "due_at"), as_of=NOW)
    assert "Newly at risk" not in without.counts and "not compared" in without.sentences[0]


def test_mistakes_are_refused(forecaster, log, earlier):
    for since, message in [
        (NOW + timedelta(1), "after this forecast"),
        ("2020-01-01", "before the log's first event"),
        ("last week", "is not a date"),
        ("nowhere.csv", "nowhere.csv"),
        (log.events, "no column 'as_of'"),
        (earlier.clear(), "no rows"),
        (pl.concat([earlier, earlier]), "one row a case"),
        (earlier.with_columns(status=pl.lit("Likely late")), "cannot be read"),
    ]:
        with pytest.raises(CasecastError, match=message):
            changes_since(forecaster, log, since, as_of=NOW)


def test_the_terminal_the_file_and_the_page_agree_and_the_file_may_be_replaced(run, log, forecaster, changes, tmp_path):
    write_log(log, events := tmp_path / "log.parquet")
    forecaster.save(model := tmp_path / "model")
    out, page = tmp_path / "today.csv", tmp_path / "page.html"
    assert run("predict", model, events, "--as-of", THEN.isoformat(), "--out", out).code == 0
    flags = "--as-of", NOW.isoformat(), "--since", out
    piped = pl.read_csv(io.StringIO(run("predict", model, events, *flags, "--all-cases").out))
    assert Counter(piped["change"].drop_nulls()) == Counter(changes.counts)
    told = run("predict", model, events, *flags, "--out", out, "--report", page).err
    rows, html = pl.read_csv(out), page.read_text(encoding="utf-8")
    assert html.index("<h1>Since 2 Oct 2024") < html.index('id="changes"') < html.index('id="trust"')
    for kind, count in changes.counts.items():
        assert f"{count} {kind.lower()}" in told and re.search(f"<b>{count}</b> <[^>]+>{kind}<", html)
        assert (rows["change"] == kind).sum() == (0 if kind == "Finished" else count)
    assert "--every-event" in run("predict", model, events, *flags, "--every-event").err
