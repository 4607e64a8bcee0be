"""An adaptive window over a stream of categories.

Bifet and Gavaldà, "Learning from time-changing data with adaptive windowing", SDM 2007.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from casecast.insight.drift.bound import DISPERSION_FACTOR, MIN_DIFFERENCE, log_likelihood_ratio, share_difference

THRESHOLD = 17.0  # the log-likelihood ratio that raises an alarm
BUCKET = 16  # values in the smallest bucket
BUCKETS_PER_SIZE = 4  # buckets of one size
MAX_BUCKET = 16_384  # values in the largest bucket: the window holds BUCKETS_PER_SIZE of those at most
CATEGORIES = 64  # in one window; later ones are not tested
DISPERSION_MEMORY = 30  # pairs of buckets in the moving mean of the overdispersion


@dataclass(frozen=True)
class Cut:
    """Where a window's older part differs from its newer part."""

    mark: Any
    """What came with the first value of the newer part."""
    category: Hashable
    """The one whose share differs most significantly."""
    before: float
    after: float
    strength: float


class ADWIN:
    """Keeps the recent values in buckets that grow with age, and drops the old ones once they differ from the new.

    Resources and cycle times are autocorrelated through queues and shifts, so their threshold is higher.
    Cycle times are numbers, and the test compares the shares at or below each of them.

    >>> window = ADWIN()
    >>> [cut.mark for at, value in enumerate("ab" * 80 + "ac" * 80) if (cut := window.add(value, at))]
    [160]
    """

    def __init__(self, aspect: str = "dependencies") -> None:
        self.smallest = MIN_DIFFERENCE[aspect]
        self.autocorrelated, self.ordered = aspect in ("resources", "cycle_time"), aspect == "cycle_time"
        self._dispersion: dict[int, tuple[float, int]] = {}  # for each size of bucket: a mean, and of how many
        self._columns: dict[Any, int] = {}
        self._counts = np.zeros((0, CATEGORIES + 1))  # a row for each bucket, oldest first
        self._sizes: list[int] = []
        self._marks: list[Any] = []
        self._filling: list[Hashable] = []

    def add(self, value: Hashable, mark: Any) -> Cut | None:
        """Takes a value. If the window now holds a change, returns the cut, with the `mark` given at that place."""
        if not self._filling:
            self._marks.append(mark)
        self._filling.append(value)
        if len(self._filling) < BUCKET:
            return None
        self._close_bucket()
        return self._test() if len(self._sizes) > 2 else None

    def _close_bucket(self) -> None:
        row = np.zeros((1, CATEGORIES + 1))
        for value, count in Counter(self._filling).items():
            if len(self._columns) < CATEGORIES:
                self._columns.setdefault(value, len(self._columns))
            row[0, self._columns.get(value, CATEGORIES)] += count
        self._filling = []
        self._counts = np.concatenate([self._counts, row])
        self._sizes.append(size := BUCKET)
        while self._sizes.count(size) > BUCKETS_PER_SIZE:
            oldest = self._sizes.index(size)
            if size == MAX_BUCKET:
                self._drop(1)
                return
            self._update_dispersion(oldest)
            self._counts[oldest] += self._counts[oldest + 1]
            self._counts = np.delete(self._counts, oldest + 1, axis=0)
            self._sizes[oldest] = size = 2 * size
            del self._sizes[oldest + 1], self._marks[oldest + 1]

    def _update_dispersion(self, bucket: int) -> None:
        """Updates the overdispersion of this bucket size: neighbours' test statistic, over its expected value."""
        size = self._sizes[bucket]
        older, newer = self._tested(self._counts[bucket : bucket + 2])[1]
        weights = (older + newer) * (2 * size - older - newer)
        if weights.any():
            ratios = 2 * log_likelihood_ratio(older, np.array(size), newer, np.array(size))
            mean, count = self._dispersion.get(size, (1.0, 1))
            count = min(count + 1, DISPERSION_MEMORY)
            self._dispersion[size] = mean + (float(np.average(ratios, weights=weights)) - mean) / count, count

    def _tested(self, counts: np.ndarray) -> tuple[list[Any], np.ndarray]:
        values = sorted(self._columns) if self.ordered else list(self._columns)
        counts = counts[:, [self._columns[value] for value in values]]
        return values, counts.cumsum(axis=1) if self.ordered else counts

    def _discount(self, size: int) -> float:
        """What the test statistic is divided by: the largest overdispersion among buckets up to this size."""
        dispersion = max([1.0, *(mean for of, (mean, _) in self._dispersion.items() if of <= size)])
        return max(dispersion * DISPERSION_FACTOR[self.autocorrelated], 1.0)

    def _drop(self, buckets: int) -> None:
        self._counts = self._counts[buckets:]
        del self._sizes[:buckets], self._marks[:buckets]

    def _test(self) -> Cut | None:
        if len(self._columns) < 2:
            return None
        values, counts = self._tested(self._counts)
        sums = np.cumsum(counts, axis=0)
        sizes = np.cumsum(self._sizes)[:, None]
        samples = sums[:-1], sizes[:-1], sums[-1] - sums[:-1], sizes[-1] - sizes[:-1]
        scores = log_likelihood_ratio(*samples) * (np.abs(share_difference(*samples)) >= self.smallest)
        if scores.max() < THRESHOLD:
            return None
        scores /= [[self._discount(size)] for size in np.minimum(samples[1], samples[3]).flat]
        if scores.max() < THRESHOLD:
            return None
        last_old, column = np.unravel_index(scores.argmax(), scores.shape)
        cut = int(last_old) + 1
        before = sums[last_old, column] / sizes[last_old, 0]
        after = (sums[-1, column] - sums[last_old, column]) / (sizes[-1, 0] - sizes[last_old, 0])
        found = Cut(self._marks[cut], values[column], float(before), float(after), float(scores.max()))
        # The bucket after the cut may hold values from both sides of the change.
        self._drop(cut + 1)
        return found
