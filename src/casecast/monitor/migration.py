"""Making the tables, and bringing those of an earlier release up to date. It is one transaction: all or nothing."""

import json

import sqlalchemy as sql

from casecast.monitor import rows
from casecast.monitor.state import read_state, write_state
from casecast.monitor.tables import MODELS, RENEWALS, STATE, TABLES, VERSION
from casecast.progress import note


def stored_version(connection: sql.Connection) -> int:
    """0 for a database without casecast's tables."""
    if not sql.inspect(connection).has_table(STATE.name):
        return 0
    return connection.scalar(sql.select(STATE.c.version)) or 0


def upgrade(connection: sql.Connection) -> None:
    version = stored_version(connection)
    TABLES.create_all(connection)
    if version == 0:
        connection.execute(STATE.insert().values(id=1, version=VERSION, attributes="{}", events=0))
    elif version == 1:
        note("Upgrading the database from schema 1.")
        _from_1(connection)


def _from_1(connection: sql.Connection) -> None:
    """The events stay as they are. Schema 1 did not record uploads, so they all count as posted."""
    added = [*STATE.c["activities", "revised", "journaled", "settings"], *MODELS.c["events", "revised"]]
    for column in [*added, RENEWALS.c.revised]:
        definition = sql.schema.CreateColumn(column).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {column.table.name} ADD COLUMN {definition}")

    # Schema 1 held each attribute's type. The counts that decide it now are taken from the events.
    types = json.loads(connection.execute(sql.select(STATE.c.attributes)).scalar_one())
    connection.execute(STATE.update().values(attributes=json.dumps({name: {} for name in types}), events=0))
    state = read_state(connection)

    for batch in rows.after(connection, 0):
        state = state.counting(batch)
    text = state.read_options.text if state.read_options else ()
    write_state(connection, state.declaring(text, state.attributes))

    # The attempt that made a model was recorded right after it, with the number of events then stored.
    attempt = sql.select(RENEWALS.c.events).where(RENEWALS.c.created >= MODELS.c.created).order_by(RENEWALS.c.id)
    learnt = attempt.limit(1).scalar_subquery()
    connection.execute(MODELS.update().where(MODELS.c.reason != "given").values(events=learnt))
    connection.execute(STATE.update().values(version=2))
