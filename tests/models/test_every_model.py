"""The checks that every registered model passes."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import Forecaster, generate_log, storage
from casecast.models import MODELS, model_class, settings_of

LOG = generate_log(150, days=90)
QUICK = {"epochs": 4, "budget": 0.0}


def unfitted(name, **settings):
    kind = model_class(name)
    return Forecaster(kind(**{key: value for key, value in QUICK.items() if key in settings_of(kind)}), **settings)


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name):
    return unfitted(name).fit(LOG)


@pytest.fixture(scope="module")
def forecasts(fitted):
    return fitted.predict(LOG, every_event=True, paths=True)


def assert_close(one, other):
    dates = ("next_at", "finish_at")  # the same medians, as dates
    assert_frame_equal(one.drop(dates), other.drop(dates), rel_tol=1e-3, abs_tol=1e-4)


@pytest.mark.parametrize("idle", [0.0, 3.0, 5000.0])
def test_chances_sum_to_one_and_curves_never_rise(fitted, idle):
    belief = fitted.outlook(LOG, np.arange(len(LOG)), np.full(len(LOG), idle)).belief
    assert belief.next.min() >= 0
    np.testing.assert_allclose(belief.next.sum(axis=1), 1, atol=1e-4)
    assert ((belief.p_end >= 0) & (belief.p_end <= 1)).all()
    for curves in (belief.wait, belief.after):
        assert (np.diff(curves.survival, axis=1) <= 1e-6).all()
        assert ((curves.survival >= 0) & (curves.survival <= 1)).all()


def test_every_column_is_filled_and_no_case_finishes_before_its_next_event(fitted, forecasts):
    for rows in (forecasts, fitted.predict(LOG, all_cases=True, paths=True)):
        assert rows.drop("treated_as").null_count().sum_horizontal().item() == 0
        assert rows.select(pl.all_horizontal(pl.col(pl.Float64).is_finite() & (pl.col(pl.Float64) >= 0)).all()).item()
        assert (rows["finish_at"] >= rows["next_at"]).all()
        assert (rows["next_at"] >= rows["as_of"]).all()
        assert rows["remaining_days"].is_between(rows["remaining_days_low"], rows["remaining_days_high"]).all()
        assert rows["path"].list.len().min() >= 1


def test_an_overdue_case_still_has_time_to_go(fitted):
    rows = fitted.predict(LOG, as_of="2040-01-01", all_cases=True)
    assert (rows["remaining_days_high"] - rows["remaining_days_low"]).min() > 1
    assert rows["next_in_days"].min() > 1


def test_removing_later_events_changes_no_forecast(fitted, forecasts):
    kept = LOG.step <= np.random.default_rng(0).integers(1, 9, LOG.n_cases)[LOG.case_of]
    early = fitted.predict(LOG.with_events(LOG.events.filter(kept)), every_event=True, paths=True)
    assert_close(early, forecasts.filter(kept))


def test_a_case_has_the_same_forecast_alone_as_in_a_batch(fitted):
    as_of = fitted.trained_until
    batch = fitted.predict(LOG, as_of=as_of, all_cases=True, paths=True)
    for number in (0, 77, LOG.n_cases - 1):
        alone = fitted.predict(LOG.cases(np.array([number])), as_of=as_of, all_cases=True, paths=True)
        assert_close(alone, batch[number])


def test_saving_and_loading_change_nothing(fitted, forecasts):
    assert_frame_equal(Forecaster.load(storage.dumps(fitted)).predict(LOG, every_event=True, paths=True), forecasts)


def test_the_same_seed_gives_the_same_result_and_later_events_teach_nothing(name, fitted, forecasts):
    again = unfitted(name).fit(generate_log(150, days=90, finished=True), as_of=fitted.trained_until)
    assert_frame_equal(again.predict(LOG, every_event=True, paths=True), forecasts)


def test_unseen_activities_and_values_and_missing_columns_get_an_answer(fitted):
    strange = LOG.events.drop("amount").with_columns(
        pl.col("activity").replace("Check claim", "Xyzzy"), department=pl.lit("Legal")
    )
    rows = fitted.predict(LOG.with_events(strange), every_event=True, paths=True)
    assert len(rows) == len(LOG)
    assert rows["remaining_days"].is_finite().all()
    assert rows["next_activity"].is_in(fitted.activities).all()


@pytest.mark.parametrize("traces", [["ab"], ["aa", "a"], ["abc", "ac", "abbc", "a"]])
def test_a_log_of_a_few_cases_gets_an_answer(name, log_of, traces):
    log = log_of(*traces)
    rows = unfitted(name, balance_variants=True).fit(log).predict(log, all_cases=True, paths=True)
    assert len(rows) == len(traces)
    assert rows["remaining_days_high"].is_finite().all()
