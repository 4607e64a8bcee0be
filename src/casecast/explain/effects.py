"""How much each fact about a case moves its forecast, whatever the model.

The effects are Shapley values, estimated by permutation sampling (Štrumbelj and Kononenko, 2014). The case is turned,
one fact at a time, into each of a few reference cases that stood at the same activity, and forecast again after each
step. So the effects add up from the references' mean forecast to the case's own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from casecast.explain.hybrids import FIRST_GROUP, Pairs, prefixes
from casecast.explain.references import LONGEST, REFERENCES, References
from casecast.io import headers
from casecast.io.timestamps import holds_times
from casecast.log import EventLog
from casecast.prediction.chunks import in_chunks
from casecast.prediction.prediction import Prediction
from casecast.prediction.predictor import Predictor
from casecast.survival.queue_network import QueueSummary

REMAINING, WAIT, END, NEXT = "remaining time", "wait", "end", "next activity"
MAX_ATTRIBUTES = 8  # with an effect of their own; the rest share one
SCREENING_PREFIXES = 128  # on which those attributes are chosen


@dataclass(frozen=True)
class Attribution:
    """The forecasts of some cases, taken apart. Times are in days, and chances from 0 to 1."""

    usual: np.ndarray
    """By target and case."""
    effects: np.ndarray
    """By target, case and fact: the route, the pace, each of `Effects.attributes`, and any other attributes."""
    queue: np.ndarray
    """By target and case: what the queues add to the references' forecasts, were they in the case's place."""
    references: EventLog
    chosen: np.ndarray
    """For each case, the numbers of its references."""


def _is_telling(column: pl.Series) -> bool:
    """Whether a value tells a reader anything. A serial number or an unparsed date does not."""
    if column.dtype.is_numeric():
        return headers.is_actor(column.name) or not headers.is_label(column.name)
    return not column.dtype.is_nested() and not (column.dtype == pl.String and holds_times(column.drop_nulls()))


class Effects:
    """The effects in a forecaster's forecasts, against what is usual in the `reference` log."""

    def __init__(self, forecaster: Predictor, reference: EventLog, queues: QueueSummary | None = None) -> None:
        self.queues = queues
        self.forecaster, self.reference = forecaster, reference.with_attributes(forecaster.screening.kept)
        times = {} if reference.read_options.untimed else {REMAINING: "remaining_days", WAIT: "next_in_days"}
        outcomes = {outcome.name: outcome.name for outcome in forecaster.classifiers}
        self.targets = times | {END: "p_closed", NEXT: "next_probability"} | outcomes
        """Each with its column in a forecast."""

    def sample(self, count: int) -> EventLog:
        """A random sample of the reference log's prefixes."""
        rows = np.flatnonzero(self.reference.step <= LONGEST)
        rows = np.random.default_rng(self.forecaster.seed).choice(rows, min(count, len(rows)), replace=False)
        return prefixes(self.reference, np.sort(rows))

    def prediction(self, cases: EventLog, idle: np.ndarray | None = None) -> Prediction:
        return self.forecaster.predict_prefixes(cases, cases.last, idle, queues=None if idle is None else self.queues)

    def _values(self, prediction: Prediction, following: np.ndarray) -> np.ndarray:
        """A row for each target. That of the next activity is the chance of the one in `following`."""
        chances = pl.Series("next_probability", prediction.belief.next[np.arange(len(following)), following])
        columns = self.forecaster.columns(prediction).with_columns(chances)
        return np.array([columns[name].to_numpy() for name in self.targets.values()], dtype=np.float64)

    @cached_property
    def attributes(self) -> list[str]:
        """The attributes with the largest effects, found by successive halving: they are tried in groups."""
        names = [name for name in self.reference.attributes if _is_telling(self.reference.events[name])]
        if len(names) <= MAX_ATTRIBUTES:
            return names
        sample = self.sample(SCREENING_PREFIXES)
        own, (references, chosen) = self.prediction(sample), References(self.forecaster, self.reference, []).of(sample)
        cases, following = np.arange(sample.n_cases), own.likeliest[:, 0]
        values = self._values(own, following)
        while len(names) > MAX_ATTRIBUTES:
            groups = [part.tolist() for part in np.array_split(names, min(2 * MAX_ATTRIBUTES, len(names)))]
            pairs = Pairs(sample, references, cases, chosen[cases, cases % REFERENCES], groups)
            tried = np.tile(cases, len(groups))
            swapped = np.eye(pairs.differs.shape[1], dtype=bool)[FIRST_GROUP:].repeat(len(cases), axis=0)
            moved = self._values(self.prediction(pairs.hybrids(tried, swapped)), following[tried]) - values[:, tried]
            sizes = np.abs(moved).reshape(len(values), len(groups), -1).mean(axis=2)
            shares = (sizes / (sizes.sum(axis=1, keepdims=True) + 1e-12)).max(axis=0)
            names = [name for best in np.argsort(-shares, kind="stable")[:MAX_ATTRIBUTES] for name in groups[best]]
        return names

    @cached_property
    def _references(self) -> References:
        return References(self.forecaster, self.reference, self.attributes)

    def _attribution(self, cases: EventLog, idle: np.ndarray | None) -> Attribution:
        rest = [name for name in cases.attributes if name not in self.attributes]
        references, chosen = self._references.of(cases)
        own = np.repeat(np.arange(cases.n_cases), REFERENCES)
        pairs = Pairs(cases, references, own, chosen.ravel(), [*([name] for name in self.attributes), rest])
        facts = pairs.differs.shape[1]
        # Each order of the facts is also taken backward, which cancels much of the sampling error.
        random = np.random.default_rng(self.forecaster.seed)
        orders = [random.permutation(facts) for _ in range(REFERENCES // 2)]
        order = np.tile([way for each in orders for way in (each, each[::-1])], (cases.n_cases, 1))

        prediction = self.prediction(cases, idle)
        following = prediction.likeliest[:, 0]
        values = self._values(prediction, following)[:, own]
        effects, swapped, every = np.zeros((*values.shape, facts)), np.zeros_like(pairs.differs), np.arange(len(own))
        for fact in order.T:
            swapped[every, fact] = True
            if len(changed := np.flatnonzero(pairs.differs[every, fact])):
                hybrids = pairs.hybrids(changed, swapped[changed])
                now = self.prediction(hybrids, None if idle is None else idle[own[changed]])
                after = self._values(now, following[own[changed]])
                effects[:, changed, fact[changed]], values[:, changed] = values[:, changed] - after, after
        alone = values
        if idle is not None and self.queues is not None:
            moved = pairs.hybrids(every, swapped)
            alone = self._values(self.forecaster.predict_prefixes(moved, moved.last, idle[own]), following[own])
        usual, effects, queue = (
            part.reshape(len(values), cases.n_cases, REFERENCES, *part.shape[2:]).mean(axis=2)
            for part in (alone, effects, values - alone)
        )
        return Attribution(usual, effects, queue, references, chosen)

    def of(self, cases: EventLog, idle: np.ndarray | None = None) -> list[tuple[slice, Attribution]]:
        """For each chunk of these cases, their forecasts after `idle` days, or else at their last events."""
        cases = cases.with_attributes(self.reference.attributes)
        self._references.choose(cases)  # once, before the threads need them

        def work(chunk: slice) -> tuple[slice, Attribution]:
            return chunk, self._attribution(cases.cases(chunk), None if idle is None else idle[chunk])

        return list(in_chunks(cases, work, "Explaining", copies=REFERENCES))
