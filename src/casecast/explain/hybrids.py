"""Hybrid cases: a case with some of its facts taken from a reference case."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from casecast.log import EventLog
from casecast.log.variants import variant_ids

ROUTE, PACE, FIRST_GROUP = range(3)  # the places of the facts; each group of attributes follows


def _spans(last: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the runs of `lengths` that end at `last`, and the number of the run that each is in."""
    rows = np.repeat(last + 1 - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    return rows, np.repeat(np.arange(len(last)), lengths)


def _numbered(events: pl.DataFrame, numbers: np.ndarray) -> pl.DataFrame:
    return events.with_columns(pl.Series("case", numbers).cast(pl.String))


def prefixes(log: EventLog, rows: np.ndarray) -> EventLog:
    """A log with a case for each prefix that ends at one of `rows`."""
    events, numbers = _spans(rows, log.step[rows].astype(np.int64))
    return log.with_events(_numbered(log.events[events], numbers))


def latest_attributes(log: EventLog) -> pl.DataFrame:
    """A row for each case, with the latest value of each attribute."""
    latest = log.events.group_by("case", maintain_order=True).agg(pl.exclude("case").last(ignore_nulls=True))
    return latest.select(log.attributes)


def _with_dates_moved(table: pl.DataFrame, ticks: np.ndarray) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.Datetime("us", "*")) + pl.lit(pl.Series(ticks).cast(pl.Duration("us"))))


class Pairs:
    """Cases, each paired with a reference that is moved in time so that their last events coincide.

    Args:
        cases, references: Logs with the same columns.
        own, other: For each pair, the number of its case and of its reference.
        groups: The attributes, in groups that are swapped as one.
    """

    def __init__(
        self, cases: EventLog, references: EventLog, own: np.ndarray, other: np.ndarray, groups: Sequence[Sequence[str]]
    ) -> None:
        numbers = np.append(cases.case_of, cases.n_cases + references.case_of)
        self.log = log = cases.with_events(_numbered(pl.concat([cases.events, references.events]), numbers))
        self.own, self.other, self.groups = own, cases.n_cases + other, groups
        self.shift = log.ticks[log.last[self.own]] - log.ticks[log.last[self.other]]
        variants = variant_ids(log)
        self.differs = np.zeros((len(own), FIRST_GROUP + len(groups)), dtype=bool)
        """For each pair and fact, whether a swap changes anything."""
        self.differs[:, ROUTE] = variants[self.own] != variants[self.other]
        self.differs[:, PACE] = not log.read_options.untimed
        self.unequal: dict[str, np.ndarray] = {}
        if log.attributes:
            latest = latest_attributes(log)
            self.mine, self.theirs = latest[self.own], _with_dates_moved(latest[self.other], self.shift)
            self.unequal = {name: self.mine[name].ne_missing(self.theirs[name]).to_numpy() for name in latest.columns}
        for place, names in enumerate(groups, FIRST_GROUP):
            self.differs[:, place] = np.any([self.unequal[name] for name in names], axis=0)

    def hybrids(self, pairs: np.ndarray, swapped: np.ndarray) -> EventLog:
        """A case for each of these pairs, with the reference's facts where its row of `swapped` says so.

        The route is the sequence of events. The pace stretches them to the age of the case or of the reference.
        """
        log, own, other = self.log, self.own[pairs], self.other[pairs]
        borrowed = np.where(self.differs[pairs, ROUTE], swapped[:, ROUTE], swapped[:, PACE])
        source, ages = np.where(borrowed, other, own), log.ticks[log.last] - log.ticks[log.first]
        rows, number = _spans(log.last[source], log.lengths[source])
        stretch = ages[np.where(swapped[:, PACE], other, own)] / np.maximum(ages[source], 1)
        before = (log.ticks[log.last[source]][number] - log.ticks[rows]) * stretch[number]
        ticks = log.ticks[log.last[own]][number] - before.round().astype(np.int64)
        events = _with_dates_moved(log.events[rows], (self.shift[pairs] * borrowed)[number])
        columns, is_last = [pl.Series("timestamp", ticks).cast(events["timestamp"].dtype)], ~log.followed[rows]
        for place, names in enumerate(self.groups, FIRST_GROUP):
            for name in names:
                if (replaced := (swapped[:, place] != borrowed) & self.unequal[name][pairs]).any():
                    value = self.mine[name][pairs].zip_with(pl.Series(borrowed), self.theirs[name][pairs])
                    where = replaced[number] & (events[name].is_not_null().to_numpy() | is_last)
                    columns.append(value[number].zip_with(pl.Series(where), events[name]))
        return log.with_events(_numbered(events.with_columns(columns), number))
