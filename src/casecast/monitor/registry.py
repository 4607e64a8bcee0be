"""The models in the database, and the record of attempts to renew them."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Lock
from typing import Any

import sqlalchemy as sql

from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster
from casecast.monitor.database import Database, now
from casecast.monitor.errors import NotFound
from casecast.monitor.state import State
from casecast.monitor.tables import MODELS, RENEWALS

KEPT = 10  # models whose content stays, to be put in service again
_HAS_CONTENT = MODELS.c.content.is_not(None)
_KEPT = sql.select(MODELS.c.version).where(_HAS_CONTENT).order_by(MODELS.c.version.desc())
_NEWEST_FIRST = _KEPT.where(~MODELS.c.withdrawn)


@dataclass(frozen=True)
class Served:
    version: int
    forecaster: Forecaster
    events: int | None
    """The stored events that there were to learn from; None for a model that was given."""
    revised: int


def check_servable(forecaster: Forecaster) -> None:
    if forecaster.model.across_cases:
        raise CasecastError(
            "This model looks across cases, so one case's forecast would differ from the whole log's. "
            "Train one without those features."
        )


class Registry:
    """The model in service is the newest that is not withdrawn."""

    def __init__(self, database: Database) -> None:
        self.database, self._loading = database, Lock()
        self.served: Served | None = None
        """Replaced in one assignment, so a request that took it keeps a whole model."""
        self.refresh()

    def refresh(self) -> None:
        """Takes up what another process has promoted or withdrawn."""
        with self._loading, self.database.reading() as connection:
            if connection.scalar(_NEWEST_FIRST.limit(1)) != (self.served and self.served.version):
                query = _NEWEST_FIRST.add_columns(*MODELS.c["content", "events", "revised"]).limit(1)
                version, content, events, revised = connection.execute(query).one()
                self.served = Served(version, Forecaster.load(bytes(content)), events, revised)

    def has_had(self, content: bytes) -> bool:
        with self.database.reading() as connection:
            digest = hashlib.sha256(content).hexdigest()
            return connection.scalar(sql.select(MODELS.c.version).where(MODELS.c.digest == digest)) is not None

    def promote(self, content: bytes, reason: str, *, over: Served | None, events: int | None, revised: int) -> bool:
        """Puts a model file in service, unless `over` is no longer the one in service."""
        with self.database.writing() as connection:
            if promoted := connection.scalar(_NEWEST_FIRST.limit(1)) == (over and over.version):
                version = 1 + (connection.scalar(sql.select(sql.func.max(MODELS.c.version))) or 0)
                entry = {"version": version, "created": now(), "reason": reason, "events": events, "revised": revised}
                file = {"digest": hashlib.sha256(content).hexdigest(), "content": content}
                connection.execute(MODELS.insert(), entry | file | {"withdrawn": False})
                kept = [*connection.scalars(_KEPT.limit(KEPT)), *([over.version] if over else [])]
                connection.execute(MODELS.update().where(MODELS.c.version.not_in(kept)).values(content=None))
        self.refresh()
        return promoted

    def serve(self, version: int) -> bool:
        """Puts a kept model in service, and withdraws the newer ones. False if it was in service already."""
        with self.database.writing() as connection:
            if version not in connection.scalars(_KEPT).all():
                raise NotFound(f"Model {version} is not among those that are kept.")
            if changed := connection.scalar(_NEWEST_FIRST.limit(1)) != version:
                chosen = MODELS.update().where(MODELS.c.version >= version)
                connection.execute(chosen.values(withdrawn=MODELS.c.version > version))
        self.refresh()
        return changed

    def roll_back(self, version: int | None) -> bool:
        """Withdraws the model in service. False if a `version` is given, and that one is not in service."""
        with self.database.writing() as connection:
            versions = connection.scalars(_NEWEST_FIRST.limit(2)).all()
            if changed := version is None or version in versions[:1]:
                if len(versions) < 2:
                    raise CasecastError("There is no earlier model to roll back to.")
                connection.execute(MODELS.update().where(MODELS.c.version == versions[0]).values(withdrawn=True))
        self.refresh()
        return changed

    def record(self, reason: str, verdict: str, as_of: int, state: State) -> None:
        with self.database.writing() as connection:
            entry = {"created": now(), "as_of": as_of, "events": state.events, "revised": state.revised}
            connection.execute(RENEWALS.insert(), entry | {"reason": reason, "verdict": verdict})

    def last_attempt(self) -> tuple[int, int, int] | None:
        """The moment of the latest attempt at renewal, and the state's `events` and `revised` then."""
        with self.database.reading() as connection:
            query = sql.select(*RENEWALS.c["as_of", "events", "revised"]).order_by(RENEWALS.c.id.desc()).limit(1)
            return (row.as_of, row.events, row.revised) if (row := connection.execute(query).first()) else None

    def history(self, limit: int = 50) -> dict[str, Any]:
        """The latest models and attempts, newest first."""
        models = sql.select(*MODELS.c["version", "created", "reason", "withdrawn"], _HAS_CONTENT.label("kept"))
        queries = {
            "models": models.order_by(-MODELS.c.version),
            "renewals": sql.select(*RENEWALS.c["created", "events", "reason", "verdict"]).order_by(-RENEWALS.c.id),
        }
        with self.database.reading() as connection:
            return {"serving": self.served and self.served.version} | {
                name: [
                    {**row, "created": datetime.fromtimestamp(row["created"] // 1_000_000, UTC).isoformat()}
                    for row in connection.execute(query.limit(limit)).mappings()
                ]
                for name, query in queries.items()
            }
