"""Feature attribution: how much each fact about a prefix moves its forecast.

Trees give exact contributions (TreeSHAP) to their own scores. Any other model is explained by perturbation: it
forecasts the case again with other attribute values, or without the activities that the case has more often than usual.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy.special import logit

from casecast.durations import in_words
from casecast.encoding import Activities, Back, Count, Union
from casecast.log import EventLog
from casecast.prediction.prediction import Prediction
from casecast.prediction.predictor import Predictor

NEXT, END, WAIT, REMAINING = TARGETS = "next activity", "end", "wait", "remaining time"
BACKGROUND_VALUES = 5  # the values that replace an attribute in turn, for its marginal effect
MAX_ATTRIBUTES, MAX_ACTIVITIES = 8, 24  # those that are perturbed
SELECTION_PREFIXES = 40  # on which the attributes with the largest effects are chosen
REFERENCE_PREFIXES, REFERENCE_VALUES = 2_000, 100_000  # samples, for usual activity counts and for background values
IDLE = "idle time"
LEAST_CHANCE = 1e-3  # keeps log odds finite


@dataclass(frozen=True)
class Effect:
    """The effect of one `subject` (an attribute, an activity's count, a feature) on one `target`."""

    target: str
    subject: str
    values: np.ndarray
    """For each prefix: days for a time, log odds for a chance."""
    fact: Callable[[int], str]
    """The fact in words, given a prefix's number: "receipt is missing"."""


def prefixes(log: EventLog, rows: np.ndarray) -> EventLog:
    """A log with a case for each prefix that ends at one of `rows`."""
    lengths = log.step[rows].astype(np.int64)
    events = np.repeat(rows + 1 - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    names = pl.Series("case", np.repeat(np.arange(len(rows)), lengths)).cast(pl.String)
    return log.with_events(log.events[events].with_columns(names))


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return logit((chances + LEAST_CHANCE) / (1 + 2 * LEAST_CHANCE))


def _grouped_contributions(target: str, features: Union, matrix: np.ndarray, shares: np.ndarray) -> Iterator[Effect]:
    """TreeSHAP contributions, summed over the columns of each subject. The last activity's belong to the baseline."""
    columns = defaultdict(list)
    for column, name in enumerate(features.names):
        encoding, own = features.source(column)
        activity = isinstance(encoding.dimension, Activities)
        columns[f"{encoding.dimension.names[own]} so far" if activity else name].append(column)
    columns.pop("last activity", None)
    for subject, own_columns in columns.items():

        def fact(row: int, among: list[int] = own_columns) -> str:
            column = among[np.abs(shares[row, among]).argmax()]
            return features.describe(column, matrix[row, column])

        # A lagged feature is undefined in a prefix that is too short for it. That is not shown as a reason.
        undefined = isinstance(features.source(own_columns[0])[0].group, Back) and np.isnan(matrix[:, own_columns[0]])
        yield Effect(target, subject, np.where(undefined, 0, shares[:, own_columns].sum(axis=1)), fact)


def _count_fact(activity: str, times: np.ndarray, row: int) -> str:
    return Count().describe(activity, times[row], "")


def _value_fact(attribute: pl.Series, row: int) -> str:
    if isinstance(value := attribute[row], float):
        value = f"{value:,.2f}".removesuffix(".00") if abs(value) >= 1 else f"{value:.3g}"
    return f"{attribute.name} is {'unknown' if value is None else value}"


class Effects:
    """The effects in a forecaster's forecasts, against what is usual in the `reference` log."""

    def __init__(self, forecaster: Predictor, reference: EventLog) -> None:
        self.forecaster, self.reference = forecaster, reference.with_attributes(forecaster.screening.kept)
        self.has_contributions = hasattr(forecaster.model, "contributions")

    def sample(self, count: int, *, going: bool = False) -> EventLog:
        """A random sample of the reference log's prefixes; with `going`, of those that another event followed."""
        log = self.reference
        rows = np.flatnonzero(log.followed) if going and log.followed.any() else np.arange(len(log))
        rows = np.random.default_rng(self.forecaster.seed).choice(rows, min(count, len(rows)), replace=False)
        return prefixes(log, np.sort(rows))

    def prediction(self, cases: EventLog, idle: np.ndarray | None = None) -> Prediction:
        return self.forecaster.predict_prefixes(cases, cases.last, idle)

    @staticmethod
    def _target_values(prediction: Prediction, following: np.ndarray) -> np.ndarray:
        """A row for each of TARGETS: the log odds of `following` and of the end, the mean wait and remaining time."""
        chance = prediction.belief.next[np.arange(len(following)), following]
        return np.array(
            [
                _log_odds(chance),
                _log_odds(prediction.belief.p_end),
                prediction.wait.mean(1),
                prediction.remaining.mean(1),
            ]
        )

    def _background(self, name: str) -> list[tuple[object, float]]:
        """An attribute's background distribution, as (value, weight): quantiles, or the most frequent values."""
        values = self.reference.events[name].drop_nulls()
        values = values.gather_every(len(values) // REFERENCE_VALUES + 1).alias("value")
        if values.dtype.is_temporal() or values.dtype.is_nested() or values.n_unique() < 2:
            return [(None, 1.0)]
        if values.dtype.is_numeric():
            values = values.sort()[
                ((np.arange(BACKGROUND_VALUES) + 0.5) / BACKGROUND_VALUES * len(values)).astype(np.int64)
            ]
        counts = values.value_counts().sort("count", "value", descending=True).head(BACKGROUND_VALUES)
        return [(value, count / counts["count"].sum()) for value, count in counts.rows()]

    def _attribute_effect(self, name: str, own: Prediction) -> np.ndarray:
        """The forecast, less its mean when the attribute takes each of its background values."""
        events, following = own.log.events, own.likeliest[:, 0]
        effect = self._target_values(own, following)
        for value, weight in self._background(name):
            other = pl.when(pl.col(name).is_not_null()).then(pl.lit(value, events[name].dtype)).alias(name)
            changed = self.prediction(own.log.with_events(events.with_columns(other)))
            effect = effect - weight * self._target_values(changed, following)
        return effect

    @cached_property
    def attributes(self) -> list[str]:
        """The attributes that are perturbed: those with the largest effects on a small sample."""
        names = self.reference.attributes
        if len(names) <= MAX_ATTRIBUTES:
            return names
        sample = self.prediction(self.sample(SELECTION_PREFIXES, going=True))
        sizes = np.array([np.abs(self._attribute_effect(name, sample)).mean(axis=1) for name in names])
        sizes = (sizes / (sizes.sum(axis=0) + 1e-12)).max(axis=1)
        return [names[number] for number in np.argsort(-sizes, kind="stable")[:MAX_ATTRIBUTES]]

    @cached_property
    def _usual_counts(self) -> pl.DataFrame:
        """How often each activity has usually happened before each last activity."""
        sample = self.sample(REFERENCE_PREFIXES)
        events = sample.events.select("case", "activity", last=pl.col("activity").last().over("case"))
        events = events.with_columns(
            cases=pl.col("case").n_unique().over("last"), nth=pl.int_range(pl.len()).over("case", "activity")
        )
        common = events.filter(sample.followed).filter(pl.len().over("last", "activity", "nth") > pl.col("cases") / 2)
        return common.group_by("last", "activity").agg(usual=pl.col("nth").max() + 1)

    def _activity_effects(self, own: Prediction) -> Iterator[Effect]:
        """The effect of each activity that a prefix has more often than is usual before its last activity."""
        log, following = own.log, own.likeliest[:, 0]
        events = log.events.select("case", "activity", last=pl.col("activity").last().over("case"))
        events = events.join(self._usual_counts, on=["last", "activity"], how="left", maintain_order="left")
        beyond = pl.int_range(pl.len()).over("case", "activity") >= pl.col("usual").fill_null(0)
        extra = events.select(beyond).to_series().to_numpy() & log.followed
        original = self._target_values(own, following)
        tallies = np.bincount(log.codes()[extra], minlength=len(log.activities))
        for code in np.argsort(-tallies, kind="stable")[: min(MAX_ACTIVITIES, np.count_nonzero(tallies))]:
            name, removed = log.activities[code], extra & (log.codes() == code)
            cases = np.bincount(log.case_of[removed], minlength=log.n_cases) > 0
            changed = self.prediction(log.with_events(log.events.filter(~removed & cases[log.case_of])))
            effect = np.zeros_like(original)
            effect[:, cases] = original[:, cases] - self._target_values(changed, following[cases])
            times = np.bincount(log.case_of, log.codes() == code)
            fact = partial(_count_fact, name, times)
            yield from (
                Effect(target, f"{name} so far", values, fact) for target, values in zip(TARGETS, effect, strict=True)
            )

    def _tree_effects(self, own: Prediction) -> Iterator[Effect]:
        model = self.forecaster.model
        shares, matrix = model.contributions(own.seen, own.rows, own.idle), model.features.dense(own.seen, own.rows)
        by_target = shares["next"], shares["end"], shares["wait"], shares["wait"] + shares["after"]
        for target, values in zip(TARGETS, by_target, strict=True):
            for effect in _grouped_contributions(target, model.features, matrix, values):
                # The time trees are conditional on the route. Only perturbation shows an attribute's effect through it.
                if target != REMAINING or effect.subject not in self.attributes:
                    yield effect

    def of(self, cases: EventLog, idle: np.ndarray) -> list[Effect]:
        """The effects on the forecast for each of these cases, quiet for `idle` days.

        The facts move the forecast as it stood at the last event, and the idle time moves it from there.
        """
        own = self.prediction(cases.with_attributes(self.reference.attributes))
        now = self.prediction(own.log, idle) if idle.any() else own
        following = now.likeliest[:, 0]
        effects = list(self._tree_effects(own) if self.has_contributions else self._activity_effects(own))
        for name in self.attributes:
            latest = own.log.events.select(pl.col(name).forward_fill().over("case"))[name][own.rows]
            effects += [
                Effect(target, name, values, partial(_value_fact, latest))
                for target, values in zip(TARGETS, self._attribute_effect(name, own), strict=True)
                if target == REMAINING or not self.has_contributions
            ]

        def idle_fact(row: int) -> str:
            return f"quiet for {in_words(idle[row])}"

        if idle.any():
            change = self._target_values(now, following) - self._target_values(own, following)
            change[2:] += idle  # times count from the last event, so that being quiet never looks like progress
            effects += [Effect(target, IDLE, values, idle_fact) for target, values in zip(TARGETS, change, strict=True)]
        # Idle time may have made another activity the likeliest, of which the other facts say nothing.
        same = following == own.likeliest[:, 0]
        effects = [replace(e, values=e.values * same) if e.target == NEXT and e.subject != IDLE else e for e in effects]
        for outcome in self.forecaster.classifiers:
            matrix, undecided = outcome.matrix(own.seen, own.rows, idle), np.isnan(outcome.rule.decided(own.seen))
            shares = outcome.contributions(matrix) * undecided[own.rows, None]
            effects += _grouped_contributions(outcome.name, outcome.features, matrix, shares)
            effects += [Effect(outcome.name, IDLE, shares[:, -1], idle_fact)] if idle.any() else []
        return [effect for effect in effects if not (cases.read_options.untimed and effect.target in (WAIT, REMAINING))]
