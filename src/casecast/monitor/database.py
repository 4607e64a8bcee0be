"""Opening the database, and its transactions."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sql

from casecast.errors import CasecastError, require
from casecast.monitor.errors import Unavailable
from casecast.monitor.migration import stored_version, upgrade
from casecast.monitor.tables import VERSION

LOCK_WAIT = 10.0  # seconds for which a request waits for a lock that another connection holds
HEALTH_WAIT, OPENING_WAIT = 2.0, 600.0  # the same for a health check, and at the start: another process may migrate
SILENCE = 30  # seconds after which a PostgreSQL server that does not answer counts as gone
LONGEST_STEP = 300  # seconds for a statement, or between two of a transaction, before PostgreSQL ends it
_UPGRADE_LOCK = 1667330917  # any number that is casecast's own
_LOCKED = "The database is locked by another connection. Send the request again later."
_READ_ONLY = "The database is read-only, so nothing can be stored or changed."
# By PostgreSQL's SQLSTATE, or the start of SQLite's name for the error.
_CAUSES = {"55P03": _LOCKED, "SQLITE_BUSY": _LOCKED} | dict.fromkeys(["25006", "42501", "SQLITE_READONLY"], _READ_ONLY)
_UNTRANSLATABLE = "22P05"


def now() -> int:
    """The clock's time as the tables hold times."""
    return time.time_ns() // 1_000


class Database:
    """A SQLite file, or PostgreSQL by its URL. A write is on disk when its block ends."""

    def __init__(self, address: str | Path) -> None:
        self.engine = _engine(str(address))
        self.is_sqlite, database = self.engine.name == "sqlite", self.engine.url.database
        self.name = str(database) if self.is_sqlite else f"PostgreSQL database {database!r}"
        self._writer, self._has_turn, self._turns = Lock(), False, 0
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
        with self.engine.connect() as connection:
            version = stored_version(connection)
        if version < VERSION:
            # Of two processes that start at once, one makes or upgrades the tables.
            with self.engine.begin() as connection, self._waiting(connection, OPENING_WAIT):
                lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_UPGRADE_LOCK})"
                connection.exec_driver_sql(lock)
                upgrade(connection)
        elif version > VERSION:
            raise CasecastError(
                f"{self.name} has schema version {version}, from a newer casecast; "
                f"this one reads up to version {VERSION}. Upgrade casecast."
            )

    @contextmanager
    def _waiting(self, connection: sql.Connection, seconds: float) -> Iterator[None]:
        """Another wait for locks than `LOCK_WAIT`, for one transaction."""
        setting = "PRAGMA busy_timeout" if self.is_sqlite else "SET LOCAL lock_timeout"
        connection.exec_driver_sql(f"{setting} = {seconds * 1_000:.0f}")
        try:
            yield
        finally:
            if self.is_sqlite:
                connection.exec_driver_sql(f"{setting} = {LOCK_WAIT * 1_000:.0f}")

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """A connection whose failures become errors that name their cause."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except sql.exc.TimeoutError as error:  # every pooled connection is waiting
            raise Unavailable(_LOCKED) from error
        except sql.exc.DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
            reason = str(error.orig).partition("\n")[0]
            if code == _UNTRANSLATABLE:
                raise CasecastError(f"The database cannot hold this text: {reason}. Use one in UTF8.") from error
            if cause := next((cause for start, cause in _CAUSES.items() if code.startswith(start)), None):
                raise Unavailable(cause) from error
            if isinstance(error, sql.exc.OperationalError) or error.connection_invalidated:
                raise Unavailable("The database is not available. Send the request again later.") from error
            raise

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One transaction. Writers take turns, across processes too, so ids are committed in their order."""
        # This process's own work is waited for, however long; a queue behind another's lock is not.
        while not self._writer.acquire(timeout=LOCK_WAIT):
            if not self._has_turn:
                raise Unavailable(_LOCKED)
        try:
            with self.reading() as connection:
                self._take_turn(connection)
                self._has_turn, self._turns = True, self._turns + 1
                yield connection
                connection.commit()
        finally:
            self._has_turn = False
            self._writer.release()

    def _take_turn(self, connection: sql.Connection) -> None:
        lock = "" if self.is_sqlite else "; LOCK TABLE casecast_events IN ROW EXCLUSIVE MODE"
        connection.exec_driver_sql(f"UPDATE casecast_state SET id = 1{lock}")

    def obstacle(self) -> str | None:
        """Why nothing could be written now, if that is so. Raises `Unavailable` if it may pass by itself."""
        if self._has_turn:
            return None
        turns = self._turns
        try:
            with self.reading() as connection, self._waiting(connection, HEALTH_WAIT):
                self._take_turn(connection)  # never committed
        except Unavailable as error:
            if str(error) == _READ_ONLY:
                return _READ_ONLY
            if self._turns == turns:  # or else this process's own writes were in the way
                raise
        return None

    def erase_deleted(self) -> None:
        """Empties SQLite's write-ahead log, which still holds the rows that were deleted."""
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


def _engine(address: str) -> sql.Engine:
    scheme, named, _ = address.partition("://")
    if named and scheme.partition("+")[0] in ("postgres", "postgresql"):
        return _postgres_engine(address)
    path = address.removeprefix("sqlite:///")
    if "://" in path or path in ("", ":memory:"):
        raise CasecastError("The database is a SQLite file's name, or postgresql://USER@HOST:PORT/DATABASE.")
    url = sql.URL.create("sqlite", database=str(Path(path).expanduser()))
    engine = sql.create_engine(url, connect_args={"timeout": LOCK_WAIT}, hide_parameters=True)
    sql.event.listen(engine, "connect", _settle_sqlite)
    return engine


def _settle_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    # Of two connections that switch a new file to WAL at once, one is refused without the usual wait.
    limit = time.monotonic() + LOCK_WAIT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > limit:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")


def _postgres_engine(address: str) -> sql.Engine:
    require("psycopg", "postgres")
    try:
        url = sql.make_url(address).set(drivername="postgresql+psycopg")
    except (ValueError, sql.exc.ArgumentError):
        url = None
    if url is None or "@" in (url.host or ""):  # without the cause, which would quote the password
        raise CasecastError("The database's address is malformed. Write postgresql://USER@HOST:PORT/DATABASE.")
    limits = {"connect_timeout": SILENCE // 2, "keepalives_idle": SILENCE // 2, "tcp_user_timeout": SILENCE * 1_000}
    engine = sql.create_engine(
        url,
        connect_args={name: value for name, value in limits.items() if name not in url.query},
        client_encoding="utf8",
        isolation_level="READ COMMITTED",  # writers take turns, and each must see what the one before it did
        pool_pre_ping=True,
        pool_timeout=LOCK_WAIT,
        hide_parameters=True,
    )
    sql.event.listen(engine, "connect", _settle_postgres)
    return engine


def _settle_postgres(connection: Any, _: Any) -> None:
    # Only 'off' acknowledges before the disk has the commit; any other setting is the administrator's choice.
    connection.execute(
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.execute(f"SET lock_timeout = {LOCK_WAIT * 1_000:.0f}")
    for limit in "statement_timeout", "idle_in_transaction_session_timeout":
        connection.execute(f"SET {limit} = {LONGEST_STEP * 1_000}")
    connection.commit()
