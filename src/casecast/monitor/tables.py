"""The database's tables. The schema is a stored format: every later release must open it."""

import sqlalchemy as sql
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

VERSION = 2  # a release that changes the tables raises this, and adds a step to `migration.py`
TABLES = sql.MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")

# Times are microseconds since 1970.
STATE = Table(
    "casecast_state",
    TABLES,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("version", Integer, nullable=False),
    Column("reading", Text),  # JSON: how the first log was read
    Column("attributes", Text, nullable=False),  # JSON: for each attribute, how many values of each kind
    Column("events", BigInteger, nullable=False),
    Column("latest", BigInteger),  # the time of the latest posted event that was not dated in the future
    Column("activities", Text, nullable=False, server_default="{}"),  # JSON: the number of events of each
    Column("revised", BigInteger, nullable=False, server_default="0"),  # the rows of events ever deleted or replaced
    Column("journaled", BigInteger, nullable=False, server_default="0"),  # events with a higher id are posted ones
    Column("settings", Text, nullable=False, server_default="{}"),  # JSON
)
EVENTS = Table(
    "casecast_events",
    TABLES,
    Column("id", _SERIAL, primary_key=True),  # the order of arrival
    Column("case_id", Text, nullable=False),
    Column("activity", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("twin", Integer, nullable=False),  # counts a case's events with the same activity and time, from 0
    Column("attributes", Text, nullable=False),  # JSON
    sql.UniqueConstraint("case_id", "time", "activity", "twin"),
)
JOURNAL = Table(
    "casecast_journal",
    TABLES,
    Column("id", _SERIAL, primary_key=True),
    Column("created", BigInteger, nullable=False),
    Column("digest", Text),  # SHA-256 of an upload's events; empty for the posted events between two uploads
    Column("about", Text, nullable=False),  # JSON: an upload's name, and what it did
    Column("covers_from", BigInteger),  # empty if the entry only adds events
    Column("covers_until", BigInteger),
    Column("content", LargeBinary),  # the events as Parquet; dropped when the upload is undone
)
RESENT = Table(  # journaled events that have since been posted too, so that they outlive an undone upload
    "casecast_resent", TABLES, Column("event", BigInteger, primary_key=True, autoincrement=False)
)
MODELS = Table(
    "casecast_models",
    TABLES,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("created", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("digest", Text, nullable=False),  # SHA-256 of the content
    Column("withdrawn", Boolean, nullable=False),
    Column("content", LargeBinary),  # a model file; dropped once it is too old to roll back to
    Column("events", BigInteger),  # the stored events that it learnt from; empty for a model that was given
    Column("revised", BigInteger, nullable=False, server_default="0"),  # as in the state, at that time
)
RENEWALS = Table(
    "casecast_renewals",
    TABLES,
    Column("id", _SERIAL, primary_key=True),
    Column("created", BigInteger, nullable=False),
    Column("as_of", BigInteger, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("revised", BigInteger, nullable=False, server_default="0"),
)
FORECASTS = Table(
    "casecast_forecasts",
    TABLES,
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
ALERTED = Table(  # what has been alerted and still holds
    "casecast_alerted",
    TABLES,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),  # a case, or a model's version
)
OUTBOX = Table(  # alerts that the receiver has not yet taken
    "casecast_outbox",
    TABLES,
    Column("id", _SERIAL, primary_key=True),
    Column("message", Text, nullable=False),  # the id of the message that carries it
    Column("subject", Text, nullable=False),
    Column("alert", Text, nullable=False),  # JSON
    Column("attempts", Integer, nullable=False),
    Column("due", BigInteger, nullable=False),
)
