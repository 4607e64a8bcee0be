"""Fitting an estimator to encoded prefixes, and predicting with it."""

from typing import Any, NamedTuple

import numpy as np

from casecast.encoding import Union
from casecast.encoding.algebra import filled
from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.models.estimator import built_in
from casecast.models.estimator.predictors import LinearModel, TreeEnsemble
from casecast.models.foreign import Foreign
from casecast.storage import Stored

BATCH = 1 << 24  # cells of a dense matrix at one time
LEAST_WEIGHT = 1e-3  # of a row that is learnt from


class Template(NamedTuple):
    """An estimator to fit copies of."""

    estimator: Any
    is_built_in: bool


def template_of(given: Any, kind: str) -> Template:
    """The template for a name or a user's estimator. `kind` is "classifier" or "regressor"."""
    from sklearn.utils import get_tags

    if isinstance(given, str):
        return Template(built_in.classifier(given) if kind == "classifier" else built_in.regressor(given), True)
    if isinstance(given, type) or not hasattr(given, "__sklearn_tags__") or get_tags(given).estimator_type != kind:
        mend = " A regressor can learn one time alone, as with target='remaining_days'." * (kind == "classifier")
        raise CasecastError(f"{given!r} is not a scikit-learn {kind}. Give one, or a name such as 'forest'.{mend}")
    return Template(given, False)


class Learner(Stored):
    """A fitted copy of an estimator, with the form of matrix that it was fitted to."""

    predictor: LinearModel | TreeEnsemble | Foreign
    classes: np.ndarray | None
    """The class of each column of a classifier's probabilities."""
    sparse: bool
    allow_nan: bool
    empty_columns: list[int]
    """Those that were all NaN in training. They are set to 0: some estimators take NaN, but not a column of it."""

    def __init__(
        self, template: Template, encoding: Union, log: EventLog, y: np.ndarray, weights: np.ndarray, seed: int
    ) -> None:
        from sklearn.base import clone
        from sklearn.utils import get_tags
        from sklearn.utils.validation import has_fit_parameter

        estimator = clone(template.estimator)
        unseeded = [
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        if has_fit_parameter(estimator, "sample_weight"):
            rows = np.flatnonzero(weights > LEAST_WEIGHT)
            options = {"sample_weight": weights[rows]}
        else:
            copies = (weights + np.random.default_rng(seed).random(len(weights))).astype(int)
            rows, options = np.repeat(np.arange(len(weights)), copies), {}
        estimator = built_in.sized(estimator, len(rows)) if template.is_built_in else estimator
        takes = get_tags(estimator).input_tags
        self.sparse, self.allow_nan, self.empty_columns = takes.sparse and encoding.wide, takes.allow_nan, []
        matrix = self._matrix(encoding, log, rows)
        if not self.sparse:
            self.empty_columns = np.flatnonzero(np.isnan(matrix).all(axis=0)).tolist()
            matrix[:, self.empty_columns] = 0
        # The probe is taken first, because an estimator may overwrite the matrix that it is fitted to.
        probe = Foreign.probe_of(matrix)
        try:
            estimator.fit(matrix, y[rows], **options)
        except ValueError as error:
            raise CasecastError(f"{type(estimator).__name__} cannot learn from this log: {error}") from error
        self.classes = getattr(estimator, "classes_", None)
        if template.is_built_in:
            self.predictor = built_in.as_arrays(estimator)
        else:
            self.predictor = Foreign(estimator, probe, self.sparse)

    def _matrix(self, encoding: Union, log: EventLog, rows: np.ndarray) -> Any:
        if self.sparse:
            return filled(encoding.sparse(log, rows))
        matrix = encoding.dense(log, rows)
        matrix[:, self.empty_columns] = 0
        return matrix if self.allow_nan else filled(matrix)

    def predict(self, encoding: Union, log: EventLog, rows: np.ndarray) -> np.ndarray:
        """For each row: the probabilities of `classes` if the estimator gives any, or else its prediction."""
        batches = np.array_split(rows, min(len(rows), len(rows) * len(encoding.names) // BATCH + 1))
        return np.concatenate([self.predictor.predict(self._matrix(encoding, log, part)) for part in batches])
