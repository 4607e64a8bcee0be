"""LightGBM, with the settings that all of casecast's trees share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from casecast.openmp import import_lightgbm
from casecast.storage import Stored

Likelihood = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Given rows and their scores: each row's likelihood, and the two derivatives of minus its logarithm."""
PATIENCE = 5  # rounds without a gain on the held-out rows
SETTINGS = {
    "learning_rate": 0.2,
    "num_leaves": 24,
    "min_data_in_leaf": 30,
    "lambda_l2": 10.0,
    "max_bin": 63,
    "feature_fraction": 0.7,
    "cat_smooth": 30.0,
    "min_data_per_group": 50,
    "bin_construct_sample_cnt": 10_000,
    "enable_bundle": False,
    "num_threads": 1,  # OpenMP's threads spin as they wait, which on a busy machine takes up to tens of times as long
    "force_row_wise": True,  # on one thread, it grows the same trees in half the time
    "deterministic": True,
    "verbose": -1,
}


def drawn(need: np.ndarray, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, drawn in proportion to their `need`, and the chance that each of those had."""
    chance = np.minimum(need * size / max(need.sum(), 1e-9), 1)
    chosen = np.flatnonzero(np.random.default_rng(seed).random(len(need)) < chance)
    return chosen, chance[chosen]


@dataclass
class Trees(Stored):
    """Boosted trees in LightGBM's text format; without `text`, they say 0 for every row."""

    text: str | None = None

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        target: np.ndarray | Likelihood,
        weights: np.ndarray,
        categorical: Sequence[int],
        *,
        rounds: int = 40,
        start: np.ndarray | None = None,
        held_out: np.ndarray | None = None,
        **settings: Any,
    ) -> Self:
        """Learns corrections to the log odds `start`.

        Args:
            target: Each row's answer, yes or no; or a likelihood to maximise.
            held_out: Rows that only decide when to stop.
            settings: LightGBM's.
        """
        lightgbm = import_lightgbm()
        settings = SETTINGS | {"objective": "binary"} | settings
        held_out = np.zeros(len(weights), dtype=bool) if held_out is None else held_out
        learnt, checked = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        if not len(learnt) or not features.shape[1]:
            return cls()

        def dataset(rows: np.ndarray, **options: Any) -> Any:
            options |= {"categorical_feature": list(categorical), "init_score": None if start is None else start[rows]}
            answers = np.zeros(len(rows)) if callable(target) else target[rows]
            return lightgbm.Dataset(features[rows], answers, weight=weights[rows], **options)

        train = dataset(learnt, params=settings)
        watch: dict[str, Any] = {}
        if len(checked):
            watch["valid_sets"] = [dataset(checked, reference=train)]
            watch["callbacks"] = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        if callable(target):
            if not any(map(train.construct().feature_num_bin, range(features.shape[1]))):
                return cls()

            def objective(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
                _, gradient, hessian = target(learnt, scores)
                return gradient * weights[learnt], hessian * weights[learnt]

            def loss(scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
                return "loss", -np.dot(weights[checked], np.log(target(checked, scores)[0] + 1e-12)), False

            settings |= {"objective": objective, "metric": "none"}
            watch["feval"] = loss
        return cls(lightgbm.train(settings, train, rounds, **watch).model_to_string())

    @cached_property
    def _booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.text)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Raw scores. It takes one core: callers forecast chunks of cases side by side."""
        if self.text is None or not len(features):
            return np.zeros(len(features))
        return self._booster.predict(features, raw_score=True, num_threads=1)
