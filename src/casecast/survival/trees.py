"""LightGBM, with the settings that all of casecast's trees share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from casecast.storage import Stored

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
    "force_col_wise": True,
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
        target: np.ndarray,
        weights: np.ndarray,
        categorical: Sequence[int],
        *,
        objective: str = "regression",
        rounds: int = 40,
        start: np.ndarray | None = None,
        held_out: np.ndarray | None = None,
        **settings: Any,
    ) -> Self:
        """Learns corrections to the raw scores `start`. Rows marked `held_out` only decide when to stop."""
        import lightgbm

        settings = SETTINGS | {"objective": objective, "num_threads": pl.thread_pool_size()} | settings
        rows = np.arange(len(target)) if held_out is None else np.flatnonzero(~held_out)
        if not len(rows) or not features.shape[1]:
            return cls()

        def dataset(chosen: np.ndarray, **options: Any) -> Any:
            offset = None if start is None else start[chosen]
            return lightgbm.Dataset(
                features[chosen], target[chosen], weight=weights[chosen], init_score=offset, **options
            )

        train = dataset(rows, categorical_feature=list(categorical))
        watch: dict[str, Any] = {}
        if held_out is not None and held_out.any():
            valid = dataset(np.flatnonzero(held_out), reference=train, categorical_feature=list(categorical))
            watch = {"valid_sets": [valid], "callbacks": [lightgbm.early_stopping(5, verbose=False)]}
        booster = lightgbm.train(settings, train, rounds, **watch)
        return cls(booster.model_to_string())

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Raw scores. It takes one core: callers forecast chunks of cases side by side."""
        if self.text is None or not len(features):
            return np.zeros(len(features))
        return self._booster.predict(features, raw_score=True, num_threads=1)

    def contributions(self, features: np.ndarray) -> np.ndarray:
        """Each feature's exact share (TreeSHAP) of each raw score."""
        if self.text is None or not len(features):
            return np.zeros(features.shape)
        return self._booster.predict(features, pred_contrib=True, num_threads=1)[:, :-1]
