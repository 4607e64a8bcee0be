"""A user's scikit-learn estimator inside a model file."""

from typing import Any, ClassVar

import numpy as np

from casecast.errors import CasecastError
from casecast.storage import Stored

TREE = "sklearn.tree._tree.Tree"
BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"


class Foreign(Stored):
    """skops writes the estimator, and only trusted types are written or read."""

    trusted: ClassVar[list[str]] = [
        TREE,  # skops distrusts the two kinds of tree for their raw indices, which `restore` checks
        BOOSTED_TREE,
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    ]
    """The types that are trusted beyond skops's own list."""
    estimator: Any

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def state(self) -> dict[str, Any]:
        import skops.io

        return super().state() | {"estimator": self._vetted(skops.io.dumps(self.estimator))}

    def restore(self, state: dict[str, Any]) -> None:
        import skops.io

        estimator = skops.io.loads(self._vetted(state["estimator"]), trusted=self.trusted)
        _check_trees(estimator, None, {})
        super().restore(state | {"estimator": estimator})

    def _vetted(self, data: bytes) -> bytes:
        import skops.io

        if untrusted := [name for name in skops.io.get_untrusted_types(data=data) if name not in self.trusted]:
            raise CasecastError(
                f"The estimator holds types that are not trusted in a model file: {', '.join(untrusted)}. If you "
                "trust them, add those names to casecast.models.foreign.Foreign.trusted before saving and loading."
            )
        return data


def _check_trees(value: Any, width: int | None, seen: dict[tuple[int, int | None], Any]) -> None:
    """Refuses a tree that points outside itself, or outside the `width` columns that its estimator takes."""
    if (id(value), width) in seen:
        return
    seen[id(value), width] = value  # held, so that its id is not used again
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if kind in (TREE, BOOSTED_TREE):
        if not _sound(value, kind, width or 0):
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


def _sound(tree: Any, kind: str, width: int) -> bool:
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
