"""Whole distributions as tables: every next activity's chance, and the chance of having finished by any date."""

import numpy as np
import polars as pl

from casecast.log import DAY
from casecast.prediction.prediction import Prediction
from casecast.prediction.predictor import Predictor


def _cases(prediction: Prediction, times: int) -> pl.Series:
    return prediction.log.events["case"][np.repeat(prediction.rows, times)]


def next_chances(prediction: Prediction) -> pl.DataFrame:
    chances = prediction.belief.next.astype(np.float64)
    order = np.argsort(-chances, axis=1, kind="stable")
    return pl.DataFrame(
        {
            "case": _cases(prediction, order.shape[1]),
            "activity": pl.Series(prediction.activities)[order.ravel()],
            "probability": np.take_along_axis(chances, order, axis=1).ravel(),
        }
    )


def finished_by(predictor: Predictor, prediction: Prediction, dates: pl.Series) -> pl.DataFrame:
    """For each prefix and date: `p_finished`, in any way, and with a milestone `p_reach`."""
    log, rows, closed = prediction.log, prediction.rows, prediction.p_closed[:, None]
    since = (dates.to_physical().to_numpy() - log.ticks[predictor.standing(log, rows), None]) / DAY
    ahead = (dates.to_physical().to_numpy() - log.ticks[rows, None]) / DAY - prediction.idle[:, None]
    already = closed * (since >= 0)
    chances = {"p_finished": already * prediction.at_an_end[:, None] + (1 - closed) * (1 - prediction.outlasts(ahead))}
    if predictor.reach and predictor.milestone:
        there, if_reached = predictor.milestone.is_at(prediction.seen, rows), predictor.if_reached(prediction)[1]
        by_then = predictor.reach.chances(prediction)[:, None] * (1 - if_reached.outlasts(ahead))
        chances["p_reach"] = np.where(there[:, None], already, by_then)
        chances["p_finished"] = np.maximum(*chances.values())  # two models, of which one counts a part of the other
    table = {"case": _cases(prediction, len(dates)), "date": dates[np.tile(np.arange(len(dates)), len(rows))]}
    return pl.DataFrame(table | {name: values.ravel() for name, values in chances.items()})
