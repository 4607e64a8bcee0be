"""The checks that every model must pass, casecast's own or yours."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from casecast import storage
from casecast.evaluation.backtest import forecast_trial
from casecast.forecast.forecaster import Forecaster
from casecast.log import EventLog
from casecast.log.generate import generate_log
from casecast.models import BASELINE
from casecast.models.base import Model
from casecast.progress import muted
from casecast.validation.scores import chance_scores, measures
from casecast.validation.splits import Trial

CASES, DAYS = 300, 120
SKILL = 0.5  # the share of the baseline's gain over a constant forecast that a model must reach
CALIBRATION_ERROR = 0.12  # of the likeliest next activity's chance, at most
COVERAGE = 0.68, 0.92  # of the 80% interval


class Subject:
    """A model under test, fitted to a generated log with open cases."""

    def __init__(self, model: str | Model) -> None:
        self.log = generate_log(CASES, days=DAYS)
        self.fitted = Forecaster(model).fit(self.log)

    def after_each_event(self, forecaster: Forecaster | None = None, log: EventLog | None = None) -> pl.DataFrame:
        return (forecaster or self.fitted).predict(log or self.log, every_event=True, paths=True)

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        return self.after_each_event()

    def on_new_cases(self, forecaster: Forecaster) -> pl.DataFrame:
        """Forecasts after each event that another followed, in a second log, beside what happened."""
        later = generate_log(CASES, days=DAYS, seed=1, finished=True)
        rows = forecast_trial(forecaster, Trial(self.log, later), later, np.ones(later.n_cases, dtype=bool))
        return rows.drop_nulls("true_next").with_columns(right=pl.col("next_activity") == pl.col("true_next"))

    @cached_property
    def scored(self) -> pl.DataFrame:
        return self.on_new_cases(self.fitted)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


def _require_close(one: pl.DataFrame, other: pl.DataFrame) -> None:
    dates = ("next_at", "finish_at", "path_at")  # the same medians, as dates
    assert_frame_equal(one.drop(dates, strict=False), other.drop(dates, strict=False), rel_tol=1e-3, abs_tol=1e-4)


def chances_sum_to_one_and_curves_never_rise(subject: Subject) -> None:
    rows = np.arange(len(subject.log))
    for idle in (0.0, 3.0, 5000.0):
        belief = subject.fitted.model.predict(subject.log, rows, np.full(len(rows), idle))
        _require(belief.next.min() >= 0, "a chance is negative")
        _require(np.allclose(belief.next.sum(axis=1), 1, rtol=0, atol=1e-4), "the chances do not sum to 1")
        _require(((belief.p_end >= 0) & (belief.p_end <= 1)).all(), "p_end is no chance")
        for curves in (belief.wait, belief.after):
            _require((np.diff(curves.survival, axis=1) <= 1e-6).all(), "a curve rises")
            _require(((curves.survival >= 0) & (curves.survival <= 1)).all(), "a curve leaves the range from 0 to 1")


def every_column_is_filled_and_consistent(subject: Subject) -> None:
    numbers = pl.col(pl.Float64)
    rules = {
        "a column is empty": pl.all_horizontal(pl.exclude("treated_as").is_not_null()),
        "a number is negative or not finite": pl.all_horizontal(numbers.is_finite() & (numbers >= 0)),
        "the dates are out of order": pl.col("next_at").is_between("as_of", "finish_at"),
        "a median is outside its interval": pl.col("remaining_days").is_between(
            "remaining_days_low", "remaining_days_high"
        ),
        "a path is empty": pl.col("path").list.len() > 0,
    }
    for rows in (subject.forecasts, subject.fitted.predict(subject.log, all_cases=True, paths=True)):
        for fault, rule in rules.items():
            _require(rows.select(rule.all()).item(), fault)


def an_overdue_case_still_has_time_to_go(subject: Subject) -> None:
    rows = subject.fitted.predict(subject.log, as_of="2040-01-01", all_cases=True)
    _require((rows["remaining_days_high"] - rows["remaining_days_low"] > 1).all(), "an interval has collapsed")
    _require((rows["next_in_days"] > 1).all(), "a case quiet for years is expected within a day")


def removing_later_events_changes_no_forecast(subject: Subject) -> None:
    log = subject.log
    kept = log.days <= np.median(log.days)
    if not subject.fitted.model.across_cases:
        kept = log.step <= np.random.default_rng(0).integers(1, 9, log.n_cases)[log.case_of]
    early = subject.after_each_event(log=log.with_events(log.events.filter(kept)))
    _require_close(early, subject.forecasts.filter(kept))


def a_case_has_the_same_forecast_alone_as_in_a_batch(subject: Subject) -> None:
    fitted, log = subject.fitted, subject.log
    batch = fitted.predict(log, as_of=fitted.trained_until, all_cases=True, paths=True)
    for number in () if fitted.model.across_cases else (0, log.n_cases // 2, log.n_cases - 1):
        alone = fitted.predict(log.cases(np.array([number])), as_of=fitted.trained_until, all_cases=True, paths=True)
        _require_close(alone, batch[number])


def saving_and_loading_change_nothing(subject: Subject) -> None:
    assert_frame_equal(subject.after_each_event(Forecaster.load(storage.dumps(subject.fitted))), subject.forecasts)


def the_same_seed_gives_the_same_result_and_later_events_teach_nothing(subject: Subject) -> None:
    longer = generate_log(CASES, days=DAYS, finished=True)
    again = subject.fitted.fresh().fit(longer, as_of=subject.fitted.trained_until)
    assert_frame_equal(subject.after_each_event(again), subject.forecasts)


def unseen_activities_and_values_and_missing_columns_get_an_answer(subject: Subject) -> None:
    strange = subject.log.events.drop("amount").with_columns(
        pl.col("activity").replace("Check claim", "Xyzzy"), department=pl.lit("Legal")
    )
    rows = subject.after_each_event(log=subject.log.with_events(strange))
    _require(len(rows) == len(strange) and rows["remaining_days"].is_finite().all(), "a forecast is missing")
    _require(rows["next_activity"].is_in(subject.fitted.activities).all(), "a next activity was never seen")


def it_has_skill(subject: Subject) -> None:
    """Its errors lie nearer to those of the `last-activity` baseline than to those of a constant forecast."""
    truth, left = pl.col("true_next"), pl.col("true_remaining")
    errors = {
        "next activity": ((~pl.col("right")).mean(), (truth != truth.mode().first()).mean()),
        "remaining time": ((pl.col("remaining_days") - left).abs().mean(), (left.median() - left).abs().mean()),
    }
    baseline_rows = subject.on_new_cases(Forecaster(BASELINE).fit(subject.log))
    for target, (error, constant_error) in errors.items():
        own, baseline = (rows.select(error).item() for rows in (subject.scored, baseline_rows))
        constant = subject.scored.select(constant_error).item()
        _require(
            constant - own >= SKILL * (constant - baseline),
            f"its error in the {target} is {own:.2f}; a constant forecast has {constant:.2f}, "
            f"and the baseline {baseline:.2f}",
        )


def it_is_calibrated(subject: Subject) -> None:
    rows = subject.scored
    gap = chance_scores(rows["next_probability"], rows["right"])["calibration_error"] or 0
    _require(gap <= CALIBRATION_ERROR, f"the chance of the next activity is off by {gap:.0%} on average")
    covered = rows.select(measures(rows.columns)["coverage"]).item()
    _require(COVERAGE[0] <= covered <= COVERAGE[1], f"its 80% intervals hold {covered:.0%} of the finishes")


CHECKS: list[Callable[[Subject], None]] = [
    chances_sum_to_one_and_curves_never_rise,
    every_column_is_filled_and_consistent,
    an_overdue_case_still_has_time_to_go,
    removing_later_events_changes_no_forecast,
    a_case_has_the_same_forecast_alone_as_in_a_batch,
    saving_and_loading_change_nothing,
    the_same_seed_gives_the_same_result_and_later_events_teach_nothing,
    unseen_activities_and_values_and_missing_columns_get_an_answer,
    it_has_skill,
    it_is_calibrated,
]


def check_model(model: str | Model) -> None:
    """Fits a model to a generated log, and checks its contract, its skill and its calibration.

    Args:
        model: An unfitted model, or its name.

    Raises:
        AssertionError: With a line for each check that failed.

    >>> check_model("last-activity")
    """
    failures = []
    with muted():
        subject = Subject(model)
        for check in CHECKS:
            try:
                check(subject)
            except AssertionError as fault:
                failures.append(f"{check.__name__}: {' '.join(str(fault).split())}")
    _require(not failures, "\n".join([f"The model failed {len(failures)} of {len(CHECKS)} checks.", *failures]))
