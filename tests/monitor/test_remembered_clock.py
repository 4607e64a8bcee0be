from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import Clock, Forecaster

pytest.importorskip("sqlalchemy")
from casecast.monitor.live import Monitor
from casecast.monitor.renewal import fitted_like

CLOCK = Clock("priority: High=8bh, Medium=3bd, Low=5bd", holidays="NL", paused_in="Waiting for customer")


@pytest.fixture(scope="module")
def forecaster(tickets):
    return Forecaster("last-activity", until="Resolved", deadline=CLOCK).fit(tickets)


@pytest.mark.parametrize("deadline", [None, "2bd"])
def test_a_served_model_runs_its_clock_on_the_list_and_on_one_case(forecaster, tickets, tmp_path, deadline):
    expected = forecaster.predict(tickets, deadline=deadline)
    assert expected["paused"].any()
    with closing(Monitor(tmp_path / "casecast.db", replay=True)) as monitor:
        monitor.adopt(forecaster)
        monitor.upload(tickets)
        assert_frame_equal(monitor.worklist(deadline=deadline), expected)
        some = expected.gather_every(10)
        alone = [monitor.forecast(case, deadline=deadline) for case in some["case"]]
    assert_frame_equal(pl.DataFrame(alone).select(some.columns).cast(some.schema), some)


def test_a_renewed_model_keeps_the_clock_though_no_case_has_paused_yet(forecaster, tickets):
    unpaused = tickets.with_events(tickets.events.filter(pl.col("activity") != "Waiting for customer"))
    renewed = fitted_like(forecaster, unpaused, forecaster.trained_until)
    due = (each.predict(tickets, all_cases=True).sort("case")["due_at"] for each in (renewed, forecaster))
    assert next(due).equals(next(due))
