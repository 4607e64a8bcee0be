"""Which distribution a sample follows, and what that means for a model of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import optimize, stats

SAMPLE = 5000  # values; the most for which Shapiro–Wilk's p-value holds
FEWEST = 8  # values to fit to
CLOSE = 0.05  # the Kolmogorov–Smirnov distance of a good fit
FAMILIES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "normal": (stats.norm, ("loc", "scale")),
    "log-normal": (stats.lognorm, ("s", "scale")),
    "exponential": (stats.expon, ("scale",)),
    "gamma": (stats.gamma, ("a", "scale")),
    "Weibull": (stats.weibull_min, ("c", "scale")),
    "power law": (stats.pareto, ("b",)),
}


@dataclass(frozen=True)
class Distribution:
    """The fits to the positive values of a sample."""

    values: int
    zeros: int
    """Values that were set aside, as only the normal family can have them."""
    fits: pl.DataFrame
    """Best first by `aic`: `family`, `parameters` (as SciPy names them), the Kolmogorov–Smirnov `distance`, and its
    `p_value`, which is generous because the parameters come from the same values."""
    skewness: float
    shapiro_w: float
    shapiro_p: float
    box_cox_lambda: float
    box_cox_shapiro_w: float
    box_cox_shapiro_p: float

    @property
    def best(self) -> str:
        return self.fits["family"][0]

    def in_words(self, subject: str) -> str:
        """What the fits say of `subject`, a plural, and what follows for modelling."""
        distance, p_value = self.fits["distance"][0], self.fits["p_value"][0]
        if self.shapiro_p >= 0.05:
            return (
                f"{subject} could be normal (Shapiro–Wilk p = {self.shapiro_p:.2f}, {self.values:,} values): "
                "means and linear models can take them as they are."
            )
        if fitting := distance <= CLOSE or p_value >= 0.05:
            found = f"the {self.best} distribution fits them"
        else:
            found = f"no usual distribution fits them; the {self.best} comes nearest"
        if self.best == "normal" and fitting:
            return f"{subject} are close to normal (distance {distance:.2f}): means and linear models will do."
        if self.box_cox_shapiro_w >= 0.98 or self.box_cox_shapiro_p >= 0.05:
            mend = f"Box-Cox with λ = {self.box_cox_lambda:.2f} makes them near normal: apply it before a linear model."
        else:
            mend = "Box-Cox does not make them normal: prefer trees and quantiles to linear models and means."
        zeros = f" {self.zeros:,} zeros were set aside." if self.zeros else ""
        verdict = f"{subject} are not normal (skewness {self.skewness:.1f}), and {found} (distance {distance:.2f})."
        return f"{verdict} {mend}{zeros}"


def fit_distributions(values: np.ndarray, *, counts: bool = False, seed: int = 0) -> Distribution | None:
    """Fits each family by maximum likelihood, or gives None for too few values. `counts` are whole numbers from 1.

    >>> fit_distributions(np.random.default_rng(0).lognormal(size=500)).best
    'log-normal'
    """
    positive = values[values > 0].astype(float)
    sample = np.random.default_rng(seed).choice(positive, SAMPLE, replace=False) if len(positive) > SAMPLE else positive
    if len(sample) < FEWEST or np.ptp(sample) <= 1e-6 * sample.max():
        return None
    with np.errstate(all="ignore"):
        fits = pl.DataFrame([_fit(family, sample, counts) for family in FAMILIES]).sort("aic")
    relative = sample / np.median(sample)
    power = optimize.minimize_scalar(lambda power: -stats.boxcox_llf(power, relative), bounds=(-5, 5)).x
    tests = *stats.shapiro(relative), power, *stats.shapiro(stats.boxcox(relative, power))
    return Distribution(len(positive), int((values == 0).sum()), fits, float(stats.skew(sample)), *map(float, tests))


def _fit(family: str, sample: np.ndarray, counts: bool) -> dict[str, Any]:
    law, free = FAMILIES[family]
    fixed = {"scale": sample.min() - 0.5 * counts} if family == "power law" else {}
    pinned = {f"f{name}": value for name, value in fixed.items()} | ({} if "loc" in free else {"floc": 0})
    fitted = dict(zip([*filter(None, [law.shapes]), "loc", "scale"], law.fit(sample, **pinned), strict=True))
    parameters = {name: fitted[name] for name in (*free, *fixed)}
    seen, times = np.unique(sample, return_counts=True)
    if counts:
        # A count of k stands for the stretch from k - ½ to k + ½, and nothing below ½ is ever seen.
        def cumulative(points: np.ndarray, given: dict[str, float]) -> np.ndarray:
            return 1 - law.sf(points, **given) / law.sf(0.5, **given)

        def cost(logs: np.ndarray) -> float:
            given = dict(zip(free, np.exp(logs), strict=True)) | fixed
            chances = (law.sf(seen - 0.5, **given) - law.sf(seen + 0.5, **given)) / law.sf(0.5, **given)
            return -times @ np.log(np.fmax(chances, 1e-300))

        start = np.log([parameters[name] for name in free])
        best = optimize.minimize(
            cost, start, method="Nelder-Mead", options={"xatol": 0.01, "fatol": 0.01, "maxfev": 120}
        )
        parameters, likelihood = dict(zip(free, np.exp(best.x), strict=True)) | fixed, -best.fun
        below, up_to = cumulative(seen - 0.5, parameters), cumulative(seen + 0.5, parameters)
    else:
        likelihood = times @ law.logpdf(seen, **parameters)
        below = up_to = law.cdf(seen, **parameters)
    reached = times.cumsum() / len(sample)
    distance = float(np.maximum(abs(reached - up_to), abs(reached - times / len(sample) - below)).max())
    return {
        "family": family,
        "parameters": ", ".join(f"{name}={value:.4g}" for name, value in parameters.items()),
        "distance": distance,
        "p_value": float(stats.kstwobign.sf(distance * np.sqrt(len(sample)))),
        "aic": float(2 * len(parameters) - 2 * likelihood),
    }
