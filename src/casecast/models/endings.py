"""Which cases of a log are finished, learnt from where cases fall quiet for good."""

from collections.abc import Sequence

import numpy as np

from casecast.log import EventLog
from casecast.models.curves import (
    SECOND,
    Curves,
    bin_of,
    blurred,
    chance_closed,
    hazards,
    survival_of,
    tail_hazards,
    tally,
    time_grid,
)
from casecast.models.likeness import Likeness
from casecast.progress import warn
from casecast.storage import Stored

BLUR = 0.5  # the share of waits that may be quite unlike those seen so far
UPLIFT = 3  # waits that one observed wait may stand for
RARELY = 0.1
"""A case that stops where fewer than this share of cases stop is stalled, not closed."""


def contexts(log: EventLog, activities: Sequence[str]) -> np.ndarray:
    """For each event, one number for its activity and the one before."""
    codes = log.codes(activities).astype(np.int64)
    unseen = len(activities)
    return codes * (unseen + 2) + np.where(log.step > 1, np.roll(codes, 1), unseen + 1)


def _by_waits(log: EventLog, quiet: np.ndarray) -> np.ndarray:
    """Each case's chance of having no further event. Its last event is a censored wait, and the level at which the
    curve of waits flattens is the chance of ending there."""
    codes, size = log.codes(), len(log.activities)
    waits = np.diff(log.days)[log.followed[:-1]]
    edges = time_grid(waits)
    shape = size, len(edges)
    observed = tally(codes[log.followed], bin_of(edges, waits), None, shape)
    censored = tally(codes[log.last], bin_of(edges, quiet), None, shape)
    # Far out, a Kaplan–Meier curve rests on a few cases, so each wait may stand for a limited number of others.
    going = -np.diff(survival_of(hazards(observed, censored)), prepend=1) * (observed + censored).sum(axis=1)[:, None]
    going = np.minimum(going, UPLIFT * observed)
    pooled = hazards(going.sum(axis=0), np.zeros(len(edges)), tail_hazards(edges, waits.mean()), 1)
    curves = Curves(edges, blurred(edges, survival_of(hazards(going, np.zeros(shape), pooled, 1)), BLUR))
    watched = (log.days[log.last] + quiet)[log.case_of] - log.days
    shown = np.where(watched > 0, 1 - curves.at(watched, codes), 0)  # the chance that a next event would be in the log
    lasting = 1 - shown[log.last]
    # Recent events say little about endings: a queue of open cases looks just the same.
    say = np.minimum(watched / max(np.median(watched), SECOND), 1) ** 2 + 1e-3

    # The level is found by activity, then in narrower contexts: a first estimate from the next events that are
    # missing, then EM. Each context is drawn toward the broader one by a few imagined cases.
    like = Likeness(codes, log.first, np.arange(len(log)))
    one, two = like.recent(2)
    p_end = np.full(log.n_cases, 0.5)
    for strength, hashes in ((0.2, one), (3, two), (3, two + like.met)):
        context = np.unique(hashes, return_inverse=True)[1]
        final, prior = context[log.last], p_end
        moved, expected, visits = (np.bincount(context, say * part)[final] for part in (log.followed, shown, 1))
        p_end = np.clip(1 - (moved + strength * (1 - prior)) / (expected + strength), 0.01, 1)
        for _ in range(10):
            ended = np.bincount(final, say[log.last] * chance_closed(p_end, lasting))[final]
            p_end = (ended + strength * prior) / (visits + strength)
    return chance_closed(p_end, lasting)


class Endings(Stored):
    """Where cases end: as told by `ends_with`, or else as learnt."""

    def __init__(self, ends_with: Sequence[str] = ()) -> None:
        self.ends_with = list(ends_with)

    def learn(self, log: EventLog, quiet: np.ndarray, closed: np.ndarray | None = None) -> np.ndarray:
        """Learns the usual ends, and returns each case's chance of having no further event. `closed` gives it."""
        self.activities = log.activities
        p_closed = _by_waits(log, quiet) if closed is None else closed.astype(np.float64)
        if self.ends_with:
            p_closed[self._told(log, log.last)] = 1
            self._doubt_told(log, p_closed)
        codes, size = log.codes(), len(self.activities)
        self.ended = np.bincount(codes[log.last], p_closed, size + 1)
        self.rate = self.ended / np.maximum(np.bincount(codes, minlength=size + 1), 1)
        keys, context, visits = np.unique(contexts(log, self.activities), return_inverse=True, return_counts=True)
        stops = np.bincount(context[log.last], p_closed, len(keys))
        self.usual_contexts = keys[(stops >= 3) & (stops >= 3 * RARELY * visits)]
        return p_closed

    def _doubt_told(self, log: EventLog, p_closed: np.ndarray) -> None:
        others = np.bincount(log.codes()[log.last], p_closed * ~self._told(log, log.last))
        if others.max() >= max(10, 0.25 * p_closed.sum()):
            activity = log.activities[int(others.argmax())]
            warn(
                f"{others.max():,.0f} cases stopped for good at {activity!r}, and so count as stalled. "
                f"If they are finished, add --ends-with {activity!r}."
            )

    def _told(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        return log.codes(self.ends_with)[rows] < len(self.ends_with)

    def usual(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        """Whether a case that stops at each of these events counts as finished."""
        if self.ends_with:
            return self._told(log, rows)
        by_activity = self.rate[log.codes(self.activities)[rows]] >= RARELY
        return by_activity | np.isin(contexts(log, self.activities)[rows], self.usual_contexts)

    def __str__(self) -> str:
        if self.ends_with:
            return f"A case is finished when its last event is {' or '.join(map(repr, self.ends_with))}."
        after = np.isin(np.arange(len(self.rate)), self.usual_contexts // (len(self.activities) + 2))
        ended = np.where((self.rate >= RARELY) | after, self.ended, 0)
        common = [code for code in np.argsort(-ended, kind="stable") if ended[code] >= 1]
        if not common:
            return "No case in the log looks finished, so finish dates are rough. If some are, use --ends-with."
        named = [f"{self.activities[code]!r} ({ended[code] / ended.sum():.0%})" for code in common[:4]]
        more = f" and {len(common) - 4} rarer activities" if len(common) > 4 else ""
        return f"Finished cases end with {', '.join(named)}{more} (learnt from the log; --ends-with overrides)."
