"""Finding the bins at which signals change: moving windows at every scale, and binary segmentation."""

from collections.abc import Sequence

import numpy as np

from casecast.insight.drift.bound import DISPERSION_FACTOR, MIN_DIFFERENCE, log_likelihood_ratio, share_difference
from casecast.insight.drift.signals import Signal

FALSE_ALARMS = 0.005  # the chance of any alarm in a log that does not change
MIN_SEGMENT = 24  # cases on either side of a change
BLOCKS = 20  # the fewest from which a signal's overdispersion is estimated
TRIMMED_MEAN = 0.31  # of the log-likelihood ratio where nothing changes, without its top tenth


class Segmenter:
    """Binary segmentation of signals whose bins hold `width` cases. The threshold is Bonferroni-corrected."""

    def __init__(self, signals: Sequence[Signal], width: int) -> None:
        self.signals = signals
        self.bins = len(signals[0].hits)
        self.shortest = -(-MIN_SEGMENT // width)
        self.threshold = np.log(len(signals) * self.bins / self.shortest / FALSE_ALARMS)
        self._hits, self._trials = (
            np.pad(np.cumsum(counts, axis=1, dtype=float), ((0, 0), (1, 0)))
            for counts in ([signal.hits for signal in signals], [signal.trials for signal in signals])
        )
        self._smallest = np.array([[MIN_DIFFERENCE[signal.measure.aspect]] for signal in signals])
        self._scales = self.shortest * 2 ** np.arange(int(np.log2(max(self.bins / self.shortest, 1))) + 1)
        self._dispersion = self._estimate_dispersion()

    def _samples(self, start: np.ndarray, cut: np.ndarray, stop: np.ndarray) -> list[np.ndarray]:
        start, cut, stop = np.broadcast_arrays(*np.atleast_1d(start, cut, stop))
        return [sums[:, b] - sums[:, a] for a, b in ((start, cut), (cut, stop)) for sums in (self._hits, self._trials)]

    def _estimate_dispersion(self) -> np.ndarray:
        """For each scale and signal: the trimmed mean statistic of neighbouring blocks, over its expected value."""
        factor = np.array([DISPERSION_FACTOR[signal.autocorrelated] for signal in self.signals])
        staff = np.array([signal.measure.aspect == "resources" for signal in self.signals])
        dispersion, latest = [], np.ones(len(self.signals))
        for scale in self._scales.tolist():
            if self.bins >= BLOCKS * scale:
                cuts = np.arange(scale, self.bins - scale + 1, max(scale // 2, 1))
                ratios = np.sort(log_likelihood_ratio(*self._samples(cuts - scale, cuts, cuts + scale)), axis=1)
                latest = ratios[:, : int(0.9 * len(cuts))].mean(axis=1) / TRIMMED_MEAN
                if staff.any():
                    # A resource that is mostly absent has too low an estimate, so all get at least a high quantile.
                    latest[staff] = np.maximum(latest[staff], np.quantile(latest[staff], 0.9))
            dispersion.append(np.maximum(latest * factor, np.maximum(factor, 1)))
        return np.array(dispersion)

    def scores(self, start: np.ndarray, cut: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Each signal's log-likelihood ratio at each cut, over its overdispersion; 0 if the difference is too small."""
        samples = self._samples(start, cut, stop)
        side = np.atleast_1d(np.minimum(cut - start, stop - cut))
        scale = np.maximum(np.searchsorted(self._scales, side, side="right") - 1, 0)
        return (
            log_likelihood_ratio(*samples)
            / self._dispersion[scale].T
            * (np.abs(share_difference(*samples)) >= self._smallest)
        )

    def moves(self, start: int, cut: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Each signal's score at one cut, and how far its share moves."""
        window = [np.array([edge]) for edge in (start, cut, stop)]
        return self.scores(*window)[:, 0], share_difference(*self._samples(*window))[:, 0]

    def cuts(self, separation: int) -> list[int]:
        """The first bin after each change. Changes fewer than `apart` bins from each other are one."""
        cuts, open_runs = [], [(0, self.bins)]
        while open_runs:
            start, stop = open_runs.pop()
            if (cut := self._strongest(start, stop)) is not None:
                cuts.append(cut)
                open_runs += [(start, cut), (cut, stop)]
        edges = [0, *sorted(cuts), self.bins]
        while len(edges) > 2:
            inner = np.array(edges)
            strength = self.scores(inner[:-2], inner[1:-1], inner[2:]).max(axis=0)
            gaps = np.diff(inner[1:-1])
            if len(gaps) and gaps.min() < separation:
                first = int(gaps.argmin()) + 1
                start, stop = edges[first - 1], edges[first + 2]
                edges[first : first + 2] = [self._refine(start, edges[first], edges[first + 1], stop)]
            elif strength.min() < self.threshold:
                del edges[int(strength.argmin()) + 1]
            else:
                break
        return edges[1:-1]

    def _strongest(self, start: int, stop: int) -> int | None:
        """The best cut in windows of any scale. Short ones show a change soon undone, long ones a slight one."""
        if stop - start < 2 * self.shortest:
            return None
        first, last = start + self.shortest, stop - self.shortest
        best, window = self.threshold, None
        for scale in self._scales[self._scales < 2 * (stop - start)]:
            cuts = np.arange(first, last + 1, max(scale // 8, 1))
            starts, stops = np.maximum(cuts - scale, start), np.minimum(cuts + scale, stop)
            scores = self.scores(starts, cuts, stops).max(axis=0)
            if scores[at := scores.argmax()] >= best:
                near = max(cuts[at] - scale // 4, first), min(cuts[at] + scale // 4, last)
                best, window = scores[at], (starts[at], *near, stops[at])
        return self._refine(*window) if window else None

    def _refine(self, start: int, low: int, high: int, stop: int) -> int:
        """The cut from `low` to `high` that the signals that change agree on."""
        cuts = np.arange(low, high + 1)
        scores = self.scores(np.array([start]), cuts, np.array([stop]))
        peaks = scores.max(axis=1)
        return int(cuts[scores[peaks >= peaks.max() / 2].sum(axis=0).argmax()])
