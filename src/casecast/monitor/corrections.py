"""What an export means for the stored events. Within the time that it covers, it is the truth for its cases."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from casecast.log.eventlog import DAY, HOUR
from casecast.monitor import attributes
from casecast.monitor.rows import COLUMNS, KEY
from casecast.monitor.state import State
from casecast.progress import enumerated

ZONE_STEP = HOUR // 4  # time zones differ by multiples of this
FEWEST_SHIFTED = 5  # events, to suspect another time zone
FEW_STEPS = 2  # activities; an export with more is asked about even if it goes on with stored cases
Span = tuple[int, int]  # the first and the last moment that an export covers
_MOMENT = ["case", "timestamp"]


def applied(rows: pl.DataFrame, sent: pl.DataFrame, covers: Span | None) -> pl.DataFrame:
    """`rows` once `sent` is in. It replaces its cases' events in the time that it `covers`; with None it only adds.

    A row of `sent` without an activity only says that its case was in the export.
    """
    if covers:
        rows = rows.filter(~(pl.col("case").is_in(sent["case"].implode()) & pl.col("timestamp").is_between(*covers)))
    new = sent.drop_nulls("activity").join(rows, on=KEY, how="anti", maintain_order="left")
    return pl.concat([rows[COLUMNS], new[COLUMNS]])


@dataclass(frozen=True, eq=False)
class Rewrite:
    """The way from some cases' stored rows to the wanted ones."""

    deleted: pl.DataFrame
    inserted: pl.DataFrame
    added: pl.DataFrame
    changed: pl.DataFrame
    """The events whose attributes differ. Another activity or time makes one event `removed`, and one `added`."""
    removed: pl.DataFrame

    @classmethod
    def between(cls, stored: pl.DataFrame, wanted: pl.DataFrame, state: State) -> Self:
        """A case's events of one moment are in order of their ids, so they are written anew together."""
        stored, wanted = (rows.with_columns(place=pl.int_range(pl.len()).over(_MOMENT)) for rows in (stored, wanted))
        pairs = stored.join(wanted, on=KEY, suffix="_wanted", maintain_order="left")
        unlike = pairs.filter(pl.col("attributes") != pl.col("attributes_wanted"))
        types, zone = state.attributes.types, state.time_zone
        old, new = (attributes.meanings(unlike[name], types, zone) for name in ("attributes", "attributes_wanted"))
        changed, moved = unlike.filter(old != new), pairs.filter(pl.col("place") != pl.col("place_wanted"))
        removed = stored.join(wanted, on=KEY, how="anti", maintain_order="left")
        touched = pl.concat([rows[_MOMENT] for rows in (changed, moved, removed)])
        deleted = stored.join(touched, on=_MOMENT, how="semi")
        kept = stored.join(touched, on=_MOMENT, how="anti")
        inserted, added = (wanted.join(rows, on=KEY, how="anti", maintain_order="left") for rows in (kept, stored))
        return cls(deleted, inserted, added, changed, removed)


def covered_span(stored: pl.DataFrame, sent: pl.DataFrame, shifts: list[int], replace: bool | None) -> Span | None:
    """The time in which an export replaces its cases' `stored` rows; None for an export of new events only.

    That is one that neither repeats half of the stored events in its time, nor tells most of their cases from the
    start. Its time may still reach back over stored events, by a tie at its first moment or a backdated event.
    """
    first, last = sent.select(pl.min("timestamp").alias("first"), pl.max("timestamp")).row(0)
    span = first - max([0, *shifts]), last - min([0, *shifts])
    if replace is not None or shifts:
        return None if replace is False else span
    within = stored.filter(pl.col("timestamp").is_between(*span))
    if 2 * within.join(sent, on=KEY, how="semi").height >= within.height > 0:
        return span
    starts = [rows.unique("case", keep="first") for rows in (stored.join(within, on="case", how="semi"), sent)]
    restated = starts[0].join(starts[1], on=["case", "activity"], how="semi")
    return span if stored.is_empty() or 2 * restated.height > starts[0].height else None


def zone_shifts(stored: pl.DataFrame, sent: pl.DataFrame) -> list[int]:
    """The amounts by which most of the stored events come again shifted, as by another time zone: one, or two if the
    clocks change. Empty if they do not."""
    same = ["case", "activity", "nth"]
    old, new = (rows.with_columns(nth=pl.int_range(pl.len()).over(same[:2])) for rows in (stored, sent))
    pairs = old.join(new, on=same).select("activity", shift=pl.col("timestamp_right") - pl.col("timestamp"))
    shift = pl.col("shift")
    whole = pairs.filter(shift != 0, shift.abs() < DAY, shift % ZONE_STEP == 0)
    commonest = whole["shift"].value_counts().sort("count", "shift", descending=True)["shift"].head(2)
    shifted = whole.filter(shift.is_in(commonest.implode()))
    # One activity that comes again some hours later is the process at work.
    if len(shifted) < max(FEWEST_SHIFTED, len(pairs) / 3) or shifted["activity"].n_unique() < 2:
        return []
    return commonest.to_list()


def doubt_about(stored: pl.DataFrame, sent: pl.DataFrame, shifts: list[int], state: State) -> str | None:
    """Why the export looks like a mistake, if it does."""
    activities = sent["activity"].unique(maintain_order=True).to_list()
    # Cases that go on may well take a step that none has taken before.
    goes_on = 2 * stored["case"].n_unique() > sent["case"].n_unique() and len(activities) <= FEW_STEPS
    if state.activities and not goes_on and state.activities.keys().isdisjoint(activities):
        known = [name for name, _ in state.activities.most_common()]
        return (
            f"The export shares no activity with the stored events: it has {enumerated(activities)}, and they have "
            f"{enumerated(known)}. Is it of another process, or was the wrong column read?"
        )
    if shifts:
        hours = " or ".join(f"{shift / HOUR:+g}" for shift in sorted(shifts))
        return f"The export repeats stored events, shifted by {hours} hours. Is it in another time zone than they are?"
    return None
