"""Outcomes: the chance that a case will meet a condition, from trees of its own."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from casecast.encoding import Union
from casecast.encoding.default import default_features
from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.prediction.conditions import Condition
from casecast.prediction.prediction import Prediction
from casecast.progress import note, warn
from casecast.storage import Stored
from casecast.survival.curves import Curves, bin_of, survival_of, time_grid
from casecast.survival.history import History
from casecast.survival.special import expit, logit
from casecast.survival.trees import Trees
from casecast.validation.splits import ended_before, random_folds

MAX_ROWS = 150_000  # to learn from
FEW_CASES = 1_500  # too few to spare the latest quarter for a validation
PURGE_KEEPS = 2 / 3  # of the earlier examples, for a validation in time to be of use
FOLDS, ROUNDS, LEARNING_RATE = 5, 200, 0.1
MIN_FINISHED = 0.05  # a case less likely to be finished has no known outcome, unless its events decided it
MAX_UNDECIDED = 0.1  # the share of undecided cases that a validation period may hold
FEW_OF_A_CLASS = 10  # cases; fewer bring a warning
PRIOR_CASES = 3  # pseudo-counts that shrink an activity's rate toward the overall one
MAX_WEIGHT = 10  # the cap on a case's inverse-probability-of-censoring weight


def decision_days(rule: Condition, log: EventLog) -> np.ndarray:
    """For each case, the time of the event that decided the rule, or else of its latest event."""
    undecided = np.bincount(log.case_of, np.isnan(rule.decided(log)), log.n_cases).astype(np.int64)
    return log.days[np.minimum(log.first + undecided, log.last)]


def _censoring_survival(days: np.ndarray, known: np.ndarray, watched: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """The chance of being watched for the `days` that a decision took: Kaplan–Meier with censoring as the event.

    Quick decisions are seen more often than slow ones, and dividing by this chance undoes that.
    """
    edges = time_grid(np.concatenate([days, watched]))
    lost = np.bincount(bin_of(edges, watched), unknown, len(edges))
    decided = np.bincount(bin_of(edges, days), known, len(edges))
    at_risk = np.cumsum((lost + decided)[::-1])[::-1] - decided / 2
    curve = Curves(edges, survival_of(lost / np.maximum(at_risk, 1e-12))[None])
    return np.where(days > 0, curve.at(days, np.zeros(len(days), dtype=np.int64)), 1)


def with_idle_times(history: History, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows at their own moment, and again after idle times like those of open cases, where they lasted so long."""
    waits = history.wait[history.log.followed]
    drawn = [random.choice(waits, len(rows))]
    if waits.sum() > 0:
        drawn.append(random.choice(waits, len(rows), p=waits / waits.sum()))
    idle = np.concatenate([np.zeros(len(rows)), *(days * random.random(len(rows)) for days in drawn)])
    again, rows = np.arange(len(idle)) >= len(rows), np.tile(rows, len(drawn) + 1)
    kept = ~again | ((idle > 0) & (idle < history.wait[rows]))
    return rows[kept], idle[kept]


def _by_folds(fit: Callable[..., Trees], case: np.ndarray, truth: np.ndarray, seed: int) -> list[Trees]:
    """Trees to average. Each fold of the cases, with its share of either class, decides once when to stop."""
    cases, which = np.unique(case, return_inverse=True)
    fold = random_folds(len(cases), FOLDS, seed, strata=truth[cases])[which]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(lambda number: fit(held_out=fold == number), range(FOLDS)))


def _decided_count(undecided: np.ndarray) -> int:
    """How many of the earliest cases can serve a validation: after them, too many are still undecided."""
    total, counts = np.append(0, undecided.cumsum()), np.arange(len(undecided) + 1)
    return int(counts[total - total[counts * 3 // 4] <= MAX_UNDECIDED * counts / 4].max())


def _split_in_time(log: EventLog, case: np.ndarray, decided: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The examples to learn from and to validate on, purged; None if too few or only the quick ones would be left."""
    if len(np.unique(case[decided])) < FEW_CASES:
        return None
    later = decided & (case >= np.quantile(case[decided], 0.75))
    earlier = ended_before(log, case[later].min())[case]
    return (earlier, later) if earlier.sum() >= PURGE_KEEPS * (decided & ~later).sum() else None


def _by_time(fit: Callable[..., Trees], earlier: np.ndarray, later: np.ndarray) -> list[Trees]:
    """Trees fitted to all examples, as many as early stopping on the later cases chose."""
    tried = fit(earlier | later, held_out=later[earlier | later])
    return [fit(rounds=(tried.text or "").count("\nTree=") or 1)]


class Outcome(Stored):
    """A classifier of one rule. The history holds the features, and `labelled` is its log with the label columns.

    A `baseline` goes by the last activity alone.
    """

    rule: Condition
    activities: list[str]
    starts: np.ndarray
    """The log odds of the outcome after each activity, which the trees correct."""
    features: Union
    trees: list[Trees]

    def __init__(
        self, rule: Condition, history: History, labelled: EventLog, seed: int = 0, *, baseline: bool = False
    ) -> None:
        self.rule, log, random = rule, history.log, np.random.default_rng(seed)
        truth, certain = rule.truth(labelled), ~np.isnan(rule.decided(labelled)[log.last])
        known = np.where(certain, 1, history.finished * (history.finished >= MIN_FINISHED)) * ~np.isnan(truth)
        if not (known >= 0.5).any():
            raise CasecastError(
                f"No case has a known outcome for {rule.text!r}: only finished cases count, and they need a label if "
                "the rule names a column. Check --ends-with and --all-closed, or label some with `casecast label`."
            )
        count, positive = (known >= 0.5).sum(), int(np.nansum(truth[known >= 0.5]))
        rough = min(positive, count - positive) < FEW_OF_A_CLASS
        said = f"{rule.text!r} holds in {positive:,} of the {count:,} cases whose outcome is known"
        warn(f"{said}: expect rough chances.") if rough else note(f"{said}.")

        began, going = log.days[log.first], (1 - history.p_closed) * ~certain
        chance = _censoring_survival(decision_days(rule, labelled) - began, known, history.now - began, going)
        # Without a label, what an ending means is plain, so the trees learn only what happens if the case goes on.
        asked = np.isnan(rule.decided(labelled)) & (log.followed | bool(rule.columns)) & (known > 0)[log.case_of]
        rows, idle = with_idle_times(history, np.flatnonzero(asked), random)
        drawn = np.sort(random.permutation(len(rows))[:MAX_ROWS])
        rows, idle, case = rows[drawn], idle[drawn], log.case_of[rows[drawn]]
        weights = (known / np.maximum(chance, 1 / MAX_WEIGHT))[case]
        target, cases = truth[case], len(np.unique(case))
        self.activities, weights = history.activities, weights * len(weights) / max(weights.sum(), 1e-9)
        # The trees correct the rate after each activity, which is drawn toward the overall one.
        last, size, fresh = history.codes[rows], len(self.activities) + 1, weights * (idle == 0)
        case_weight = (fresh.sum() + 1) / (cases + 1)  # the weight of one case
        rate, prior_weight = (target @ fresh + case_weight / 2) / (fresh.sum() + case_weight), PRIOR_CASES * case_weight
        rates = (np.bincount(last, target * fresh, size) + prior_weight * rate) / (
            np.bincount(last, fresh, size) + prior_weight
        )
        self.starts = logit(rates)
        self.features = default_features(untimed=log.read_options.untimed).fit(log)
        self.trees = [Trees()]
        if not baseline and cases >= FOLDS and 0 < target.sum() < len(target):
            matrix, decided = self.matrix(log, rows, idle), case < _decided_count(going)

            def fit(part: np.ndarray | slice = slice(None), rounds: int = ROUNDS, **options: Any) -> Trees:
                data = matrix[part], target[part], weights[part], self.features.categorical
                options |= {
                    "start": self.starts[last[part]],
                    "rounds": rounds,
                    "learning_rate": LEARNING_RATE,
                    "seed": seed,
                }
                return Trees.fit(*data, **options)

            split = _split_in_time(log, case, decided)
            self.trees = _by_time(fit, *split) if split else _by_folds(fit, case, truth, seed)

    @property
    def name(self) -> str:
        """Its column in a forecast."""
        return f"p({self.rule})"

    def matrix(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> np.ndarray:
        """The features, and last the idle time."""
        return np.column_stack([self.features.dense(log, rows), idle.astype(np.float32)])

    def chances(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> np.ndarray:
        """What the trees say, whether or not the rule is decided."""
        matrix = self.matrix(log, rows, idle)
        corrections = np.mean([trees.scores(matrix) for trees in self.trees], axis=0)
        return expit(self.starts[log.codes(self.activities)[rows]] + corrections)

    def column(self, prediction: Prediction, log: EventLog, rows: np.ndarray) -> np.ndarray:
        """The chance for each row of a prediction: 0 or 1 where its events have decided the rule. No label is read.

        `log` is in the model's words, and `rows` are the events of it at which the prediction's cases stand.
        """
        chances = self.rule.decided(log)[rows]
        asked = np.isnan(chances)
        chances[asked] = self.chances(log, rows[asked], prediction.idle[asked])
        if self.rule.columns:
            return chances
        at_the_end = self.rule.term.truth(log, np.ones(len(log), dtype=bool))[rows]
        return chances + prediction.p_closed * (at_the_end - chances)
