"""Chooses the model, so that the user need not."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl

from casecast.encoding.default import GROUPS
from casecast.errors import CasecastError, require
from casecast.log import EventLog
from casecast.models import BASELINE, make_model
from casecast.models.auto.blend import blended
from casecast.models.auto.validation_set import ValidationSet
from casecast.models.base import Model
from casecast.models.settings import check_range
from casecast.progress import muted, note, stage
from casecast.storage import fitted
from casecast.survival.belief import Belief
from casecast.survival.history import History

Candidate = tuple[str, dict[str, Any]]
COSTS = {
    BASELINE: 0.2,
    "markov": 0.4,
    "sequence-tree": 0.4,
    "boosted": 1,
    "neural": 4,
    "pfa": 6,
    "hmm": 6,
    "dbn": 12,
    "estimator": 12,
}
"""The rough time that each model takes to fit, in units of the default model's."""
DEFAULT_BUDGET = 12.5  # units for the search, where no budget is given
MAX_TRIALS = 200
VOTES = 5  # shared among the members of a blend
MIN_GAIN = 0.002  # the share of the loss that a vote for another model must save
ENCODINGS = ["last-n+time+data-flow", "frequency+last-n+time+data-flow", "concurrency+last-n+time"]


def _suggested(trial: Any, names: list[str]) -> Candidate:
    name = trial.suggest_categorical("model", names)
    if name == "estimator":
        return name, {"encoding": trial.suggest_categorical("encoding", ENCODINGS)}
    if name != "boosted":
        return name, {}
    without = trial.suggest_categorical("without", ["nothing", "attributes", "time", "since"])
    rounds = trial.suggest_categorical("rounds", [20, 40, 80])
    return name, {
        "groups": [group for group in GROUPS if group != without],
        "rounds": rounds,
        "learning_rate": {20: 0.2, 40: 0.2, 80: 0.12}[rounds],
        "leaves": trial.suggest_categorical("leaves", [8, 20, 40]),
        "random_splits": trial.suggest_categorical("random_splits", [True, False]),
        "half_life": trial.suggest_categorical("half_life", [None, 0.15, 100.0]),
    }


def _votes(count: int, loss: Callable[[np.ndarray], float]) -> np.ndarray:
    """Greedy ensemble selection (Caruana et al., 2004): each vote goes to the model that then helps most.

    The first two go to the default model, and another must beat it clearly to get one: one stretch of validation
    cases favours some models by chance.
    """
    votes = 2 * np.eye(count)[0]
    for total in range(3, VOTES + 1):
        losses = np.array([loss((votes + extra) / total) for extra in np.eye(count)])
        votes[losses.argmin() if losses.min() < (1 - MIN_GAIN) * losses[0] else 0] += 1
    return votes / VOTES


@dataclass
class Auto(Model):
    """Tries models, encodings and settings on the latest cases, and blends the ones that help. See `leaderboard`.

    The search is Optuna's TPE, and the blend is greedy ensemble selection.
    """

    name = "auto"
    budget: float | None = None
    """Seconds for the whole fit. Without it the search has a fixed size, so that a seed gives one result."""
    members: list[Model] = fitted()
    next_weights: np.ndarray = fitted()
    time_weights: np.ndarray = fitted()
    leaderboard: pl.DataFrame = fitted()

    def __post_init__(self) -> None:
        check_range(self, "budget", 0.0, 1e7, optional=True)

    def fit(self, history: History, seed: int = 0) -> Self:
        validation = ValidationSet(history, seed)
        with muted(), stage("Trying models") as advance:
            tried = []
            for trial in self._search(validation, seed):
                tried.append(trial)
                advance(detail=f"({len(tried)} so far)")
            candidates, beliefs = zip(*tried, strict=True)
            flow = _votes(
                len(tried), lambda weights: validation.next_scores(blended(beliefs, weights, np.eye(len(tried))[0]))[0]
            )
            times = _votes(
                len(tried), lambda weights: validation.remaining_error(blended(beliefs, np.eye(len(tried))[0], weights))
            )
            chosen = np.flatnonzero(flow + times)
            self.members = [
                make_model(candidates[n][0], **candidates[n][1]).fit(history, seed + n) for n in chosen.tolist()
            ]
        self.next_weights, self.time_weights = flow[chosen], times[chosen]
        rows = [
            (label, *validation.next_scores(belief), validation.remaining_error(belief), *shares)
            for label, belief, *shares in zip(
                [*map(_label, candidates), "the blend"],
                [*beliefs, blended(beliefs, flow, times)],
                [*flow, 1.0],
                [*times, 1.0],
                strict=True,
            )
        ]
        columns = ["model", "brier", "accuracy", "remaining_mae", "share_next", "share_time"]
        self.leaderboard = pl.DataFrame(rows, columns, orient="row").sort("brier", maintain_order=True)
        note("On the latest fifth of the cases:\n   Brier  accuracy  error (days)  share of next / time  model")
        for label, brier, accuracy, error, for_next, for_time in self.leaderboard.iter_rows():
            note(f"  {brier:.4f}  {accuracy:8.1%}  {error:12.2f}  {for_next:13.0%} / {for_time:4.0%}  {label}")
        return self

    def _search(self, validation: ValidationSet, seed: int) -> Iterator[tuple[Candidate, Belief]]:
        """The default model first, then what Optuna suggests, for as long as the budget allows."""
        optuna = require("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        began = time.monotonic()
        default = validation.predict(make_model("boosted").fit(validation.earlier, seed))
        yield ("boosted", {}), default
        unit, spent = time.monotonic() - began, 1.0
        # Half of a budget is kept for fitting the chosen models on all the cases.
        allowance = DEFAULT_BUDGET if self.budget is None else self.budget / 2 / unit
        names = [
            name for name, cost in COSTS.items() if cost < allowance / 3 and (name != "neural" or find_spec("torch"))
        ]
        if "boosted" not in names:
            return
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6 + len(names)))
        for name in sorted(names, key=lambda name: name == "boosted"):
            study.enqueue_trial({"model": name})
        brier, error = validation.next_scores(default)[0] + 1e-9, validation.remaining_error(default) + 1e-9
        seen: dict[str, float] = {}
        for _ in range(MAX_TRIALS):
            name, settings = candidate = _suggested(trial := study.ask(), names)
            if (label := _label(candidate)) not in seen:
                cost = COSTS[name] * (0.5 + settings.get("rounds", 40) / 80)
                spent = spent if self.budget is None else (time.monotonic() - began) / unit
                if spent + cost > allowance:
                    return
                spent += cost
                try:
                    belief = validation.predict(
                        make_model(name, **settings).fit(validation.earlier, seed + len(seen) + 1)
                    )
                except CasecastError:  # a model may refuse a log, such as one too small for it
                    seen[label] = np.inf
                else:
                    seen[label] = validation.next_scores(belief)[0] / brier + validation.remaining_error(belief) / error
                    yield candidate, belief
            study.tell(trial, seen[label])

    def predict(self, log: EventLog, rows: np.ndarray, idle: np.ndarray) -> Belief:
        return blended(
            [member.predict(log, rows, idle) for member in self.members], self.next_weights, self.time_weights
        )


def _label(candidate: Candidate) -> str:
    """A candidate as the flags that ask for it."""
    name, settings = candidate
    default = make_model(name)
    changed = {key: value for key, value in settings.items() if value not in (getattr(default, key), list(GROUPS))}
    words = {key: ",".join(value) if isinstance(value, list) else str(value).lower() for key, value in changed.items()}
    return " ".join([name, *(f"{key}={value}" for key, value in words.items())])
