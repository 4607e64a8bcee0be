import json
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from benchmarks.drift import CHANGE_POINTS, TOLERANCE, f1
from benchmarks.drifting import PATTERNS, drifting_log
from casecast import CasecastError, EventLog, generate_log, read_log, write_log
from casecast.insight.drift import DriftWatch, detect_drift
from casecast.insight.drift.adwin import ADWIN, MAX_BUCKET
from casecast.log.read_options import ReadOptions

NUMBER = pl.col("case").str.extract(r"(\d+)").cast(int)


def changed(**columns):
    """2,000 claims, in which these columns take new values from the 1,001st case on."""
    events = generate_log(2000, finished=True).events
    events = events.with_columns(
        pl.when(NUMBER > 1000).then(value).otherwise(name).alias(name) for name, value in columns.items()
    )
    return EventLog.ordered(events)


def slower_payment():
    late = pl.when(pl.col("activity") == "Pay claim").then(timedelta(days=7)).otherwise(timedelta(0))
    return changed(timestamp=pl.col("timestamp") + late)


def one_approver():
    return changed(resource=pl.when(pl.col("activity") == "Approve claim").then(pl.lit("Desk 1")).otherwise("resource"))


def renamed_step():
    return changed(activity=pl.col("activity").replace("Check policy", "Scan policy"))


@pytest.mark.parametrize("pattern", [name for name in PATTERNS if name != "none"])
def test_each_change_pattern_is_one_change_near_its_place_despite_noise(pattern):
    [change] = detect_drift(drifting_log(pattern, cases=1500, noise=0.2, seed=101)).changes
    assert abs(change.position - 750) < (TOLERANCE if pattern == "frequency" else 60)
    assert "dependencies" in change.aspects


@pytest.mark.parametrize(
    ("make", "aspects", "words"),
    [
        (slower_payment, ["cycle_time"], "The median wait for 'Pay claim' rose from"),
        (one_approver, ["resources"], "'Approve claim' done by 'Desk 1' rose from"),
        (renamed_step, ["fit", "dependencies"], "'Scan policy' rose from 0%"),
    ],
)
def test_each_aspect_is_named_and_described_in_a_log_and_on_a_stream(make, aspects, words):
    log = make()
    [change] = detect_drift(log).changes
    assert abs(change.position - 1000) < 30
    assert change.time == log.events["timestamp"][int(log.first[change.position])]
    assert change.aspects == aspects
    assert words in " ".join(finding.text for finding in change.findings)

    [alarm] = DriftWatch().replay(log)
    assert abs(alarm.position - 1000) < 150
    assert set(aspects) <= set(alarm.aspects)
    assert change.time < alarm.noticed < change.time + timedelta(days=45)


def test_logs_that_do_not_change_raise_no_alarm_though_many_cases_are_open():
    logs = [generate_log(500 + 100 * seed, seed=seed, days=(30, 90, 365)[seed % 3]) for seed in range(20)]
    assert sum(bool(detect_drift(log).changes) for log in logs) <= 1
    assert sum(bool(DriftWatch().replay(log)) for log in logs[:10]) == 0


def test_a_stream_that_runs_dry_raises_no_alarm():
    assert DriftWatch().replay(generate_log(3000, days=60, finished=True)) == []


def test_a_stream_alarm_comes_before_any_changed_case_has_ended(log_of):
    log = log_of(*["abcd"] * 300, *["ax"] * 100)
    watch = DriftWatch()
    events = log.events.sort("timestamp").iter_rows()
    [alarm] = [change for event in events if (change := watch.see(*event))]
    assert "'a' followed by" in alarm.description
    assert alarm.noticed < log.events["timestamp"][int(log.first[335])]


def test_a_change_that_is_undone_is_two_changes(log_of):
    drift = detect_drift(log_of(*["abc"] * 400, *["acb"] * 100, *["abc"] * 400))
    assert [change.position for change in drift.changes] == [400, 500]
    finding = drift.changes[0].of("dependencies")[0]
    assert len(finding.trend) == len(drift.periods)
    assert (finding.trend[0], finding.trend[len(drift.periods) // 2]) == (finding.before, finding.after)


def test_a_change_among_the_latest_cases_is_found():
    events = generate_log(3000).events
    renamed = pl.when(NUMBER > 2850).then(pl.col("activity").replace("Check claim", "Scan")).otherwise("activity")
    [change] = detect_drift(EventLog.ordered(events.with_columns(activity=renamed))).changes
    assert abs(change.position - 2850) < 20


@pytest.mark.parametrize("traces", [["ab"], ["a"] * 200, ["abc"] * 200])
def test_tiny_and_uniform_logs_have_no_changes(log_of, traces):
    assert detect_drift(log_of(*traces)).changes == []
    assert DriftWatch().replay(log_of(*traces)) == []


def test_a_log_without_times_has_no_cycle_time():
    drift = detect_drift(replace(slower_payment(), read_options=ReadOptions(untimed=True)))
    assert (drift.changes, drift.watched) == ([], ["fit", "dependencies", "resources"])


def test_the_resource_column_can_be_named():
    log = one_approver()
    log = log.with_events(log.events.rename({"resource": "clerk"}))
    assert detect_drift(log).changes == []
    assert detect_drift(log, resource="clerk").changes[0].aspects == ["resources"]
    with pytest.raises(CasecastError, match="Did you mean 'clerk'"):
        detect_drift(log, resource="clerc")


def test_a_window_stays_small_and_still_notices_a_change():
    window = ADWIN()
    assert not any(window.add(at % 2, at) for at in range(6 * MAX_BUCKET))
    [cut] = [cut for at in range(200) if (cut := window.add(0, at))]
    assert (cut.before, cut.after) == (0.5, 1.0)


def test_the_command_prints_words_or_json(run, tmp_path):
    write_log(renamed_step(), path := tmp_path / "claims.parquet")
    assert "Cases that fit the earlier process fell" in run("drift", path).out
    [change] = json.loads(run("drift", path, "--json").out)["changes"]
    assert list(change) == ["time", "position", "aspects", "description"]
    assert abs(change["position"] - 1000) < 30
    run("drift", path, "--report", tmp_path / "changes.html")
    assert "The process changed once" in (tmp_path / "changes.html").read_text()


@pytest.mark.parametrize("name", ["bose", "ceravolo_noise20_IOR", "ostovar_frequency"])
def test_the_known_changes_of_public_logs_are_found(shared, name):
    drift = detect_drift(read_log(shared / "logs" / "drift" / f"{name}.xes.gz"))
    assert f1([([change.position for change in drift.changes], CHANGE_POINTS[name.split("_")[0]])]) == 1
