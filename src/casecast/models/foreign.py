"""A user's scikit-learn estimator inside a model file."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np

from casecast.errors import CasecastError
from casecast.progress import warn
from casecast.storage import Stored

TREE = "sklearn.tree._tree.Tree"
BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
PROBE_ROWS = 64
PROBE_TOLERANCE = 1e-4  # allows for float32 sums taken in another order


class Foreign(Stored):
    """A user's estimator. skops writes it, and only trusted types are written or read.

    scikit-learn does not promise that an estimator works under another version. So the file holds a probe, a few rows
    of the training matrix with the estimator's answers, and under another version the answers must be the same.
    """

    trusted: ClassVar[list[str]] = [
        TREE,  # skops distrusts the two kinds of tree for their raw indices, which `restore` checks
        BOOSTED_TREE,
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    ]
    """The types that are trusted beyond skops's own list."""
    estimator: Any
    version: str | None
    """Of the scikit-learn that saved the estimator. A file of format 1 may not show it."""
    probe: np.ndarray | None
    """An unfitted estimator has none, nor has one from a file of format 1."""
    sparse: bool
    """Whether the estimator is given the probe as a sparse matrix."""
    answers: np.ndarray | None

    def __init__(self, estimator: Any, probe: np.ndarray | None = None, sparse: bool = False) -> None:
        self.estimator, self.version, self.probe, self.sparse = estimator, _installed_version(), probe, sparse
        self._saved: bytes | None = None
        self.answers = self._probe_answers()

    @staticmethod
    def probe_of(matrix: Any) -> np.ndarray:
        """A dense copy of evenly spaced rows of a matrix."""
        rows = matrix[np.linspace(0, matrix.shape[0] - 1, min(matrix.shape[0], PROBE_ROWS), dtype=int)]
        return rows if isinstance(rows, np.ndarray) else rows.toarray()

    def predict(self, matrix: Any) -> np.ndarray:
        """For each row: the probabilities of the classes if the estimator gives any, or else its prediction."""
        with self.naming_the_version():
            return self._predict(matrix)

    def _predict(self, matrix: Any) -> np.ndarray:
        try:
            return getattr(self.estimator, "predict_proba", self.estimator.predict)(matrix)
        except ValueError as error:
            raise CasecastError(f"{type(self.estimator).__name__} cannot forecast these cases: {error}") from error

    def _probe_answers(self) -> np.ndarray | None:
        from scipy.sparse import csr_matrix

        if self.probe is None:
            return None
        return np.asarray(self._predict(csr_matrix(self.probe) if self.sparse else self.probe.copy()))

    @contextmanager
    def naming_the_version(self) -> Iterator[None]:
        """Under another version of scikit-learn, turns any failure into an error that says which one to install."""
        try:
            yield
        except Exception as error:
            if self.version == _installed_version():
                raise
            wanted = f"scikit-learn=={self.version}" if self.version else "the version that it was trained with"
            raise CasecastError(
                "The model's estimator cannot be used with the installed scikit-learn "
                f"{_installed_version()}. Install {wanted}, or train the model again. The cause: {error}"
            ) from error

    def state(self) -> dict[str, Any]:
        import skops.io

        return super().state() | {"estimator": self._saved or self._vetted(skops.io.dumps(self.estimator))}

    def restore(self, state: dict[str, Any]) -> None:
        import skops.io
        from sklearn.exceptions import InconsistentVersionWarning

        super().restore(state)
        other_version = self.version != _installed_version()
        self._saved = state["estimator"] if other_version else None  # so that saving again keeps `version` true
        with self.naming_the_version(), warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            self.estimator = skops.io.loads(self._vetted(state["estimator"]), trusted=self.trusted)
            _check_trees(self.estimator, None, {})
            if other_version:
                self._adapt()

    def _adapt(self) -> None:
        """Gives parameters that are new in this version their defaults, and checks that the answers have not moved."""
        removed = [name for member in _estimators_in(self.estimator, {}) for name in _update_parameters(member)]
        if (answers := self._probe_answers()) is not None and self.answers is not None:
            if answers.shape != self.answers.shape or not np.allclose(
                answers, self.answers, rtol=PROBE_TOLERANCE, atol=PROBE_TOLERANCE, equal_nan=True
            ):
                raise ValueError("its answers differ from those that were saved with it.")
        elif _is_fitted(self.estimator):
            if removed:
                raise ValueError(f"this version has no parameter {removed[0]}.")
            if self.version:
                warn(
                    f"The model's {type(self.estimator).__name__} was saved under scikit-learn {self.version}, with no "
                    f"answers to check it by under {_installed_version()}. To be sure of it, train the model again."
                )

    def _vetted(self, data: bytes) -> bytes:
        import skops.io

        if untrusted := [name for name in skops.io.get_untrusted_types(data=data) if name not in self.trusted]:
            raise CasecastError(
                f"The estimator holds types that are not trusted in a model file: {', '.join(untrusted)}. If you "
                "trust them, add those names to casecast.models.foreign.Foreign.trusted before saving and loading."
            )
        return data


def _installed_version() -> str:
    import sklearn

    return sklearn.__version__


def _is_fitted(estimator: Any) -> bool:
    members = _estimators_in(estimator, {})
    return any(name.endswith("_") and name[0] != "_" for member in members for name in vars(member))


def _estimators_in(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Every estimator of scikit-learn's own within a value, the inner ones first."""
    from sklearn.base import BaseEstimator

    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, BaseEstimator):
        yield from _estimators_in(vars(value), seen)
        if type(value).__module__.startswith("sklearn."):
            yield value
    elif isinstance(value, dict | list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _estimators_in(member, seen)


def _update_parameters(estimator: Any) -> list[str]:
    """Sets the parameters that an estimator lacks to their defaults. Returns those it uses that no longer exist."""
    cls, saved = type(estimator), vars(estimator)
    fresh = vars(cls(**{name: saved[name] for name in inspect.signature(cls).parameters if name in saved}))
    saved.update({name: value for name, value in fresh.items() if name not in saved})
    return [
        f"{cls.__name__}.{name}"
        for name, value in saved.items()
        # scikit-learn makes "deprecated" the default of a parameter that it is about to remove.
        if name not in fresh and "_" not in (name[0], name[-1]) and not (type(value) is str and value == "deprecated")
    ]


def _check_trees(value: Any, width: int | None, seen: dict[tuple[int, int | None], Any]) -> None:
    """Refuses a tree that points outside itself, or outside the `width` columns that its estimator takes."""
    if (id(value), width) in seen:
        return
    seen[id(value), width] = value  # held, so that its id is not used again
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if kind in (TREE, BOOSTED_TREE):
        if not _is_valid_tree(value, kind, width or 0):
            raise CasecastError("A tree in the model file is damaged. Train the model again.")
        return
    if isinstance(value, dict):
        value = value.values()
    elif isinstance(value, np.ndarray):
        value = value.flat if value.dtype == object else ()
    elif kind.startswith("sklearn.") and hasattr(value, "__dict__"):
        own = vars(value).get("n_features_in_", width)
        # Gradient boosting hands its own input straight to its trees; other estimators let each tree check.
        direct = hasattr(value, "train_score_") and hasattr(value, "estimators_")
        for member in np.ravel(value.estimators_) if direct else ():
            _check_trees(member.tree_, own, seen)
        value, width = vars(value).values(), own
    elif not isinstance(value, list | tuple | set):
        return
    for member in value:
        _check_trees(member, width, seen)


def _is_valid_tree(tree: Any, kind: str, width: int) -> bool:
    if kind == TREE:
        if not 0 < tree.node_count <= tree.capacity:
            return False
        left, right, feature, split = tree.children_left, tree.children_right, tree.feature, tree.children_left != -1
    else:
        nodes = tree.nodes
        left, right, feature, split = nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0
        if (
            not len(nodes)
            or (nodes["bitset_idx"][nodes["is_categorical"] != 0] >= len(tree.raw_left_cat_bitsets)).any()
        ):
            return False
    onward = (np.minimum(left, right) > np.arange(len(left))) & (np.maximum(left, right) < len(left))
    return bool((onward & (feature >= 0) & (feature < width))[split].all())
