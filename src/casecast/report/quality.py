"""The figures of a backtest, and its page."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from casecast.durations import in_words
from casecast.evaluation.backtest import Evaluation
from casecast.evaluation.verdicts import ERRORS, comparison, ranked, subjects
from casecast.evaluation.wording import BEST, worded_scores
from casecast.io.pandas_output import in_polars
from casecast.models import BASELINE
from casecast.report.axes import Axis, duration_axis, number_axis, share_axis, time_axis
from casecast.report.charts import Series, chart
from casecast.report.figures import Column, Figure, top_note
from casecast.report.markup import count, counted, minute, percent
from casecast.report.pages import Page, Section, page
from casecast.report.trust import method, trust
from casecast.validation.scores import banded

GROUPS, FEWEST = 12, 10  # points on a line, and forecasts behind a point
CONFUSIONS = 8
END = "(the end)"


def evaluation_page(evaluation: Evaluation, *, name: str = "") -> Page:
    """The page of a backtest.

    Args:
        evaluation: What `evaluate` returned.
        name: What the page calls the log.

    >>> import casecast
    >>> evaluation_page(casecast.evaluate(casecast.generate_log(300), "markov")).figures["confusions"]
    Figure('Commonest mistakes about the next step')
    """
    evaluation = in_polars(evaluation)
    order = ranked(evaluation, subjects(evaluation)[0])
    contenders = [model for model in order if model != BASELINE] or order
    found, figures = trust(evaluation, best := contenders[0]), quality_figures(evaluation, best)
    about = f"A backtest of {counted(len(contenders), 'model')}, with the {evaluation.split} split."
    about = " ".join([about, *comparison(evaluation)]) if len(contenders) > 1 else about
    sections = [
        Section("In short", [*found.sentences, method(evaluation)], {"scores": figures.pop("scores")}),
        Section("Where the errors are", figures=figures),
    ]
    made = page("Backtest", name, f"{best}: {found.verdict[0].lower()}{found.verdict[1:]}.", about, sections)
    made.evaluation = evaluation
    return made


def quality_figures(evaluation: Evaluation, model: str) -> dict[str, Figure]:
    """Those that the backtest has enough forecasts for. The confusions are those of `model`."""
    forecasts, timed = evaluation.forecasts, "true_remaining" in evaluation.forecasts.columns
    figures = {"next_by_prefix": _errors(forecasts, "next steps", "step")}
    if timed:
        figures |= {
            "finish_by_prefix": _errors(forecasts, "finish dates", "step"),
            "next_over_time": _errors(forecasts, "next steps", "as_of"),
            "finish_over_time": _errors(forecasts, "finish dates", "as_of"),
            "interval_calibration": _intervals(forecasts),
        }
    right = pl.col("next_activity") == pl.col("true_next")
    figures["next_calibration"] = _chances(forecasts, "the next step", "next_probability", right)
    for risk in [name for name in forecasts.columns if f"true {name}" in forecasts.columns]:
        named = {"p_late": ("late", "being late"), "p_reach": ("reach", "getting to the milestone")}
        name, subject = named.get(risk, (risk, f"“{risk[2:-1]}”"))
        figures[f"{name}_calibration"] = _chances(forecasts, subject, risk, pl.col(f"true {risk}"))
    classes = forecasts.select("model", "said", "happened", "place").filter(model=model)
    figures |= {"confusions": _confusions(classes), "scores": _scores(evaluation)}
    return {name: figure for name, figure in figures.items() if figure}


def _name(model: str) -> str:
    return "simple rule" if model == BASELINE else model


def _by_model(points: pl.DataFrame) -> list[Series]:
    return [
        Series(own["x"], own["y"], _name(own["model"][0]), quiet=own["model"][0] == BASELINE)
        for own in points.partition_by("model")
    ]


def _table(points: pl.DataFrame, x: Column, y: str, words: Callable[[Any], str]) -> list[Column]:
    names = Column("Model", map(_name, points["model"]))
    return [names, x, Column(y, points["y"], words), Column("Forecasts", points["forecasts"], count)]


def _errors(forecasts: pl.DataFrame, subject: str, by: str) -> Figure | None:
    """The mean error in groups of about equal size, since a point that rests on a few forecasts is noise."""
    rows = forecasts.select("model", x=by, y=ERRORS[subject]).drop_nulls()
    groups = (pl.len() // (2 * FEWEST)).clip(1, GROUPS)
    points = (
        rows.with_columns(group=((pl.col("x").rank("min") - 1) * groups // pl.len()).over("model"))
        .group_by("model", "group", maintain_order=True)
        .agg(pl.median("x"), pl.mean("y"), forecasts=pl.len())
        .filter(pl.col("forecasts") >= FEWEST)
        .with_columns(pl.exclude("model").sort_by("x").over("model"))
    )
    if points["x"].n_unique() < 2:
        return None
    if by == "step":
        title, x = "by how far a case had got", Column("Events seen", points["x"], count)
        across = number_axis("Events seen (prefix length)", points["x"])
    else:
        title, x = "over time", Column("Forecast on", points["x"], minute)
        across = time_axis("When the forecast was made", points["x"].to_list())
        points = points.with_columns(pl.col("x").dt.epoch("s"))
    dates = subject == "finish dates"
    up = duration_axis("Average error", points["y"]) if dates else share_axis("Wrong")
    table = _table(points, x, *(("Average error", in_words) if dates else ("Wrong", percent)))
    title = f"Error of {subject}, {title}"
    return Figure(title, "Lower is better.", table, chart(title, across, up, _by_model(points)))


def _calibration(title: str, note: str, points: pl.DataFrame, across: Axis) -> Figure | None:
    points = points.filter(pl.col("forecasts") >= FEWEST).with_columns(pl.exclude("model").sort_by("x").over("model"))
    if points.is_empty():
        return None
    series = [*_by_model(points), Series([0, 1], [0, 1], "ideal", "guide")]
    table = _table(points, Column("Forecast", points["x"], percent), "Happened", percent)
    return Figure(title, note, table, chart(title, across, share_axis("How often it happened"), series))


def _chances(forecasts: pl.DataFrame, subject: str, chance: str, happened: pl.Expr) -> Figure | None:
    rows = forecasts.select("model", x=chance, y=happened).drop_nulls()
    points = rows.group_by("model", band=banded(pl.col("x")), maintain_order=True)
    note = "What is given a 70% chance should happen 7 times in 10. Below the ideal line, the chances were too high."
    means = points.agg(pl.mean("x", "y"), forecasts=pl.len())
    return _calibration(f"Chances of {subject}: did they hold?", note, means, share_axis("Chance given"))


def _intervals(forecasts: pl.DataFrame) -> Figure | None:
    times = forecasts.select("model", "true_remaining", "^remaining_days.*$")
    known = times.drop_nulls("true_remaining").group_by("model", maintain_order=True)
    points = pl.concat(
        known.agg(x=pl.lit(level), y=(pl.col("true_remaining") <= pl.col(name)).mean(), forecasts=pl.len())
        for level, name in ((0.1, "remaining_days_low"), (0.5, "remaining_days"), (0.9, "remaining_days_high"))
    )
    note = (
        "10% of cases should finish before their range, 50% by the expected date and 90% by the end of the range. "
        "Below the ideal line, cases took longer than forecast."
    )
    across = replace(share_axis(""), ticks={0.1: "start of range", 0.5: "expected date", 0.9: "end of range"})
    return _calibration("Finish ranges: did they hold?", note, points, across)


def _confusions(forecasts: pl.DataFrame) -> Figure | None:
    pairs = forecasts.filter(pl.col("place") > 1).group_by(pl.col("said", "happened").fill_null(END)).len()
    top = pairs.sort("len", "said", "happened", descending=[True, False, False]).head(CONFUSIONS)
    if top.is_empty():
        return None
    note = f"Out of {counted(forecasts['place'].count(), 'forecast')}.{top_note(len(top), len(pairs), 'mistakes')}"
    table = [Column("Forecast", top["said"]), Column("Happened", top["happened"])]
    return Figure(
        "Commonest mistakes about the next step", note, [*table, Column("Times", top["len"], count, bars=True)]
    )


def _scores(evaluation: Evaluation) -> Figure:
    titles, ways, *models = worded_scores(evaluation.scores)
    table = [
        Column("Score", titles),
        Column("Better", ways),
        *(Column(_name(model.name), model, str) for model in models),
    ]
    note = (
        f"For analysts. {BEST} marks the best value, however small its lead. The simple rule is the model {BASELINE}."
    )
    return Figure("The models side by side", note, table, wide=len(models) > 2)
