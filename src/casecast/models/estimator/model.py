"""The `estimator` model: a classifier of the next activity and, if wanted, regressors of the times."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from casecast.encoding import Union, make_encoding
from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.models.estimator.learner import Learner, Template, template_of
from casecast.models.estimator.time_regressor import TimeRegressor
from casecast.models.flow import FlowModel
from casecast.models.foreign import Foreign
from casecast.models.last_activity import event_weights
from casecast.storage import constant, fitted
from casecast.survival.belief import Belief
from casecast.survival.curves import tally
from casecast.survival.history import History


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
        classifier = template_of(self.estimator, "classifier")
        self.features = make_encoding(self.encoding).fit(history.log)
        if not self.features.names:
            raise CasecastError(f"The encoding {self.encoding!r} finds nothing to encode in this log. Choose another.")
        # A sample of the cases would thin out the load that an encoding across cases measures.
        history = history if self.across_cases else history.sample(self.events, seed)
        size, weights = len(self.activities) + 1, event_weights(history, self.timing)
        self.prior = (np.bincount(history.next, weights, size) + 0.5) / (weights.sum() + size / 2)
        self.classifier = self.confusion = None
        if len(np.unique(history.next[weights > 0.5])) > 1:
            if not hasattr(classifier.estimator, "predict_proba"):
                self.confusion = self._confusion(classifier, history, seed)
            self.classifier = Learner(classifier, self.features, history.log, history.next, weights, seed)
        self.time_regressors = {}
        if self.regressor is not None:
            regressor = template_of(self.regressor, "regressor")
            for target in "wait", "after":
                self.time_regressors[target] = TimeRegressor(regressor, self.features, history, target, seed)

    def _confusion(self, classifier: Template, history: History, seed: int) -> np.ndarray:
        """For a classifier without probabilities: its confusion matrix on later cases, as P(next | predicted)."""
        (earlier, later), size = history.split(), len(self.prior)
        learner = Learner(
            classifier, self.features, earlier.log, earlier.next, event_weights(earlier, self.timing), seed
        )
        answers = learner.predict(self.features, later.log, np.arange(len(later.log)))
        counts = tally(answers, later.next, event_weights(later, self.timing), (size, size)) + np.eye(size) + self.prior
        return counts / counts.sum(axis=1, keepdims=True)

    def chances(self, log: EventLog, rows: np.ndarray) -> np.ndarray:
        chances = np.tile(self.prior, (len(rows), 1))
        if self.classifier is None or not len(rows):
            return chances
        if self.confusion is not None:
            return self.confusion[self.classifier.predict(self.features, log, rows)]
        chances *= self.smoothing
        answers = self.classifier.predict(self.features, log, rows)
        chances[:, self.classifier.classes] += (1 - self.smoothing) * answers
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
