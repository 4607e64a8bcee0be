"""The models in the database, and the record of attempts to renew them."""

import hashlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster
from casecast.monitor.database import MODELS, RENEWALS, Database

KEPT = 10  # models whose content stays, to roll back to
_USABLE = sql.select(MODELS.c.version).where(~MODELS.c.withdrawn, MODELS.c.content.is_not(None))
_NEWEST_FIRST = _USABLE.order_by(MODELS.c.version.desc())


@dataclass(frozen=True)
class Served:
    version: int
    forecaster: Forecaster


def check_servable(forecaster: Forecaster) -> None:
    if forecaster.model.across_cases:
        raise CasecastError(
            "This model looks across cases, so one case's forecast would differ from the whole log's. "
            "Train one without those features."
        )


class Registry:
    """The model in service is the newest that has not been withdrawn."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.served: Served | None = None
        """Replaced in one assignment, so a request that took it keeps a whole model."""
        with database.writing() as connection:
            self._load(connection)

    def refresh(self) -> None:
        """Takes up what another process has promoted or withdrawn."""
        with self.database.engine.connect() as connection:
            version = connection.scalar(_NEWEST_FIRST.limit(1))
        if version != (self.served and self.served.version):
            with self.database.writing() as connection:
                self._load(connection)

    def _load(self, connection: sql.Connection) -> None:
        if row := connection.execute(_NEWEST_FIRST.add_columns(MODELS.c.content).limit(1)).first():
            self.served = Served(row.version, Forecaster.load(bytes(row.content)))

    def promote(self, content: bytes, reason: str, *, over: Served | None) -> bool:
        """Puts a model file in service, unless it has been before, or `over` is no longer the one in service."""
        digest = hashlib.sha256(content).hexdigest()
        with self.database.writing() as connection:
            known = connection.scalar(sql.select(MODELS.c.version).where(MODELS.c.digest == digest))
            if known or connection.scalar(_NEWEST_FIRST.limit(1)) != (over and over.version):
                return False
            version = 1 + (connection.scalar(sql.select(sql.func.max(MODELS.c.version))) or 0)
            entry = {"version": version, "created": _now(), "reason": reason, "digest": digest, "content": content}
            connection.execute(MODELS.insert(), entry | {"withdrawn": False})
            kept = connection.scalars(_NEWEST_FIRST.limit(KEPT)).all()
            connection.execute(MODELS.update().where(MODELS.c.version.not_in(kept)).values(content=None))
        self.refresh()
        return True

    def roll_back(self) -> None:
        with self.database.writing() as connection:
            versions = connection.scalars(_NEWEST_FIRST.limit(2)).all()
            if len(versions) < 2:
                raise CasecastError("There is no earlier model to roll back to.")
            connection.execute(MODELS.update().where(MODELS.c.version == versions[0]).values(withdrawn=True))
        self.refresh()

    def record(self, reason: str, verdict: str, *, as_of: int, events: int) -> None:
        with self.database.writing() as connection:
            entry = {"created": _now(), "as_of": as_of, "events": events, "reason": reason, "verdict": verdict}
            connection.execute(RENEWALS.insert(), entry)

    def last_attempt(self) -> tuple[int, int] | None:
        """The moment of the latest attempt at renewal, and the number of events stored then."""
        with self.database.engine.connect() as connection:
            query = sql.select(RENEWALS.c.as_of, RENEWALS.c.events).order_by(RENEWALS.c.id.desc()).limit(1)
            return (row.as_of, row.events) if (row := connection.execute(query).first()) else None

    def history(self, limit: int = 50) -> dict[str, Any]:
        """The latest models and attempts, newest first."""
        queries = {
            "models": sql.select(*MODELS.c["version", "created", "reason", "withdrawn"]).order_by(-MODELS.c.version),
            "renewals": sql.select(*RENEWALS.c["created", "events", "reason", "verdict"]).order_by(-RENEWALS.c.id),
        }
        with self.database.engine.connect() as connection:
            return {"serving": self.served and self.served.version} | {
                name: [
                    {**row, "created": datetime.fromtimestamp(row["created"] // 1_000_000, UTC).isoformat()}
                    for row in connection.execute(query.limit(limit)).mappings()
                ]
                for name, query in queries.items()
            }


def _now() -> int:
    return time.time_ns() // 1_000
