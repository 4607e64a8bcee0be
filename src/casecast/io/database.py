"""A query on SQLite or PostgreSQL. The connection is read-only, and no message repeats its address."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from casecast.errors import CasecastError, require
from casecast.io.table import OCEL, Table, distinct_names, series_of, trimmed

_BATCH = 100_000  # rows held as Python objects at a time


def read_sqlite(path: Path, query: str | None) -> Table:
    reads = sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            # A read-only connection could still write other files, with ATTACH or VACUUM INTO.
            connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in reads else sqlite3.SQLITE_DENY)
            if not query:
                listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
                tables = [name for (name,) in connection.execute(listed)]
                if {"event_object", "event_map_type"} <= set(tables):
                    raise CasecastError(f"{path} {OCEL}")
                if len(tables) != 1:
                    raise CasecastError(
                        f'Say which rows of {path} to read: --query "SELECT * FROM ...". '
                        f"Its tables: {', '.join(tables) or 'none'}."
                    )
                query = 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""'))
            return _fetched(connection.execute(query))
    except sqlite3.Error as error:
        raise CasecastError(f"The query on {path} failed: {error}. It must be one SELECT.") from error


def read_postgres(url: str, query: str | None) -> Table:
    psycopg = require("psycopg", "postgres")
    if not query:
        raise CasecastError('Say which rows of the database to read: --query "SELECT * FROM ...".')
    try:
        settings = psycopg.conninfo.conninfo_to_dict(re.sub(r"^\w+\+\w+", "postgresql", url))
    except psycopg.Error:
        settings = None
    if settings is None or "@" in settings.get("host", "") or not re.fullmatch(r"[\d,]*", settings.get("port", "")):
        raise CasecastError(  # without the cause, which would quote the password
            "The database's address is malformed. Write postgresql://USER@HOST:PORT/DATABASE, "
            "and put the password in PGPASSWORD."
        )
    try:
        # Without a client encoding, a SQL_ASCII database gives bytes for text.
        with psycopg.connect(**{"connect_timeout": 15, "client_encoding": "utf8"} | settings) as connection:
            connection.read_only = True
            _load_times_as_text(connection, psycopg.adapt.Loader)
            with connection.cursor("casecast") as cursor:  # named, so the server streams it and takes one SELECT only
                return _fetched(cursor.execute(query))
    except psycopg.errors.CharacterNotInRepertoire as error:
        raise CasecastError(
            "The database holds text that is not UTF-8. Name its character set at the end of the address, "
            "as in ?client_encoding=win1252."
        ) from error
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0]
        raise CasecastError(f"Cannot read from PostgreSQL: {reason}. Check the address and the query.") from error


def _load_times_as_text(connection: Any, loader: Any) -> None:
    """Python's dates cannot hold all of PostgreSQL's. 'infinity' stands for no date."""

    class TimeLoader(loader):
        def load(self, data: bytes) -> str | None:
            text = bytes(data).decode()
            hours_only = ":" in text and text[-3] in "+-"  # an offset such as +01
            return None if text.endswith("infinity") else text + ":00" * hours_only

    connection.execute("SET DateStyle = ISO")
    for kind in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(kind, TimeLoader)


def _fetched(cursor: Any) -> Table:
    names = distinct_names([column[0] for column in cursor.description or ()])
    parts = []
    while rows := cursor.fetchmany(_BATCH):
        parts.append(pl.DataFrame(dict(zip(names, map(series_of, zip(*rows, strict=True)), strict=True))))
    if not parts:
        raise CasecastError("The query gives no rows.")
    return Table(trimmed(pl.concat(parts, how="vertical_relaxed")), decimal=".")
