"""Reasons: what drives a model, and the few facts that move a case's forecast."""

from collections import defaultdict

import numpy as np
import polars as pl

from casecast.explain.effects import END, REMAINING, TARGETS, WAIT, Effect, Effects
from casecast.log import EventLog
from casecast.prediction.chunks import in_chunks
from casecast.survival.curves import MEDIAN

SAMPLE = 1_000  # prefixes over which effects are averaged
MIN_TIME_SHARE, MIN_LOG_ODDS = 0.03, 0.25  # a smaller share of the remaining time, or change of log odds, is no reason
REASONS = {"number": pl.Int64, "target": pl.String, "rank": pl.Int64, "fact": pl.String, "effect": pl.Float64}


def _unit(target: pl.Expr) -> pl.Expr:
    return pl.when(target.is_in([WAIT, REMAINING])).then(pl.lit("days")).otherwise(pl.lit("log odds"))


def _by_target(effects: list[Effect]) -> dict[str, list[Effect]]:
    grouped: dict[str, list[Effect]] = defaultdict(list, {target: [] for target in TARGETS[::-1]})
    for effect in effects:
        grouped[effect.target].append(effect)
    return {target: own for target, own in grouped.items() if own}


def drivers(effects: Effects) -> pl.DataFrame:
    """For each `target`, the `driver`s beside the last activity: their mean absolute `effect`, and its `share`."""
    sample = effects.sample(SAMPLE)
    idle = np.zeros(sample.n_cases)
    going = 1 - effects.prediction(sample).belief.p_end + 1e-9
    rows = [
        (target, effect.subject, np.average(np.abs(effect.values), weights=None if target == END else going))
        for target, own in _by_target(effects.of(sample, idle)).items()
        for effect in own
    ]
    table = pl.DataFrame(rows, {"target": pl.String, "driver": pl.String, "effect": pl.Float64}, orient="row")
    return (
        table.filter(pl.col("effect") > 1e-6)
        .with_columns(pl.col("driver", "effect").sort_by("effect", descending=True, maintain_order=True).over("target"))
        .with_columns(unit=_unit(pl.col("target")), share=(pl.col("effect") / pl.sum("effect")).over("target"))
    )


def _usual_remaining(effects: Effects, cases: EventLog) -> np.ndarray:
    """The remaining days that the model usually gives a case at the same activity; NaN if the log has none."""
    sample = effects.sample(4 * SAMPLE, going=True)
    remaining = pl.DataFrame(
        {"activity": sample.events["activity"][sample.last], "days": effects.prediction(sample).remaining[:, MEDIAN]}
    )
    last = cases.events.select("activity")[cases.last]
    usual = last.join(remaining.group_by("activity").median(), on="activity", how="left", maintain_order="left")["days"]
    return usual.to_numpy()


def reasons(effects: Effects, cases: EventLog, idle: np.ndarray, top: int) -> pl.DataFrame:
    """For each `case` and `target`, up to `top` `fact`s by `rank`, each with its `effect` and that one's `unit`.

    The remaining time also has a row of rank 0: what is usual after the case's last activity.
    """
    usual = np.full(cases.n_cases, np.nan) if cases.read_options.untimed else _usual_remaining(effects, cases)

    def explained(chunk: slice) -> pl.DataFrame:
        part = cases.cases(chunk)
        rows = [
            (row, REMAINING, 0, f"usual after {activity}", usual[chunk][row])
            for row, activity in enumerate(part.events["activity"][part.last])
            if not np.isnan(usual[chunk][row])
        ]
        for target, own in _by_target(effects.of(part, idle[chunk])).items():
            if target in (END, WAIT):
                continue
            sizes = np.abs([effect.values for effect in own]).T
            least = MIN_TIME_SHARE * np.nan_to_num(usual[chunk, None]) + 1e-6 if target == REMAINING else MIN_LOG_ODDS
            best = np.argsort(-sizes, axis=1, kind="stable")[:, :top]
            for row, rank in np.argwhere(np.take_along_axis(sizes, best, axis=1) > least).tolist():
                effect = own[best[row, rank]]
                rows.append((row, target, rank + 1, effect.fact(row), effect.values[row]))
        table = pl.DataFrame(rows, REASONS, orient="row").sort("number", maintain_order=True)
        names = part.events["case"][part.first][table["number"]]
        return table.select(names, pl.exclude("number"), unit=_unit(pl.col("target")))

    return pl.concat(in_chunks(cases, explained, "Explaining"))
