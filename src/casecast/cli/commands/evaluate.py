from typing import Annotated

from typer import Option

from casecast.cli.options import (
    LEARNING,
    AsOf,
    ClockFlags,
    Labels,
    Learning,
    ModelNames,
    Out,
    Report,
    labelled,
    repeatable,
)
from casecast.cli.output import announce_as_of, check_table_out, deliver, show
from casecast.cli.report import check_report, deliver_report, log_name
from casecast.cli.source import LogArgument, Source
from casecast.progress import note

SPLIT_HELP = (
    "live: forecast the cases open at three past moments. holdout: the last quarter of the cases, after every event. "
    "folds: five random folds, to compare with published figures."
)


def evaluate(
    log: LogArgument,
    *,
    split: Annotated[str, Option(metavar="live|holdout|folds", help=SPLIT_HELP)] = "live",
    by_prefix: Annotated[bool, Option("--by-prefix", help="The scores by the number of events seen.")] = False,
    as_of: AsOf = None,
    out: Out = None,
    report: Report = None,
    clock: ClockFlags,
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
    from casecast.evaluation import backtest, contenders, verdicts, wording

    check_table_out(out, log, *labels or [])
    check_report(report, log)
    names = [*(models or []), *["boosted"] * ablate, *["estimator"] * bool(encodings)] or ["boosted"]
    named = contenders.varied(learning.models(list(dict.fromkeys(names))), encodings=encodings or (), ablate=ablate)
    events = labelled(source.read(log), labels, learning.outcomes)
    moment = announce_as_of(events, as_of)
    result = backtest.evaluate(
        events,
        named,
        split=split,
        deadline=clock.clock(),
        as_of=moment,
        all_closed=learning.all_closed,
        **learning.shared(),
    )
    if by_prefix:
        brief = ["model", "step", "forecasts", "accuracy", "remaining_mae", "coverage"]
        deliver(result.by_prefix, out, lambda table: show(table.select(c for c in brief if c in table.columns)))
    else:
        deliver(result.scores, out, lambda scores: show(wording.worded_scores(scores), limit=None))
        for sentence in verdicts.comparison(result):
            note(sentence)
    if report is not None:
        from casecast.report import evaluation_page

        deliver_report(evaluation_page(result, name=log_name(log)), report)
