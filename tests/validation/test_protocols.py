import logging
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from casecast import CasecastError, Forecaster, evaluate, generate_log, read_log, write_log
from casecast.validation import splits
from casecast.validation.protocols import parse_split
from casecast.validation.splitter import TimeSplit

CUT = datetime(2024, 8, 1, tzinfo=UTC)
NAMES = [f"c{number}" for number in range(10)]


@pytest.fixture(scope="module")
def ten(log_of):
    """Ten cases, of which the last is taken for open. `part` and `fold` hold folds."""
    log, number = log_of(*["abc"] * 10), pl.col("case").str.slice(1).cast(int)
    part = pl.when(number < 5).then(pl.lit("Train")).when(number < 7).then(pl.lit("val")).otherwise(pl.lit("TEST"))
    return log.with_events(log.events.with_columns(part=part, fold=number % 2 * 8 + 2, step=pl.col("activity")))


def divided(split, log):
    trials = parse_split(split, log, log.moment(log.ticks.max())).trials(log, np.arange(10) < 9, 0)
    return [
        tuple("".join(part.events["case"][part.first].str.slice(1)) for part in (trial.given, trial.asked))
        for trial in trials
    ]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        *((share, [("012345", "678")]) for share in (0.67, "0.67", "0,67", "67%", np.float32(0.7))),
        *(
            (cut_off, [("0123", "45678")])
            for cut_off in ("2024-01-05", date(2024, 1, 5), pd.Timestamp("2024-01-05"), np.datetime64("2024-01-05"))
        ),
        ("live:2024-01-03 12:00, 2024-01-02 12:00", [("01", "01"), ("012", "012")]),
        ("part", [("0123456", "78")]),
        ("fold", [("1357", "02468"), ("02468", "1357")]),
        ({"c0": 1, "c1": 2, "c2": 2}, [("12", "0"), ("0", "12")]),
        (pd.Series({"c0": "train", "c1": "test"}), [("0", "1")]),
        (pd.DataFrame({"case": NAMES[:2], "fold": ["test", "train"]}), [("1", "0")]),
        ([(NAMES[:3], np.array(NAMES[7:])), ({"c4"}, pl.Series(["c0"]))], [("012", "78"), ("4", "0")]),
        (KFold(2), [("5678", "01234"), ("01234", "5678")]),
        (TimeSplit(2), [("012", "345"), ("012345", "678")]),
    ],
)
def test_each_form_of_split_divides_the_finished_cases_as_it_says(ten, split, expected):
    shifted = ten.with_events(ten.events.with_columns(pl.col("timestamp").dt.offset_by("1m")))
    assert divided(split, shifted) == expected


def test_a_splitter_of_groups_is_given_the_cases(ten):
    assert sorted("".join(asked for _, asked in divided(GroupKFold(3), ten))) == list("012345678")


@pytest.mark.parametrize(
    ("split", "message"),
    [
        *((share, "between 0 and 1") for share in (0, 1, 67, "120%", -0.2, float("nan"), True)),
        (0.01, "No case finished before the last 99%"),
        (None, "None is no split"),
        ("holdot", "Did you mean 'holdout'"),
        ("2023-01-01", "not within the log, which runs from 2024-01-01"),
        ("live:2030-01-01", "not within the log"),
        ("2024-01-09 12:00", "No finished case began after"),
        ("2024-13-45", "is not a date"),
        ("missing.csv", "missing.csv"),
        ("step", "'c0' is in more than one fold"),
        ({"c0": 1, "c1": 1}, "from 2 to 50 folds"),
        ({"c0": "train", "c1": "later"}, "Label the cases to forecast 'test'"),
        (pl.DataFrame({"id": ["c0"]}), "the columns 'case' and 'fold'"),
        ([], "no folds"),
        ((NAMES[:5], NAMES[5:]), "a pair of lists"),
        ([(NAMES[:6], NAMES[5:])], "learn from a case that it forecasts, 'c5'"),
        ([([0, 1], [2])], "by name, such as 'c0', and not by position"),
        ([(NAMES[:5], ["c9"])], "no finished case to forecast"),
        (StratifiedKFold(2), "StratifiedKFold cannot divide"),
    ],
)
def test_a_bad_split_is_refused_with_its_cause(ten, split, message):
    with pytest.raises(CasecastError, match=message):
        divided(split, ten)


def test_a_log_without_times_has_no_cut_off():
    with pytest.raises(CasecastError, match="cannot be cut at a date"):
        evaluate(read_log(b"case,activity\n1,a\n1,b", untimed=True), split="2024-01-01")


def test_at_a_cut_off_the_forecasts_are_those_of_a_model_that_saw_nothing_later_beside_the_truth(claims):
    result = evaluate(claims, "last-activity", split=CUT, paths=False, deadline="5bd")
    later = read_log(claims.events.filter(pl.col("case").is_in(result.forecasts["case"].implode())))
    assert later.events["timestamp"].min() > CUT
    then = Forecaster("last-activity").fit(claims.until(CUT), as_of=CUT)
    own = then.predict(later, every_event=True, deadline="5bd")
    assert_frame_equal(result.forecasts.select(own.columns), own)
    truth = later.events.select(pl.col("activity").shift(-1).over("case")).to_series()
    assert result.forecasts["true_next"].to_list() == truth.to_list()


def test_the_command_takes_a_file_of_folds_and_writes_each_forecast(run, tmp_path):
    write_log(log := generate_log(40, finished=True), events := tmp_path / "log.csv")
    cases = log.events["case"].unique(maintain_order=True)
    pl.DataFrame({"case": cases, "fold": ["train"] * 30 + ["test"] * 10}).write_csv(folds := tmp_path / "folds.csv")
    command = "evaluate", events, "--model", "last-activity", "--all-closed", "--split", folds, "--forecasts"
    written = pl.read_csv(run(*command, "--report", tmp_path / "page.html").out.encode())
    assert set(written["case"]) == set(cases[30:]) and {"remaining_days", "true_remaining"} <= set(written.columns)
    assert "the cases that you chose" in (tmp_path / "page.html").read_text()
    assert "is also the input" in run(*command, "--out", folds).err


def test_no_model_learns_from_the_column_of_folds(caplog):
    log = generate_log(40, finished=True)
    with caplog.at_level("INFO", "casecast"):
        evaluate(log.events.with_columns(fold=log.case_of % 2), "last-activity", split="fold", paths=False)
    assert "Left out 'fold'" in caplog.text


@pytest.mark.parametrize("split", ["holdout", "folds", "2024-06-01", "part"])
def test_a_large_log_is_backtested_on_a_sample_of_each_trial(split, monkeypatch, caplog):
    monkeypatch.setattr(splits, "MAX_ASKED_EVENTS", 500)
    monkeypatch.setattr(splits, "MAX_TRAINING_EVENTS", 1_000)
    log = generate_log(1_000)
    log = log.with_events(log.events.with_columns(part=pl.Series(log.case_of % 3)))
    parsed, finished = parse_split(split, log, log.moment(log.ticks.max())), np.arange(log.n_cases) % 10 > 0
    with caplog.at_level(logging.INFO, "casecast"):
        whole, sampled = (list(parsed.trials(log, finished, 0, sample=sample)) for sample in (False, True))
    for full, some in zip(whole, sampled, strict=True):
        for part in ("given", "asked"):
            cases = getattr(some, part).events["case"].implode()
            assert getattr(some, part).events.equals(getattr(full, part).events.filter(pl.col("case").is_in(cases)))
        assert some.exported or 900 < len(some.given) < 1_100
    assert 400 < sum(len(trial.asked) for trial in sampled) < 600
    drawn, held_out = (sum(trial.asked.n_cases for trial in trials) for trials in (sampled, whole))
    assert f"Forecasting {drawn:,} of the {held_out:,} held-out cases" in caplog.text
