"""The database's tables, and opening it. The schema is a stored format: every later release must open it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

from casecast.errors import CasecastError, require

VERSION = 1  # a release that changes the tables raises this, and upgrades older databases in `Database._prepare`
_SERIAL = BigInteger().with_variant(Integer, "sqlite")
_TABLES = sql.MetaData()

# Times are microseconds since 1970.
STATE = Table(
    "casecast_state",
    _TABLES,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("version", Integer, nullable=False),
    Column("reading", Text),  # JSON: how the first log was read
    Column("attributes", Text, nullable=False),  # JSON: each attribute's type
    Column("events", BigInteger, nullable=False),
    Column("latest", BigInteger),
)
EVENTS = Table(
    "casecast_events",
    _TABLES,
    Column("id", _SERIAL, primary_key=True),  # the order of arrival
    Column("case_id", Text, nullable=False),
    Column("activity", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("twin", Integer, nullable=False),  # counts a case's events with the same activity and time, from 0
    Column("attributes", Text, nullable=False),  # JSON
    sql.UniqueConstraint("case_id", "time", "activity", "twin"),
)
MODELS = Table(
    "casecast_models",
    _TABLES,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("created", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("digest", Text, nullable=False),  # SHA-256 of the content
    Column("withdrawn", Boolean, nullable=False),
    Column("content", LargeBinary),  # a model file; dropped once it is too old to roll back to
)
RENEWALS = Table(
    "casecast_renewals",
    _TABLES,
    Column("id", _SERIAL, primary_key=True),
    Column("created", BigInteger, nullable=False),
    Column("as_of", BigInteger, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("verdict", Text, nullable=False),
)
FORECASTS = Table(
    "casecast_forecasts",
    _TABLES,
    Column("id", _SERIAL, primary_key=True),
    Column("model", Integer, nullable=False),
    Column("case_id", Text, nullable=False),
    Column("step", Integer, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("next_activity", Text, nullable=False),
    *(
        Column(name, Double, nullable=False)
        for name in (
            "p_closed",
            "next_probability",
            "next_in_days",
            "next_in_days_mean",
            "remaining_days",
            "remaining_days_low",
            "remaining_days_high",
        )
    ),
)


class Database:
    """A SQLite file, or PostgreSQL by its URL. A write is on disk when its block ends."""

    def __init__(self, address: str | Path) -> None:
        self.engine = _engine(str(address))
        url = self.engine.url
        self.name = str(url.database) if url.drivername == "sqlite" else f"PostgreSQL database {url.database!r}"
        self._writer = Lock()
        try:
            self._prepare()
        except sql.exc.DBAPIError as error:
            self.close()
            reason = str(error.orig).partition("\n")[0]
            raise CasecastError(f"Cannot open {self.name}: {reason}. Check --database.") from None
        except CasecastError:
            self.close()
            raise

    def _prepare(self) -> None:
        with self.engine.begin() as connection:
            # Of two processes that start at once, one makes the tables.
            is_sqlite = self.engine.name == "sqlite"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "SELECT pg_advisory_xact_lock(1667330917)")
            if not sql.inspect(connection).has_table(STATE.name):
                _TABLES.create_all(connection)
                connection.execute(STATE.insert().values(id=1, version=VERSION, attributes="{}", events=0))
            version = connection.scalar(sql.select(STATE.c.version)) or VERSION
        if version > VERSION:
            raise CasecastError(
                f"{self.name} has schema version {version}, from a newer casecast; "
                f"this one reads up to version {VERSION}. Upgrade casecast."
            )

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One transaction. Writers take turns, across processes too, so ids are committed in their order."""
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE casecast_state SET id = 1")
            yield connection

    def placeholders(self, count: int) -> str:
        return ", ".join(["?" if self.engine.name == "sqlite" else "%s"] * count)

    def close(self) -> None:
        self.engine.dispose()


def _engine(address: str) -> sql.Engine:
    scheme, named, _ = address.partition("://")
    if named and scheme.partition("+")[0] in ("postgres", "postgresql"):
        require("psycopg", "postgres")
        try:
            url = sql.make_url(address).set(drivername="postgresql+psycopg")
        except (ValueError, sql.exc.ArgumentError):
            url = None
        if url is None or "@" in (url.host or ""):  # without the cause, which would quote the password
            raise CasecastError("The database's address is malformed. Write postgresql://USER@HOST:PORT/DATABASE.")
        engine = sql.create_engine(url, connect_args={"connect_timeout": 15}, pool_pre_ping=True, hide_parameters=True)
        # Only 'off' acknowledges before the disk has the commit; any other setting is the administrator's choice.
        durable = (
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        return _with_settings(engine, durable)
    path = address.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        raise CasecastError("The database is a SQLite file's name, or postgresql://USER@HOST:PORT/DATABASE.")
    url = sql.URL.create("sqlite", database=str(Path(path).expanduser()))
    engine = sql.create_engine(url, connect_args={"timeout": 120}, hide_parameters=True)
    return _with_settings(engine, "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL")


def _with_settings(engine: sql.Engine, *statements: str) -> sql.Engine:
    @sql.event.listens_for(engine, "connect")
    def settle(connection: Any, _: Any) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    return engine
