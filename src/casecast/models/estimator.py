"""Any scikit-learn estimator, on any prefix encoding, as the model of a forecaster."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from casecast.encoding import Union, make_encoding
from casecast.encoding.algebra import filled
from casecast.errors import CasecastError, unknown
from casecast.log import EventLog
from casecast.models.flow import FlowModel
from casecast.models.foreign import Foreign
from casecast.models.last_activity import event_weights
from casecast.storage import Stored, constant, fitted
from casecast.survival.belief import Belief
from casecast.survival.curves import Curves, bin_of, hazards, survival_of, tail_hazards, tally, time_grid
from casecast.survival.history import History
from casecast.survival.transitions import SHRINK

BATCH = 1 << 24  # cells of a dense matrix at one time
HOUR_IN_DAYS = 1 / 24


def _classifier(name: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler
    from sklearn.tree import DecisionTreeClassifier

    known = {
        "forest": RandomForestClassifier(60, min_samples_leaf=5, max_features=0.3, max_leaf_nodes=1000),
        "tree": DecisionTreeClassifier(min_samples_leaf=20),
        "logistic": make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=500)),
        "boosting": HistGradientBoostingClassifier(max_iter=50, l2_regularization=1, early_stopping=False),
    }
    if name not in known:
        raise unknown("estimator", name, known)
    return known[name]


def _regressor(name: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler

    known = {
        "forest": RandomForestRegressor(60, min_samples_leaf=5, max_features=0.3, max_leaf_nodes=1000),
        "linear": make_pipeline(MaxAbsScaler(), Ridge()),
        "boosting": HistGradientBoostingRegressor(),
    }
    if name not in known:
        raise unknown("regressor", name, known)
    return known[name]


class Learner(Foreign):
    """A fitted copy of an estimator, which is given the matrix in the form that it takes."""

    blank: list[int]

    def __init__(
        self, template: Any, encoding: Union, log: EventLog, y: np.ndarray, weights: np.ndarray, seed: int
    ) -> None:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        self.estimator = estimator = clone(template)
        unseeded = [
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        if has_fit_parameter(estimator, "sample_weight"):
            rows = np.flatnonzero(weights > 1e-3)
            options = {"sample_weight": weights[rows]}
        else:
            copies = (weights + np.random.default_rng(seed).random(len(weights))).astype(int)
            rows, options = np.repeat(np.arange(len(weights)), copies), {}
        self.blank = []
        matrix = self._matrix(encoding, log, rows)
        if isinstance(matrix, np.ndarray):  # some estimators take NaN, but not a column of nothing else
            self.blank = np.flatnonzero(np.isnan(matrix).all(axis=0)).tolist()
            matrix[:, self.blank] = 0
        try:
            estimator.fit(matrix, y[rows], **options)
        except ValueError as error:
            raise CasecastError(f"{type(estimator).__name__} cannot learn from this log: {error}") from error

    def _matrix(self, encoding: Union, log: EventLog, rows: np.ndarray) -> Any:
        from sklearn.utils import get_tags

        takes = get_tags(self.estimator).input_tags
        if takes.sparse and encoding.wide:
            return filled(encoding.sparse(log, rows))
        matrix = encoding.dense(log, rows)
        matrix[:, self.blank] = 0
        return matrix if takes.allow_nan else filled(matrix)

    def answers(self, method: str, encoding: Union, log: EventLog, rows: np.ndarray) -> np.ndarray:
        batches = np.array_split(rows, min(len(rows), len(rows) * len(encoding.names) // BATCH + 1))
        return np.concatenate([getattr(self.estimator, method)(self._matrix(encoding, log, part)) for part in batches])


class TimeRegressor(Stored):
    """A regressor of a time. Later cases, ranked by its estimates, give a Kaplan–Meier curve for each rank."""

    learner: Learner
    cuts: np.ndarray
    edges: np.ndarray
    survival: np.ndarray

    def __init__(self, template: Any, encoding: Union, history: History, target: str, seed: int) -> None:
        earlier, later = history.split()
        if not (self._outcomes(earlier, target)[1] > 0.5).any():
            earlier = history
        days, observed, _, _ = self._outcomes(earlier, target)
        if not (observed > 0.5).any():
            raise CasecastError(
                "No case is finished, so a regressor has no times to learn. Leave it out, or use --ends-with."
            )
        self.learner = Learner(template, encoding, earlier.log, np.log1p(days / HOUR_IN_DAYS), observed, seed)

        days, observed, at_least, censored = self._outcomes(later, target)
        estimates = self.learner.answers("predict", encoding, later.log, np.arange(len(later.log)))
        ranks = int(np.clip(np.sqrt(observed.sum()) / 2, 1, 50))
        self.cuts = np.unique(np.quantile(estimates, np.arange(1, ranks) / ranks))
        self.edges = edges = time_grid(self._outcomes(history, target)[2])
        rank, shape = self.cuts.searchsorted(estimates), (len(self.cuts) + 1, len(edges))
        seen, cut = (
            tally(rank, bin_of(edges, days), observed, shape),
            tally(rank, bin_of(edges, at_least), censored, shape),
        )
        pooled = hazards(seen.sum(axis=0), cut.sum(axis=0), tail_hazards(edges, at_least.mean()), SHRINK)
        self.survival = survival_of(hazards(seen, cut, pooled, SHRINK)).astype(np.float32)

    @staticmethod
    def _outcomes(history: History, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each event: the time and its weight as a complete one, then its lower bound and that one's weight."""
        log = history.log
        weights = history.weights[log.case_of]
        if target == "wait":
            return history.wait, weights * log.followed, history.wait, weights * ~log.followed * (1 - history.ends)
        finished, weights = history.finished[log.case_of], weights * log.followed
        return history.after, weights * finished, history.after_at_least, weights * (1 - finished)

    def curves(self, encoding: Union, log: EventLog, rows: np.ndarray) -> Curves:
        estimates = self.learner.answers("predict", encoding, log, rows)
        return Curves(self.edges, self.survival[self.cuts.searchsorted(estimates)])


@dataclass
class Estimator(FlowModel):
    """A scikit-learn classifier of the next activity, on an encoding of the prefix."""

    name = "estimator"
    estimator: Any = "forest"
    """A classifier, or one of "forest", "tree", "logistic" and "boosting"."""
    encoding: str | Union = "default"
    """An encoding, or names such as "k-gram:k=3+time"."""
    regressor: Any = None
    """For times: a regressor, or one of "forest", "linear" and "boosting". Without one they go by the activities."""
    events: int = 200_000
    """A larger log is sampled, by whole cases."""
    smoothing: float = constant(0.005)
    """The chance that is spread by frequency, so that no activity is ruled out."""
    features: Union = fitted()
    prior: np.ndarray = fitted()
    classifier: Learner | None = fitted()
    confusion: np.ndarray | None = fitted()
    time_regressors: dict[str, TimeRegressor] = fitted()

    @property
    def across_cases(self) -> bool:
        return make_encoding(self.encoding).across_cases

    def learn(self, history: History, seed: int) -> None:
        classifier = _template(self.estimator, _classifier, "classifier")
        self.features = make_encoding(self.encoding).fit(history.log)
        if not self.features.names:
            raise CasecastError(f"The encoding {self.encoding!r} finds nothing to encode in this log. Choose another.")
        # A sample of the cases would thin out the load that an encoding across cases measures.
        history = history if self.across_cases else history.sample(self.events, seed)
        size, weights = len(self.activities) + 1, event_weights(history, self.timing)
        self.prior = (np.bincount(history.next, weights, size) + 0.5) / (weights.sum() + size / 2)
        self.classifier = self.confusion = None
        if len(np.unique(history.next[weights > 0.5])) > 1:
            if not hasattr(classifier, "predict_proba"):
                self.confusion = self._confusion(classifier, history, seed)
            self.classifier = Learner(classifier, self.features, history.log, history.next, weights, seed)
        regressor = None if self.regressor is None else _template(self.regressor, _regressor, "regressor")
        targets = [] if regressor is None else ["wait", "after"]
        self.time_regressors = {
            target: TimeRegressor(regressor, self.features, history, target, seed) for target in targets
        }

    def _confusion(self, classifier: Any, history: History, seed: int) -> np.ndarray:
        """For a classifier without chances: what truly came next in later cases, for each of its answers."""
        (earlier, later), size = history.split(), len(self.prior)
        learner = Learner(
            classifier, self.features, earlier.log, earlier.next, event_weights(earlier, self.timing), seed
        )
        answers = learner.answers("predict", self.features, later.log, np.arange(len(later.log)))
        counts = tally(answers, later.next, event_weights(later, self.timing), (size, size)) + np.eye(size) + self.prior
        return counts / counts.sum(axis=1, keepdims=True)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        chances = np.tile(self.prior, (len(rows), 1))
        if self.classifier is None or not len(rows):
            return chances
        if self.confusion is not None:
            return self.confusion[self.classifier.answers("predict", self.features, log, rows)]
        chances *= self.smoothing
        answers = self.classifier.answers("predict_proba", self.features, log, rows)
        chances[:, self.classifier.estimator.classes_] += (1 - self.smoothing) * answers
        return chances

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        belief = super().predict(log, rows, idle)
        if not self.time_regressors or not len(rows):
            return belief
        wait, after = (each.curves(self.features, log, rows) for each in self.time_regressors.values())
        return replace(belief, wait=wait, after=after)

    def state(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("estimator", "regressor")}
        return super().state() | {name: Foreign(value) for name, value in given.items() if hasattr(value, "fit")}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state | {name: value.estimator for name, value in state.items() if type(value) is Foreign})


def _template(given: Any, named: Any, kind: str) -> Any:
    from sklearn.utils import get_tags

    if isinstance(given, str):
        return named(given)
    if isinstance(given, type) or not hasattr(given, "__sklearn_tags__") or get_tags(given).estimator_type != kind:
        raise CasecastError(f"{given!r} is not a scikit-learn {kind}. Give one, or a name such as 'forest'.")
    return given
