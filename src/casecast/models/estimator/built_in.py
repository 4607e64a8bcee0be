"""The estimators that can be chosen by name, and their conversion to plain arrays once they are fitted."""

from typing import Any

import numpy as np
import polars as pl

from casecast.errors import unknown
from casecast.models.estimator.predictors import LEAF, LinearModel, TreeEnsemble

TREE_ROWS = 20_000  # that each tree of a forest draws at most: enough for its leaves


def classifier(name: str) -> Any:
    """The unfitted classifier of this name."""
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


def regressor(name: str) -> Any:
    """The unfitted regressor of this name."""
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler
    from sklearn.tree import DecisionTreeRegressor

    known = {
        "forest": RandomForestRegressor(60, min_samples_leaf=5, max_features=0.3, max_leaf_nodes=1000),
        "tree": DecisionTreeRegressor(min_samples_leaf=20),
        "linear": make_pipeline(MaxAbsScaler(), Ridge()),
        "boosting": HistGradientBoostingRegressor(),
    }
    if name not in known:
        raise unknown("regressor", name, known)
    return known[name]


def sized(estimator: Any, rows: int) -> Any:
    """An unfitted built-in estimator, set up for so many rows. A forest uses all cores, and bounded samples."""
    if "max_samples" in estimator.get_params():
        estimator.set_params(n_jobs=pl.thread_pool_size(), max_samples=TREE_ROWS if rows > TREE_ROWS else None)
    return estimator


def as_arrays(estimator: Any) -> LinearModel | TreeEnsemble:
    """A fitted built-in estimator as plain arrays. Any of its objects may be given as the dict of its attributes."""
    state = _state(estimator)
    if "steps" in state:
        scaler, linear = (_state(step) for _, step in state["steps"])
        return LinearModel(scaler["scale_"], np.ascontiguousarray(linear["coef_"]), np.atleast_1d(linear["intercept_"]))
    return _boosting(state) if "_predictors" in state else _forest(state)


def _state(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else value.__getstate__()


def _forest(state: dict[str, Any]) -> TreeEnsemble:
    """A random forest, or one decision tree."""
    trees = [_state(_state(member)["tree_"]) for member in state.get("estimators_", [state])]
    nodes, roots, own_root = _joined([tree["nodes"] for tree in trees])
    values = np.concatenate([tree["values"][:, 0] for tree in trees])
    is_leaf = nodes["left_child"] == LEAF
    return TreeEnsemble(
        roots=roots[:, None],
        children=_children(nodes["left_child"], nodes["right_child"], own_root, is_leaf),
        feature=np.where(is_leaf, 0, nodes["feature"]).astype(np.int32),
        threshold=nodes["threshold"].copy(),
        missing_left=nodes["missing_go_to_left"].astype(bool),
        values=values * is_leaf[:, None],  # zeros take no room in the file
        baseline=np.zeros(values.shape[1]),
        averaged=True,
        output="probabilities" if "classes_" in state else "estimate",
    )


def _boosting(state: dict[str, Any]) -> TreeEnsemble:
    """Histogram gradient boosting, with no categorical features."""
    rounds = state["_predictors"]
    nodes, roots, own_root = _joined([_state(tree)["nodes"] for trees in rounds for tree in trees])
    return TreeEnsemble(
        roots=roots.reshape(len(rounds), -1),
        children=_children(nodes["left"], nodes["right"], own_root, nodes["is_leaf"].astype(bool)),
        feature=nodes["feature_idx"].astype(np.int32),
        threshold=nodes["num_threshold"].copy(),
        missing_left=nodes["missing_go_to_left"].astype(bool),
        values=nodes["value"][:, None].copy(),
        baseline=state["_baseline_prediction"].ravel(),
        averaged=False,
        output="logits" if "classes_" in state else "estimate",
    )


def _joined(trees: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trees' nodes in one sequence, the place of each tree's root in it, and that of each node's root."""
    sizes = [len(nodes) for nodes in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    return np.concatenate(trees), roots, np.repeat(roots, sizes)


def _children(left: np.ndarray, right: np.ndarray, own_root: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    return np.where(is_leaf[:, None], LEAF, np.column_stack([left, right]) + own_root[:, None]).astype(np.int32)
