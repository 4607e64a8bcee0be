"""Life-table estimates of hazards from censored durations. Every curve of every model is estimated here."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from casecast.survival.curves import TAIL, TICK, bin_of, summed, survival_of, tally

PRIOR_CASES = 3.0  # pseudo-cases at risk in every bin, which have the prior's hazard
TAIL_EVENTS = 3.0  # a curve's tail begins where fewer events than this lie ahead
TAIL_BANDWIDTH, TAIL_EXPOSURE = 0.2, 0.01  # for the rate that is carried on into the tail
TAIL_INDEX = 3.0  # where nothing is known, survival falls as time to the power of minus this


@dataclass(frozen=True)
class LifeTable:
    """For each group and bin of time: the weight of the durations that ended there, and of those censored there."""

    edges: np.ndarray
    events: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(
        cls,
        edges: np.ndarray,
        ended: tuple[np.ndarray, np.ndarray],
        censored: tuple[np.ndarray, np.ndarray],
        groups: np.ndarray | None = None,
        size: int = 1,
    ) -> Self:
        """The table of some items in `size` groups. Each item has a duration and a weight as ended, and as censored."""
        groups = np.zeros(len(ended[0]), dtype=np.int64) if groups is None else groups
        events, lost = (tally(groups, bin_of(edges, days), w, (size, len(edges))) for days, w in (ended, censored))
        return cls(edges, events, lost)

    @property
    def at_risk(self) -> np.ndarray:
        """By the actuarial rule: a duration that is censored in a bin was at risk for half of it."""
        entering = np.cumsum((self.events + self.censored)[:, ::-1], axis=1)[:, ::-1]
        return np.maximum(entering - self.censored * np.where(self.edges > 0, 0.5, 1), 0)

    def pooled(self, groups: np.ndarray, size: int) -> "LifeTable":
        """The table of `size` broader groups, given the one that each of these belongs to."""
        return LifeTable(self.edges, summed(groups, self.events, size), summed(groups, self.censored, size))

    def smoothed_hazards(self, bandwidth: float, least_exposure: float) -> np.ndarray:
        """The hazards of a kernel estimate of the rate in log time.

        Past the longest duration it carries the last rate on, and fades out where the kernel covers under
        `least_exposure`.
        """
        widths = np.concatenate([[1, 1], np.diff(np.log(self.edges[1:]))])  # the first two bins touch zero
        middles = np.cumsum(widths) - widths / 2
        kernel = np.exp(-np.abs(middles[:, None] - middles) / bandwidth)
        kernel[0], kernel[:, 0] = 0, 0  # a duration of zero says nothing of short ones
        exposure = (self.at_risk - self.events / 2) * widths
        return -np.expm1(-widths * (self.events @ kernel) / (exposure @ kernel + least_exposure))

    def shrunk(self, prior: np.ndarray, cases: float = PRIOR_CASES) -> np.ndarray:
        """The observed hazards, with this many pseudo-cases in every bin that have the hazards `prior`."""
        return np.clip((self.events + cases * prior) / (self.at_risk + cases), 0, 1)

    def hazards(self, prior: np.ndarray | None = None, cases: float = PRIOR_CASES) -> np.ndarray:
        """The hazards, shrunk toward `prior`, with a tail that falls at least as fast as it last did.

        The default prior is the pool of all groups, which is itself shrunk toward a wide distribution.
        """
        if prior is None:
            pool = self.pooled(np.zeros(len(self.events), dtype=np.int64), 1)
            durations = (pool.events + pool.censored)[0] + 1e-300
            wide = (1 + (self.edges / max(np.average(self.edges, weights=durations), TICK)) ** TAIL) ** (
                -TAIL_INDEX / TAIL
            )
            prior = np.append(0, 1 - wide[1:] / wide[:-1])
            prior = pool.hazards(prior) if len(self.events) > 1 else prior
        in_tail = np.cumsum(self.events[:, ::-1], axis=1)[:, ::-1] < TAIL_EVENTS
        return self.shrunk(np.maximum(prior, in_tail * self.smoothed_hazards(TAIL_BANDWIDTH, TAIL_EXPOSURE)), cases)

    def survival(self, prior: np.ndarray | None = None, cases: float = PRIOR_CASES) -> np.ndarray:
        """The survival curves of `hazards`."""
        return survival_of(self.hazards(prior, cases)).astype(np.float32)
