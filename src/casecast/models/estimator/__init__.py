"""Any scikit-learn estimator, on any prefix encoding, as the model of a forecaster."""

from casecast.models.estimator.model import Estimator

__all__ = ["Estimator"]
