import numpy as np
import polars as pl

from casecast import generate_log
from casecast.models.neural.eras import eras, eras_are_fair
from casecast.survival.history import History

WHOLE = generate_log(600, finished=True)
FINISHED = WHOLE.cases(WHOLE.days[WHOLE.last] < WHOLE.days[WHOLE.first[-1]])  # an export without its open cases


def history_of(log, **keywords):
    return History.of(log, log.events["timestamp"].max(), **keywords)


def with_fee(log):
    return log.with_events(log.events.with_columns(fee=pl.col("timestamp").first().over("case").dt.quarter() * 10.0))


def test_among_finished_cases_the_era_is_that_of_the_end():
    era = eras(history_of(FINISHED, all_closed=True))
    np.testing.assert_array_equal(era, era[FINISHED.last][FINISHED.case_of])
    assert (np.diff(era[FINISHED.last][np.argsort(FINISHED.days[FINISHED.last])]) >= 0).all()
    assert era.min() < 0.01 and 0.03 < (era == 1).mean() < 0.2


def test_where_cases_are_open_the_era_says_nothing_of_later_events(claims):
    era = eras(history_of(claims))
    assert (np.diff(era[np.argsort(claims.days)]) >= 0).all()


def test_a_rising_fee_spoils_the_eras_of_finished_cases_only(claims):
    assert eras_are_fair(history_of(FINISHED, all_closed=True))
    assert not eras_are_fair(history_of(with_fee(FINISHED), all_closed=True))
    assert eras_are_fair(history_of(with_fee(claims)))
