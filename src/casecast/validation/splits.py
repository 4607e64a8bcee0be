"""Every way of dividing cases into those learnt from and those forecast. Splits in time are purged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.log.sampling import MAX_TRAINING_EVENTS, sample_cases
from casecast.progress import note

CUTS = (0.5, 0.65, 0.8)  # shares of the events
HOLDOUT = 0.75  # the share of the cases that come before those that are forecast
FOLDS = 5
MAX_ASKED_EVENTS = 500_000  # that the trials of a sampled split forecast in all
Fold = tuple[np.ndarray, np.ndarray]  # masks of the cases to learn from, and of those to forecast


@dataclass(frozen=True)
class Trial:
    given: EventLog
    """The events to learn from."""
    asked: EventLog
    """The cases to forecast."""
    cut: datetime | None = None
    """The moment of the forecasts. Without one, a forecast follows every event."""
    exported: datetime | None = None
    """The moment at which the given events were cut. Without one, the given cases are finished."""


@dataclass(frozen=True)
class Trials(Sequence[Trial]):
    """A trial for each of `keys`. Each holds a copy of most of a log, so it is only made when it is asked for."""

    make: Callable[[Any], Trial]
    keys: Sequence[Any]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, place: Any) -> Any:
        return Trials(self.make, self.keys[place]) if isinstance(place, slice) else self.make(self.keys[place])


def live_cuts(log: EventLog) -> list[datetime]:
    """The moments by which the shares `CUTS` of the events had happened."""
    return list(map(log.moment, np.unique(np.sort(log.ticks)[[int(len(log) * share) for share in CUTS]])))


def live(log: EventLog, cuts: Sequence[datetime] = ()) -> Trials:
    """Exports taken at these moments, or by default at three, with nothing to say which cases are open."""
    return Trials(lambda cut: Trial(seen := log.until(cut), seen, cut, cut), cuts or live_cuts(log))


def holdout(log: EventLog, share: float = HOLDOUT, among: np.ndarray | None = None, sample: bool = False) -> Trials:
    """The cases after the first `share` by start. Earlier cases that had not finished when they began are left out.

    `among` marks the cases to divide, by default all; `sample` is as for `of_folds`.
    """
    among = np.ones(log.n_cases, dtype=bool) if among is None else among
    later = among & (np.cumsum(among) > int(round(among.sum() * share, 6)))
    if not later.any() or not (done := among & ended_before(log, int(later.argmax()))).any():
        raise CasecastError(f"No case finished before the last {1 - share:.0%} of the cases began. Try --split folds.")
    return of_folds(log, [(done, later)], sample)


def cut_off(log: EventLog, finished: np.ndarray, moment: datetime, sample: bool = False) -> list[Trial]:
    """Learns from an export taken at this moment, open cases included, and forecasts the finished cases begun later."""
    given = log.until(moment)
    later = finished & (np.arange(log.n_cases) >= given.n_cases)
    if not later.any():
        raise CasecastError(f"No finished case began after {moment:%Y-%m-%d %H:%M}. Give --split an earlier date.")
    return [Trial(given, log.cases(_asked(log, [later], sample)[0]), exported=moment)]


def folds(log: EventLog, seed: int = 0, among: np.ndarray | None = None, sample: bool = False) -> Trials:
    """Random folds of whole cases. They are kinder than a split in time, and serve to compare with published work."""
    among = np.ones(log.n_cases, dtype=bool) if among is None else among
    if (count := int(among.sum())) < FOLDS:
        raise CasecastError(f"{FOLDS} folds need at least {FOLDS} finished cases, and the log has {count}.")
    fold = np.full(log.n_cases, -1)
    fold[among] = random_folds(count, FOLDS, seed)
    return of_folds(log, [(among & (fold != number), fold == number) for number in range(FOLDS)], sample)


def of_folds(log: EventLog, masks: Sequence[Fold], sample: bool = False) -> Trials:
    """A trial for each fold. With `sample`, a large log's trials have only some of its cases, drawn at random."""
    given = [sample_cases(log, MAX_TRAINING_EVENTS, among=mask) if sample else mask for mask, _ in masks]
    asked = _asked(log, [mask for _, mask in masks], sample)
    return Trials(lambda number: Trial(log.cases(given[number]), log.cases(asked[number])), range(len(masks)))


def _asked(log: EventLog, masks: list[np.ndarray], sample: bool) -> list[np.ndarray]:
    """The cases that each trial forecasts."""
    if not sample or sum(log.lengths[mask].sum() for mask in masks) <= MAX_ASKED_EVENTS:
        return masks
    drawn = [sample_cases(log, MAX_ASKED_EVENTS // len(masks), among=mask) for mask in masks]
    note(f"Forecasting {np.sum(drawn):,} of the {np.sum(masks):,} held-out cases, drawn at random.")
    return drawn


def ended_before(log: EventLog, case: int) -> np.ndarray:
    """Marks the cases whose last event came before this case began: what a purged split may learn from."""
    return log.days[log.last] < log.days[log.first[case]]


def _random_order(count: int, seed: int, strata: np.ndarray | None = None) -> np.ndarray:
    """Each item's place in a random order, in which the items of one stratum stand together."""
    order = np.random.default_rng(seed).permutation(count)
    return order if strata is None else np.argsort(np.lexsort((order, strata)))


def random_folds(count: int, folds: int, seed: int = 0, strata: np.ndarray | None = None) -> np.ndarray:
    """A fold for each of `count` cases. Every fold gets its share of each stratum.

    >>> np.bincount(random_folds(10, 3))
    array([4, 3, 3])
    """
    return _random_order(count, seed, strata) % folds


def random_holdout(count: int, share: float, seed: int = 0, strata: np.ndarray | None = None) -> np.ndarray:
    """Marks this share of `count` cases, and of each stratum, at random.

    >>> int(random_holdout(10, 0.3).sum())
    3
    """
    place = _random_order(count, seed, strata)
    return np.floor((place + 1) * share + 0.5) > np.floor(place * share + 0.5)
