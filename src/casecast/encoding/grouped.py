"""The first three steps of an encoding, run without copying any group's events."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from casecast.encoding.parts import Bags, Column, Dimension, Filter, Group
from casecast.log.eventlog import EventLog


class Grouped:
    """A log after the filter, the dimension and the group: bags of values, one column at a time."""

    def __init__(self, filter: Filter, dimension: Dimension, group: Group, log: EventLog, rows: np.ndarray) -> None:
        kept = filter.keeps(log)
        self.log, self.rows, self.seen, self.dimension = log, rows, filtered(log, kept), dimension
        self.start, self.stop, self.order = group.spans(log, rows, kept)
        self.events = self.stop - self.start

    @cached_property
    def now(self) -> np.ndarray:
        """The time of each group's row, in days."""
        return self.log.days[self.rows]

    def _columns(self) -> Iterator[tuple[Column, np.ndarray]]:
        """Each column that has values, with its events' places in the order that the groups run through."""
        place = None if self.order is None else np.argsort(self.order)
        for column in (column for column in self.dimension.columns(self.seen) if len(column.rows)):
            if place is None:
                yield column, column.rows
            else:
                order = np.argsort(place[column.rows])
                yield Column(column.number, rows := column.rows[order], column.values[order]), place[rows]

    def all_bags(self) -> Iterator[Bags]:
        """A bag for every group."""
        for column, places in self._columns():
            before = _ranks(places, len(self.seen))
            yield Bags(column, before.take(self.start), before.take(self.stop), slice(None), self)

    def filled_bags(self) -> Iterator[Bags]:
        """Only the bags that hold something."""
        if self.events.max() == 1:
            holder, holding = np.full(len(self.seen), -1, dtype=np.int32), self.events.nonzero()[0]
            holder[self.start[holding]] = holding
            if np.count_nonzero(holder >= 0) == len(holding):  # a group is one event, and no two are the same one
                for column, places in self._columns():
                    own = ((groups := holder[places]) >= 0).nonzero()[0]
                    yield Bags(column, own, own + 1, groups[own], self)
                return
        order = np.argsort(self.start + self.stop, kind="stable")
        started, stopped = (np.bincount(ends, minlength=len(self.seen)).cumsum() for ends in (self.start, self.stop))
        for column, places in self._columns():
            # A value is its column's latest in a run of the ordered groups: from the first to reach it, to the first
            # that has left it behind or reaches the next.
            reach = stopped[places]
            run = (np.minimum(np.append(reach[1:], len(order)), started[places]) - reach).clip(0)
            latest = np.repeat(np.arange(len(places)), run)
            groups = order[np.arange(len(latest)) + (reach - run.cumsum() + run)[latest]]
            yield Bags(column, places.searchsorted(self.start[groups]), latest + 1, groups, self)


def filtered(log: EventLog, kept: np.ndarray | None) -> EventLog:
    return log if kept is None else log.with_events(log.events.filter(kept))


def _ranks(places: np.ndarray, events: int) -> np.ndarray:
    """For each position from 0 to `events`, how many of `places` lie before it."""
    ranks = np.arange(len(places) + 1)
    if len(places) == events:
        return ranks
    edges = np.concatenate(([-1], places, [events]))
    return ranks.repeat(edges[1:] - edges[:-1])
