"""Where running cases stand in a model's automaton."""

from typing import Any

import polars as pl

from casecast.errors import CasecastError
from casecast.forecast.forecaster import Forecaster, Moment
from casecast.io.as_of import resolve_as_of
from casecast.io.pandas_output import Frame, Output
from casecast.models.bayes.model import NetworkModel
from casecast.prediction.prediction import Prediction
from casecast.prediction.rows import by_urgency


def network_model(forecaster: Forecaster) -> NetworkModel:
    if not isinstance(forecaster.model, NetworkModel):
        raise CasecastError(f"A {forecaster.model.name} model has no automaton. Train with --model pfa, hmm or dbn.")
    return forecaster.model


def current_states(forecaster: Forecaster, log: Any, *, as_of: Moment = None, output: str = "polars") -> Frame:
    """For each open or stalled case, the chance of each state given its events, and that state's usual next activity.

    Args:
        forecaster: A fitted one whose model is `pfa`, `hmm` or `dbn`.
        log: Anything that `read_log` reads.
        as_of: Later events are not seen. Default: the end of the log.
        output: "polars" or "pandas".

    >>> import casecast
    >>> log = casecast.generate_log(200)
    >>> current_states(casecast.Forecaster("pfa").fit(log), log).columns
    ['case', 'state', 'probability', 'usual_next']
    """
    model, source, log = network_model(forecaster), log, forecaster.read(log)
    as_asked, moment = Output(output, source, log), resolve_as_of(log, as_of)
    forecaster = forecaster.with_stand_ins(log, moment)

    def states(prediction: Prediction) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows = prediction.rows
        episodes, cases = (each.events["case"][rows] for each in (prediction.seen, prediction.log))
        chances = model.state_chances(prediction.seen, rows).with_columns(pl.col("case").replace(episodes, cases))
        return chances, forecaster.columns(prediction, deadline=forecaster.own_deadline)

    usual = (
        model.automaton.edges.drop_nulls("activity")
        .group_by("source", "activity", maintain_order=True)
        .agg(pl.col("uses").sum())
        .group_by(state="source")
        .agg(usual_next=pl.col("activity").get(pl.col("uses").arg_max()))
    )
    parts = forecaster.map_predictions(log.until(moment), moment, states, closed_too=False)
    rows, forecasts = map(pl.concat, zip(*parts, strict=True))
    forecasts = forecasts.filter(pl.col("status") != "closed")
    order = by_urgency(forecasts, forecaster.leading_risk(forecaster.own_deadline)).select("case")
    rows = order.join(rows, on="case", maintain_order="left_right")
    return as_asked(rows.join(usual, on="state", how="left", maintain_order="left"))
