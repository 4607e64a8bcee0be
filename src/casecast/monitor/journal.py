"""The journal: each upload's events, and between them those that were posted. Replaying it gives the stored events.

So an upload is undone by replaying the journal without it. Posted events are copied in only when an upload follows
them, and cost nothing more until then.
"""

import hashlib
import io
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import polars as pl
import sqlalchemy as sql

from casecast.monitor import rows
from casecast.monitor.corrections import Span, applied
from casecast.monitor.database import now
from casecast.monitor.errors import NotFound
from casecast.monitor.tables import JOURNAL, RESENT

_IN_FORCE = JOURNAL.c.content.is_not(None)
_UPLOADS = sql.select(*JOURNAL.c["id", "created", "digest", "about"], (~_IN_FORCE).label("undone"))
_UPLOADS = _UPLOADS.where(JOURNAL.c.digest.is_not(None)).order_by(JOURNAL.c.id.desc())


def digest_of(sent: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for batch in sent[rows.COLUMNS].iter_slices():
        digest.update(batch.write_csv().encode())
    return digest.hexdigest()


def _packed(sent: pl.DataFrame) -> bytes:
    sent[rows.COLUMNS].write_parquet(content := io.BytesIO())
    return content.getvalue()


def append(
    connection: sql.Connection, sent: pl.DataFrame, covers: Span | None, digest: str | None, about: dict[str, Any]
) -> int:
    """Returns the entry's id."""
    first, last = covers or (None, None)
    entry = {"digest": digest, "about": json.dumps(about), "covers_from": first, "covers_until": last}
    statement = JOURNAL.insert().values(created=now(), content=_packed(sent), **entry).returning(JOURNAL.c.id)
    return connection.execute(statement).scalar_one()


def append_posted(connection: sql.Connection, journaled: int) -> None:
    """Copies in the events that were posted since the one with the id `journaled`."""
    if (posted := pl.concat([rows.resent(connection), *rows.after(connection, journaled)])).height:
        append(connection, posted, None, None, {})
        connection.execute(RESENT.delete())


def uploads(connection: sql.Connection, limit: int) -> list[dict[str, Any]]:
    """The latest uploads, newest first."""
    return [
        {"upload": row.id, "created": datetime.fromtimestamp(row.created // 1_000_000, UTC), "undone": bool(row.undone)}
        | json.loads(row.about)["summary"]
        for row in connection.execute(_UPLOADS.limit(limit))
    ]


def uploaded_as(connection: sql.Connection, digest: str) -> int | None:
    """The latest upload of these very events, undone or not."""
    return connection.scalar(_UPLOADS.where(JOURNAL.c.digest == digest).limit(1))


def latest(connection: sql.Connection) -> int | None:
    return connection.scalar(sql.select(sql.func.max(JOURNAL.c.id)).where(_IN_FORCE))


def withdraw(connection: sql.Connection, upload: int) -> tuple[pl.DataFrame, dict[str, Any]] | None:
    """Drops an upload's events. Returns them and what was noted about it, or None if it was undone before."""
    query = sql.select(*JOURNAL.c["content", "about"]).where(JOURNAL.c.id == upload, JOURNAL.c.digest.is_not(None))
    if (entry := connection.execute(query).first()) is None:
        raise NotFound(f"There is no upload {upload}.")
    if entry.content is None:
        return None
    connection.execute(JOURNAL.update().where(JOURNAL.c.id == upload).values(content=None))
    return pl.read_parquet(bytes(entry.content)), json.loads(entry.about)


def _entries(connection: sql.Connection) -> Iterator[tuple[int, pl.DataFrame, Span | None]]:
    """One at a time, oldest first."""
    query = sql.select(*JOURNAL.c["id", "covers_from", "covers_until"]).where(_IN_FORCE).order_by(JOURNAL.c.id)
    for entry, first, last in connection.execute(query).all():
        content = connection.execute(sql.select(JOURNAL.c.content).where(JOURNAL.c.id == entry)).scalar_one()
        yield entry, pl.read_parquet(bytes(content)), None if first is None else (first, last)


def replayed(connection: sql.Connection, cases: pl.Series) -> pl.DataFrame:
    """The rows that the journal gives for these cases."""
    found = rows.frame()[rows.COLUMNS]
    for _, sent, covers in _entries(connection):
        found = applied(found, sent.filter(pl.col("case").is_in(cases.implode())), covers)
    return found


def erase(connection: sql.Connection, chosen: pl.Expr, *, keep_case: bool) -> int:
    """Takes rows out of every entry, and returns their number. With `keep_case`, the entries still cover their case."""
    erased = 0
    for entry, sent, _ in _entries(connection):
        if (gone := sent.filter(chosen)).height:
            left = pl.concat([sent.remove(chosen), gone.select("case").head(keep_case)], how="diagonal")
            connection.execute(JOURNAL.update().where(JOURNAL.c.id == entry).values(content=_packed(left)))
            erased += gone.height
    return erased
