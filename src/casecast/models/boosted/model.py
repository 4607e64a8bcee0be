"""The default model."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from casecast.encoding import Union
from casecast.encoding.default import GROUPS, default_features
from casecast.log import EventLog
from casecast.models.base import Model
from casecast.models.boosted.durations import Durations, DurationTrees
from casecast.models.boosted.features import Features, own_columns
from casecast.models.boosted.landmark_trees import LandmarkTrees
from casecast.models.boosted.successors import Successors
from casecast.models.flow import split_end
from casecast.models.settings import check_range
from casecast.storage import constant, fitted
from casecast.survival.belief import Belief
from casecast.survival.history import History
from casecast.survival.landmarks import Landmarks
from casecast.survival.relevance import relevance
from casecast.survival.transitions import TransitionCurves, branches
from casecast.validation.splits import random_holdout

HELD_OUT = 0.2  # of the cases: they decide when the trees of the durations stop, and the direct estimate's share
LANDMARK_CASES = 100  # fewer leave too few to check a second estimate on
LANDMARK_ROUNDS = 0.75  # as a share of `rounds`: these trees do not stop early
LEAST_GOING = 0.05  # the chance of a further event, for a case's last wait to be learnt from


@dataclass
class Boosted(Model):
    """Three sets of trees: for the next activity, and for the wait and the time after it, given that activity.

    Each corrects a simple estimate (counts, or Kaplan–Meier curves), so with little to learn from it stays near that.
    A fourth set estimates an open case's finish directly, and is blended in as far as it helped at past moments.
    """

    name = "boosted"
    groups: Sequence[str] = GROUPS
    """The groups of features."""
    rounds: int = 40
    learning_rate: float = 0.2
    leaves: int = 20
    random_splits: bool = True
    """The next activity's trees try one random threshold a feature, which guards against overfitting."""
    half_life: float | None = None
    """The share of the cases, back in time, over which a case's weight halves. Default: chosen by validation."""
    events: int = 200_000
    """A larger log is sampled by whole cases. Each set of trees sees a quarter as many rows, the most telling ones."""
    least_branch_chance: float = constant(0.05)
    """A less likely next activity keeps its transition's usual curves."""
    activities: list[str] = fitted()
    timing: TransitionCurves = fitted()
    features: Union = fitted()
    own: np.ndarray = fitted()
    successors: Successors = fitted()
    wait: DurationTrees = fitted()
    after: DurationTrees = fitted()
    landmarks: LandmarkTrees | None = fitted()

    def __post_init__(self) -> None:
        self.groups = self.groups.split(",") if isinstance(self.groups, str) else self.groups
        for setting, low, high in (
            ("rounds", 1, 10_000),
            ("learning_rate", 1e-4, 1.0),
            ("leaves", 2, 1_000),
            ("events", 100, 10**9),
        ):
            check_range(self, setting, low, high)
        check_range(self, "half_life", 0.001, 1e9, optional=True)

    def fit(self, history: History, seed: int = 0) -> Self:
        history = history.sample(self.events, seed)
        log, self.activities = history.log, history.activities
        with ThreadPoolExecutor(3) as pool:
            encoding = pool.submit(self._learn_features, log)
            relevant = relevance(history, self.half_life)
            self.timing = timing = TransitionCurves(history, relevant)

            held_out = random_holdout(log.n_cases, HELD_OUT, seed)[log.case_of]
            # An open case's wait is censored, and counts for a next activity drawn from those that take that long.
            going = np.where(log.followed, 1, 1 - history.ends)
            rows = np.flatnonzero(going > LEAST_GOING)
            last, following, censored = history.codes[rows], history.next[rows], ~log.followed[rows]
            following[censored] = timing.draw_following(history, rows[censored], seed)
            usual = timing.wait(last, following)
            waits = Durations(
                rows, following, held_out[rows], usual, history.wait[rows], censored, (relevant.wait * going)[rows]
            )

            rows = np.flatnonzero(log.followed)
            last, following, censored = history.codes[rows], history.next[rows], ~history.is_finished[log.case_of[rows]]
            days = np.where(censored, history.after_at_least[rows], history.after[rows])
            afters = Durations(
                rows, following, held_out[rows], timing.after(last, following), days, censored, relevant.after[rows]
            )

            # Side by side, small sets of trees use the cores better than LightGBM's own threads do.
            settings: dict[str, Any] = {
                "features": encoding.result(),
                "rounds": self.rounds,
                "learning_rate": self.learning_rate,
                "num_leaves": self.leaves,
                "seed": seed,
            }
            size = self.events // 4
            successors = pool.submit(
                Successors, history, timing, relevant.next, size=size, extra_trees=self.random_splits, **settings
            )
            durations = pool.map(partial(DurationTrees, size=size, **settings), [waits, afters])
            self.landmarks, checked = self._learn_landmarks(history, held_out, settings)
            (self.wait, self.after), self.successors = durations, successors.result()
        if self.landmarks and checked:
            belief = self.predict(log, checked.rows, checked.idle)
            self.landmarks.share = belief.best_direct_share(checked, log.case_of[checked.rows])
        return self

    def _learn_landmarks(
        self, history: History, held_out: np.ndarray, settings: dict[str, Any]
    ) -> tuple[LandmarkTrees | None, Landmarks | None]:
        """The direct estimate, and the landmarks at `held_out` events, which it has not seen."""
        log = history.log
        # An export of finished cases lacks just those that were open at its recent moments.
        if log.n_cases < LANDMARK_CASES or not history.wait[log.followed].any() or history.finished_only:
            return None, None
        drawn = Landmarks.drawn(history, settings["seed"])
        learnt, checked = drawn[~held_out[drawn.rows]], drawn[held_out[drawn.rows]]
        if not len(learnt.rows) or not len(checked.rows):
            return None, None
        settings = settings | {"rounds": math.ceil(LANDMARK_ROUNDS * self.rounds)}
        return LandmarkTrees(history, learnt, **settings), checked

    def _learn_features(self, log: EventLog) -> Features:
        self.features = default_features(self.groups, untimed=log.read_options.untimed).fit(log)
        self.own = own_columns(self.features, self.activities)
        return Features(self.features, self.own, log, np.arange(len(log)))

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        features, last = Features(self.features, self.own, log, rows), log.codes(self.activities)[rows]
        chances, p_end = split_end(self.successors.chances(log, rows, features))
        prefix, following = branch = branches(chances, idle)
        asked = np.flatnonzero(chances[branch] >= self.least_branch_chance)
        pairs = features.pairs(prefix[asked], following[asked])
        waits = self.wait.curves(self.timing.wait(last[prefix], following), pairs, asked)
        afters = self.after.curves(self.timing.after(last[prefix], following), pairs, asked)
        # Where both times are long because the case is slow, the trees have seen to it.
        coupling = np.minimum(self.timing.coupling[last], 0)
        direct = self.landmarks.chances(features, log, rows, last, idle) if self.landmarks and idle.any() else None
        return replace(self.timing.mixed(chances, p_end, idle, branch, waits, afters), coupling=coupling, direct=direct)
