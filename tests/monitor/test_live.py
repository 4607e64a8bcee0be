from contextlib import closing

import polars as pl
import pytest
from databases import records
from processes import backlog, moment

from casecast import EventLog, Forecaster

pytest.importorskip("sqlalchemy")
from casecast.monitor.live import Monitor
from casecast.monitor.loaded import Snapshot


def test_a_case_in_a_queue_gets_the_forecast_of_the_batch_from_the_recent_events_alone(tmp_path, monkeypatch):
    log = backlog((10.5,), days=200)
    log = EventLog.ordered(log.events.with_columns(pl.col("timestamp").dt.truncate("6h")))  # so that many are tied
    forecaster = Forecaster("last-activity").fit(log, as_of=moment(190))
    assert forecaster.lookback
    forecaster.time_model.queues.lookback = 60.0  # days; so that it is shorter than this log
    with closing(Monitor(tmp_path / "casecast.db")) as monitor:
        monitor.adopt(forecaster)
        monitor.upload(log.until(moment(190)))
        monkeypatch.setattr(Snapshot, "log", property(lambda _: pytest.fail("It read the whole log.")))

        def check(log, as_of=None):
            rows = forecaster.predict(log, as_of=as_of)
            for row in rows.gather_every(len(rows) // 5).to_dicts():
                assert monitor.forecast(row["case"], as_of=as_of) == row | {"model": 1}
            return rows

        for day in 190, 192, 195:
            monitor.post(records(log.until(moment(day)))[-200:])
            rows = check(now := log.until(moment(day)))
        check(now, moment(150))
        monitor.delete_case(rows["case"][0])
        check(now.with_events(now.events.remove(case=rows["case"][0])))
