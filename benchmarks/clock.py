"""The service-level clock: python -m benchmarks.clock [breaches|speed]"""

import sys
import time
from datetime import datetime

import numpy as np
import polars as pl

import casecast
from benchmarks.common import LOGS, show
from casecast import Clock, EventLog, Forecaster
from casecast.progress import muted
from casecast.validation.scores import chance_scores, rows_of

DESK = Clock("priority: High=8bh, Medium=3bd, Low=5bd", holidays="NL", paused_in="Waiting for customer")
CUTS = range(40, 83, 6)  # percent of the events


def servicenow() -> tuple[EventLog, Clock]:
    log = casecast.read_log(LOGS / "servicenow.csv.gz", activity="incident_state", timestamp="sys_updated_at")
    log = log.with_attributes(["priority", "category", "contact_type", "assignment_group", "assigned_to"])
    targets = "priority: 1 - Critical=8bh, 2 - High=16bh, 3 - Moderate=3bd, 4 - Low=5bd"
    paused = [name for name in log.activities if name.startswith("Awaiting")]
    return log, Clock(targets, hours="Mon-Fri 08:00-18:00", paused_in=paused)


def with_breaches(forecaster: Forecaster, log: EventLog, cut: datetime) -> pl.DataFrame:
    """The open cases still in time at the cut, with the share of their clock `used`, and whether they ran `late`."""
    rows = forecaster.predict(log, as_of=cut).filter(pl.col("clock_left_hours") > 0, status="open")
    deadline, latest = forecaster.own_deadline, rows_of(rows, log)
    ends = forecaster.milestone.episodes(log).ends[latest]
    now = deadline.read(log, latest, rows["as_of"].to_physical().to_numpy())
    over = deadline.read(log, ends, log.ticks[ends], set_at=latest)["left"] < 0
    return rows.with_columns(used=now["used"] / (now["used"] + now["left"]), late=over)


def breaches() -> None:
    rows = []
    for name, (log, clock) in {"servicenow": servicenow(), "made-up desk": (casecast.generate_tickets(), DESK)}.items():
        cuts = [log.moment(np.sort(log.ticks)[len(log) * percent // 100]) for percent in CUTS]
        fitted = (Forecaster(until="Resolved", deadline=clock).fit(log.until(cut), as_of=cut) for cut in cuts)
        cases = pl.concat(with_breaches(each, log, cut) for each, cut in zip(fitted, cuts, strict=True))
        rows.append(
            {"log": name, "forecasts": len(cases), "late": cases["late"].mean(), "p_late": cases["p_late"].mean()}
            | chance_scores(cases["p_late"], cases["late"])
            | {"auc of the clock used": chance_scores(cases["used"], cases["late"])["auc"]}
        )
    show(rows)


def speed() -> None:
    """Processor seconds to learn from a million events and forecast them."""
    log, seconds = casecast.generate_tickets(205_000, days=1_000), {}
    for name, clock in [("no clock", None), ("clock", DESK)] * 2:
        began = time.process_time()
        forecaster = Forecaster(until="Resolved", deadline=clock).fit(log)
        learnt = time.process_time()
        forecaster.predict(log)
        seconds[name] = {"learn": learnt - began, "predict": time.process_time() - learnt}
    show([{"events": len(log), "settings": name} | parts for name, parts in seconds.items()])


if __name__ == "__main__":
    with muted():
        for part in sys.argv[1:] or ["breaches", "speed"]:
            {"breaches": breaches, "speed": speed}[part]()
