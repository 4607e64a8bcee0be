"""Alerts: a case has become likely late or has stalled, or the model has decayed.

What has been alerted, and what is still to be sent, are both in the database. So a restart repeats and loses nothing.
"""

import json
import uuid
from collections.abc import Callable
from threading import Event
from typing import Any

import polars as pl
import sqlalchemy as sql

from casecast.errors import CasecastError
from casecast.log.eventlog import SECOND
from casecast.monitor.database import now
from casecast.monitor.errors import NotReady
from casecast.monitor.live import Monitor
from casecast.monitor.tables import ALERTED, OUTBOX
from casecast.prediction.rows import ALARM
from casecast.progress import logger, warn

LATE, STALLED, DECAYED = "likely_late", "stalled", "decayed"
RECOVERED = 0.4  # the chance of being late under which an alert ends; one that wavers around the alarm is one change
AT_ONCE = 100  # alerts in a message
FIRST_WAIT, LONGEST_WAIT = 5, 3_600  # seconds before a message is sent again; the wait doubles with each attempt
ATTEMPTS = 80  # after which a message is given up: about three days
CLAIM = 60  # seconds for which other processes leave a message to the one that is sending it
Alert = dict[str, Any]
Key = tuple[str, str]  # an alert's kind, and its case or model


class Alerts:
    """Watches a monitor, apart from its requests.

    Args:
        monitor: Its worklist has the stored deadline.
        send: Takes a message's id, which stays the same at each attempt, and its alerts. Raises `OSError` if it fails.
    """

    def __init__(self, monitor: Monitor, send: Callable[[str, list[Alert]], None]) -> None:
        self.monitor, self.database, self.send = monitor, monitor.database, send
        self.trouble: str | None = None
        """Why the latest message was not delivered."""
        self._noticed: tuple[pl.DataFrame | None, bool] = None, False

    def notice(self) -> None:
        """Queues an alert for each change since the last call."""
        monitor = self.monitor
        try:
            monitor.check_milestone()
            served, rows = monitor.in_service(), monitor.shared("alerts", monitor.worklist)
        except NotReady:
            return
        relearning = not monitor.frozen and monitor.upkeep.must_relearn(served, monitor.snapshot())
        if relearning or (version := served.version) != monitor.in_service().version:
            return  # these forecasts are being replaced
        scores = monitor.watch.scores_of(version) or {}
        if rows is self._noticed[0] and bool(scores.get("decayed")) == self._noticed[1]:
            return
        raised, lasting = _of_cases(rows)
        if scores.get("decayed"):
            figures = {"accuracy": scores["recent_accuracy"], "expected": scores["expected"]}
            raised[DECAYED, str(version)] = {"kind": DECAYED, "model": version} | figures
        with self.database.writing() as connection:
            known = {(kind, subject) for kind, subject in connection.execute(ALERTED.select())}
            # A model decays once: its scores are empty for a moment after a restart, and may waver too.
            ended = [key for key in known - raised.keys() - lasting if key[0] != DECAYED]
            _record(connection, {key: alert for key, alert in raised.items() if key not in known}, ended)
        self._noticed = rows, bool(scores.get("decayed"))

    def deliver(self) -> None:
        """Sends the messages that are due, oldest first, until one fails."""
        while queued := self._claimed():
            message, attempts = OUTBOX.c.message == queued[0].message, queued[0].attempts + 1
            settled: sql.Executable = OUTBOX.delete().where(message)
            try:
                self.send(queued[0].message, [json.loads(row.alert) for row in queued])
                self.trouble = None
            except OSError as error:
                self.trouble = f"Alerts could not be delivered: {error}."
                warn(self.trouble if attempts < ATTEMPTS else f"{self.trouble} {len(queued):,} are given up.")
                if attempts < ATTEMPTS:
                    wait = min(FIRST_WAIT << attempts - 1, LONGEST_WAIT) * SECOND
                    settled = OUTBOX.update().where(message).values(attempts=attempts, due=now() + wait)
            with self.database.writing() as connection:
                connection.execute(settled)
            if self.trouble:
                return

    def _claimed(self) -> list[sql.Row[Any]]:
        due = sql.select(OUTBOX.c.message).where(OUTBOX.c.due <= now()).order_by(OUTBOX.c.id).limit(1)
        with self.database.reading() as connection:
            if connection.scalar(due) is None:
                return []
        with self.database.writing() as connection:
            message = OUTBOX.c.message == connection.scalar(due)
            connection.execute(OUTBOX.update().where(message).values(due=now() + CLAIM * SECOND))
            return list(connection.execute(OUTBOX.select().where(message).order_by(OUTBOX.c.id)))

    def keep_alerting(self, stop: Event, interval: float = 1.0) -> None:
        """Notices and delivers until `stop` is set."""
        failures: dict[object, str] = {}
        while not stop.wait(interval):
            for step in self.notice, self.deliver:
                try:
                    step()
                    failures.pop(step, None)
                except Exception as error:  # the database may be back, or the settings mended
                    if failures.get(step) != str(error):
                        logger.error(f"Alerting failed: {error}", exc_info=not isinstance(error, CasecastError))
                    failures[step] = str(error)


def _of_cases(rows: pl.DataFrame) -> tuple[dict[Key, Alert], set[Key]]:
    """The alerts that a worklist raises, and those that it would not raise but does not end either."""
    stalled = pl.col("status") == "stalled"
    chance = pl.col("p_late") if "p_late" in rows.columns else pl.lit(0.0)
    told = [name for name in ("case", "activity", "timestamp", "as_of", "due_at", "p_late") if name in rows.columns]
    alerts = rows.filter(stalled | (chance >= ALARM)).select(
        pl.when(stalled).then(pl.lit(STALLED)).otherwise(pl.lit(LATE)).alias("kind"), *told
    )
    alerts = alerts.with_columns(pl.col(pl.Datetime).dt.to_string("%FT%T%:z"), pl.col(pl.Float64).round(3))
    lasting = {(LATE, case) for case in rows.filter(chance >= RECOVERED)["case"]}
    return {(alert["kind"], alert["case"]): alert for alert in alerts.iter_rows(named=True)}, lasting


def _record(connection: sql.Connection, new: dict[Key, Alert], ended: list[Key]) -> None:
    if ended:
        chosen = ALERTED.c.kind == sql.bindparam("k"), ALERTED.c.subject == sql.bindparam("s")
        connection.execute(ALERTED.delete().where(*chosen), [{"k": kind, "s": subject} for kind, subject in ended])
    if new:
        connection.execute(ALERTED.insert(), [{"kind": kind, "subject": subject} for kind, subject in new])
        batch, waiting = uuid.uuid4().hex, {"attempts": 0, "due": now()}
        queued = [
            {"message": f"{batch}-{place // AT_ONCE}", "subject": subject, "alert": json.dumps(alert)} | waiting
            for place, ((_, subject), alert) in enumerate(new.items())
        ]
        connection.execute(OUTBOX.insert(), queued)
