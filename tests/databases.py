"""For the tests of the store and the service: an empty database of each kind, and events as a client sends them."""

import uuid

import polars as pl
import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "casecast.db")
    return new_postgres(request.getfixturevalue("postgres_url"))


def new_postgres(url, settings=""):
    name = f"test_{uuid.uuid4().hex}"
    with pytest.importorskip("psycopg").connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} {settings}")
    return f"{url.rpartition('/')[0]}/{name}"


def records(log):
    """A log's events as dicts for JSON, in order of time."""
    events = log.events.sort("timestamp", maintain_order=True)
    return events.with_columns(pl.col(pl.Datetime).dt.to_string("%+")).to_dicts()
