"""Unusual cases: those with a step that the model would rarely expect."""

from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.log import DAY, EventLog
from casecast.log.eventlog import microseconds
from casecast.prediction.prediction import Prediction
from casecast.prediction.predictor import Predictor
from casecast.survival.episodes import Milestone

START, ACTIVITY, WAIT, SILENCE = range(4)
MIN_CHANCE = 2.0**-20  # no model resolves a smaller chance


def _steps(prediction: Prediction, now: float, starts: dict[str, float], milestone: Milestone | None) -> pl.DataFrame:
    """For each event: the least likely thing about what followed it, and the chance of anything as unlikely."""
    log, rows, belief = prediction.log, prediction.rows, prediction.belief
    followed, every = log.followed[rows], np.arange(len(rows))
    following = np.where(followed, rows + 1, rows)
    codes, unseen = log.codes(prediction.activities)[following], len(prediction.activities)
    own = belief.next[every, np.minimum(codes, unseen - 1)] * (codes < unseen)
    as_rare = (belief.next * (belief.next <= own[:, None])).sum(axis=1) * (1 - belief.p_end)
    as_rare += belief.p_end * (belief.p_end <= own * (1 - belief.p_end))
    waited = (np.where(followed, log.days[following], now) - log.days[rows]) * (not log.read_options.untimed)
    lasting = belief.wait.lasting(waited) * (not log.read_options.untimed or followed)
    start = log.events["activity"][rows].replace_strict(starts, default=1.0).to_numpy()
    chances = np.column_stack(
        [
            np.where(log.step[rows] == 1, start, 1),
            np.where(followed, as_rare, 1),
            np.where(followed, lasting, 1),
            np.where(followed, 1, belief.p_end + (1 - belief.p_end) * lasting),
        ]
    )
    if milestone:  # the model has not learnt what follows a finish
        chances[milestone.is_finish(prediction.seen, rows), ACTIVITY:] = 1
    kind = chances.argmin(axis=1)
    unusual_row = np.where(kind == START, rows, following)
    table = log.events.select("case", "activity", "timestamp")[unusual_row].with_columns(
        step=pl.Series(log.step[unusual_row], dtype=pl.Int64),
        surprise=np.log2(1 / np.clip(chances[every, kind], MIN_CHANCE, 1)),
        kind=kind,
        before=log.events["activity"][rows],
        expected=pl.Series(prediction.activities)[prediction.likeliest[:, 0]],
        ending=belief.p_end >= 0.5,
        waited=waited,
        usual=belief.wait.quantiles(np.array([0.5]))[:, 0],
    )
    return _most_surprising(table)


def _most_surprising(steps: pl.DataFrame) -> pl.DataFrame:
    steps = steps.sort("surprise", descending=True, maintain_order=True)
    return steps.unique("case", keep="first", maintain_order=True)


def _reason(step: dict, timed: bool) -> str:
    usual = f"usually {in_words(step['usual'])}"
    if step["kind"] == START:
        return f"starts with {step['activity']}"
    if step["kind"] == ACTIVITY:
        expected = "the end" if step["ending"] else step["expected"]
        instead = "" if expected == step["activity"] else f" (expected {expected})"
        return f"{step['activity']} after {step['before']}{instead}"
    if step["kind"] == WAIT:
        return f"waited {in_words(step['waited'])} for {step['activity']} ({usual})"
    return (
        f"quiet for {in_words(step['waited'])} after {step['activity']} ({usual})"
        if timed
        else f"ends with {step['activity']}"
    )


def unusual(forecaster: Predictor, log: EventLog, as_of: datetime, top: int | None) -> pl.DataFrame:
    """The `top` cases by `surprise`, in bits: 10 means that one step in 1,024 is as unlikely as the case's worst."""
    firsts = log.events["activity"][log.first].value_counts().sort("count", "activity")
    as_rare = firsts.select(pl.col("count").cum_sum().alias("total"), "count").select(pl.max("total").over("count"))
    starts = dict(zip(firsts["activity"], as_rare["total"] / log.n_cases, strict=True))
    now = microseconds(as_of) / DAY
    work = partial(_steps, now=now, starts=starts, milestone=forecaster.milestone)
    steps = _most_surprising(pl.concat(forecaster.map_predictions(log, None, work)))[:top]
    timed = not log.read_options.untimed
    reasons = pl.Series("reason", [_reason(step, timed) for step in steps.iter_rows(named=True)], pl.String)
    return steps.select("case", "surprise", "step", "activity", *["timestamp"] * timed, reasons)
