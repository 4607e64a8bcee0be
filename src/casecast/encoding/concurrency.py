"""Dimensions that see the order of activities only where the process fixes it."""

import math
from collections.abc import Iterator

import numpy as np

from casecast.encoding.dimensions import indicator_columns
from casecast.encoding.embeddings import ActivityVectors
from casecast.encoding.parts import Column, Dimension
from casecast.log.eventlog import EventLog
from casecast.log.relations import Relations


class Orderings(Dimension):
    """One for each pair of activities that are not concurrent: an event of the second has the first since its last.

    Swapping two neighbouring events leaves the order within every other pair of activities as it was. So the counts
    change if, and only if, the two are a pair here. Past `limit`, the pairs that most often follow directly are kept.
    """

    limit: int
    activities: list[str]
    pairs: list[list[int]]

    def __init__(self, limit: int = 1000) -> None:
        self.limit = limit

    def fit(self, log: EventLog) -> None:
        relations, self.activities = Relations(log), log.activities
        concurrent = {frozenset(pair) for pair in relations.concurrent.select("a", "b").iter_rows()}
        frequent = self.activities[: math.isqrt(max(self.limit, 0)) + 1]
        candidates = [*relations.dependencies.select("source", "target").iter_rows()]
        candidates += [(a, b) for a in frequent for b in frequent]
        pairs = [(a, b) for a, b in dict.fromkeys(candidates) if a != b and frozenset((a, b)) not in concurrent]
        code = {name: number for number, name in enumerate(self.activities)}
        self.names = [f"{a} before {b}" for a, b in pairs[: self.limit]]
        self.pairs = [[code[a], code[b]] for a, b in pairs[: self.limit]]

    def columns(self, log: EventLog) -> Iterator[Column]:
        found = {c.number: c.rows for c in indicator_columns(log.codes(self.activities), len(self.activities))}
        # For each event, the row from which its activity has not happened in its case.
        since = {b: np.maximum(np.append(0, rows[:-1]), log.first[log.case_of[rows]]) for b, rows in found.items()}
        for number, (a, b) in enumerate(self.pairs):
            if a in found and b in found:
                rows = found[b][found[a].searchsorted(found[b]) > found[a].searchsorted(since[b])]
                yield Column(number, rows, np.ones(len(rows)))


class Degrees(ActivityVectors):
    """The degrees of parallelism and of optionality of an event's activity, from 0 to 1."""

    def fit(self, log: EventLog) -> None:
        table = Relations(log).activities
        self.names, self.activities = ["parallelism", "optionality"], table["activity"].to_list()
        # Binary fractions add up to the same sum in any order.
        self.vectors = np.round(table.select(self.names).to_numpy() * 1024) / 1024
