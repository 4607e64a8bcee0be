"""Reference cases: a few prefixes that together stand for all that end with the same activity."""

import numpy as np
import polars as pl

from casecast.explain.hybrids import prefixes
from casecast.explain.similar import rank_scaled
from casecast.log import EventLog
from casecast.prediction.predictor import Predictor
from casecast.survival.curves import MEDIAN
from casecast.survival.status import CLOSED

REFERENCES = 8  # for each activity
CANDIDATES, RECENT = 96, 1_000  # drawn from an activity's latest events
LONGEST = 300  # events in a prefix that is drawn
DRAWS = 200  # samples, of which the best balanced is kept


def _balanced(values: np.ndarray, attributes: pl.DataFrame, seed: int) -> np.ndarray:
    """Rerandomisation: of many samples stratified by `values`, that whose attributes are most like those of all."""
    places = np.arange(REFERENCES) + np.random.default_rng(seed).random((DRAWS, REFERENCES))
    samples = np.argsort(values, kind="stable")[(places / REFERENCES * len(values)).astype(np.int64)]
    ranks = [column.rank("dense").fill_null(0).to_numpy() for column in attributes]
    categorical = [
        place for place, kind in enumerate(attributes.dtypes) if not (kind.is_numeric() or kind.is_temporal())
    ]
    points = rank_scaled(np.column_stack([*ranks, values]), categorical)
    return samples[(points[samples].mean(axis=1) ** 2).sum(axis=1).argmin()]


class References:
    """The references in a log, balanced on their forecasts and on these `attributes`. They are chosen on first use."""

    def __init__(self, forecaster: Predictor, log: EventLog, attributes: list[str]) -> None:
        self.forecaster, self.log, self.attributes = forecaster, log, attributes
        self._rows: dict[int, np.ndarray] = {}

    def _candidates(self, code: int) -> np.ndarray:
        rows = np.flatnonzero(self.log.codes() == code)
        steps = self.log.step[rows]
        rows = rows[steps <= LONGEST][-RECENT:] if steps.min() <= LONGEST else rows[[steps.argmin()]]
        return np.random.default_rng(self.forecaster.seed).choice(rows, min(CANDIDATES, len(rows)), replace=False)

    def choose(self, cases: EventLog) -> list[int]:
        """Chooses those of the cases' last activities, and returns the codes of those."""
        codes = cases.codes(self.log.activities)[cases.last].tolist()
        if not (new := set(codes) - set(self._rows)):
            return codes
        rows = np.sort(np.concatenate([self._candidates(code) for code in new]))
        part, asked = self.log.cases_of(rows)
        prediction = self.forecaster.predict_prefixes(part, asked)
        untimed, going = part.read_options.untimed, prediction.status != CLOSED
        values = prediction.likeliest[:, 0] if untimed else prediction.remaining[:, MEDIAN]
        latest = part.events.select("case", pl.col(self.attributes).forward_fill().over("case"))[asked]
        for code in new:
            own = self.log.codes()[rows] == code
            own &= going | ~(own & going).any()
            chosen = _balanced(values[own], latest.filter(own).drop("case"), self.forecaster.seed)
            self._rows[code] = rows[own][chosen]
        return codes

    def of(self, cases: EventLog) -> tuple[EventLog, np.ndarray]:
        """The references of some cases of the log, and for each case the numbers of its own."""
        rows, chosen = np.unique([self._rows[code] for code in self.choose(cases)], return_inverse=True)
        return prefixes(self.log, rows), chosen.reshape(cases.n_cases, REFERENCES)
