from typing import TYPE_CHECKING, Annotated

from typer import Option

from casecast.cli.options import LEARNING, AsOf, Deadline, Labels, Learning, ModelNames, Out, labelled, repeatable
from casecast.cli.output import announce_as_of, check_table_out, deliver, show
from casecast.cli.source import LogArgument, Source
from casecast.durations import in_words

if TYPE_CHECKING:
    import polars as pl

SPLIT_HELP = (
    "live: forecast the cases open at three past moments. holdout: the last quarter of the cases, after every event. "
    "folds: five random folds, to compare with published figures."
)
SHARE, DURATION = "{:.1%}".format, in_words
SCORES = {
    "forecasts": ("Forecasts scored", "{:,.0f}".format),
    "open_f1": ("Open cases recognised (F1)", SHARE),
    "accuracy": ("Next activity right", SHARE),
    "top_2": ("  among the top two", SHARE),
    "top_3": ("  among the top three", SHARE),
    "macro_f1": ("  macro F1", SHARE),
    "sensitivity": ("  macro sensitivity", SHARE),
    "specificity": ("  macro specificity", SHARE),
    "log_loss": ("  log loss", "{:.3f}".format),
    "wait_mae": ("Wait: mean error (MAE)", DURATION),
    "wait_rmse": ("  RMSE", DURATION),
    "remaining_mae": ("Finish: mean error (MAE)", DURATION),
    "remaining_rmse": ("  RMSE", DURATION),
    "coverage": ("  inside the 80% interval", SHARE),
    "interval_score": ("  interval score", DURATION),
    "path_similarity": ("Remaining path: similarity", SHARE),
}
RISK_SCORES = {
    "auc": ("{}: AUC", "{:.3f}".format),
    "brier": ("  Brier score", "{:.3f}".format),
    "calibration_error": ("  calibration error", "{:.3f}".format),
    "warned": ("  warned beforehand", SHARE),
    "lead_days": ("  median notice", DURATION),
}


def _show_scores(scores: "pl.DataFrame") -> None:
    import polars as pl

    named = dict(SCORES)
    for name in scores.columns[1:]:
        if name not in SCORES:
            risk, _, score = name.rpartition(" ")
            named[name] = RISK_SCORES[score][0].format(risk), RISK_SCORES[score][1]
    lines = [
        [title, *(None if value is None else worded(value) for value in scores[name])]
        for name, (title, worded) in named.items()
        if name in scores.columns
    ]
    show(pl.DataFrame(lines, ["Score", *scores["model"]], orient="row"), limit=None)


def evaluate(
    log: LogArgument,
    *,
    split: Annotated[str, Option(metavar="live|holdout|folds", help=SPLIT_HELP)] = "live",
    by_prefix: Annotated[bool, Option("--by-prefix", help="The scores by the number of events seen.")] = False,
    as_of: AsOf = None,
    out: Out = None,
    deadline: Deadline = None,
    models: ModelNames = None,
    encodings: Annotated[
        list[str] | None, repeatable("--encoding", "NAME", "Compare this encoding, through the estimator model.")
    ] = None,
    ablate: Annotated[
        bool, Option("--ablate", help="Compare boosted without each group of features.", rich_help_panel=LEARNING)
    ] = False,
    learning: Learning,
    labels: Labels = None,
    source: Source,
) -> None:
    """Backtest models on a log, beside a simple baseline."""
    from casecast.evaluation import backtest, contenders

    check_table_out(out, log, *labels or [])
    names = [*(models or []), *["boosted"] * ablate, *["estimator"] * bool(encodings)] or ["boosted"]
    named = contenders.varied(learning.models(list(dict.fromkeys(names))), encodings=encodings or (), ablate=ablate)
    events = labelled(source.read(log), labels, learning.outcomes)
    moment = announce_as_of(events, as_of)
    result = backtest.evaluate(
        events, named, split=split, deadline=deadline, as_of=moment, all_closed=learning.all_closed, **learning.shared()
    )
    if by_prefix:
        brief = ["model", "step", "forecasts", "accuracy", "remaining_mae", "coverage"]
        deliver(result.by_prefix, out, lambda table: show(table.select(c for c in brief if c in table.columns)))
    else:
        deliver(result.scores, out, _show_scores)
