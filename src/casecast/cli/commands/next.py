from typing import Annotated

from typer import Argument, Option

from casecast.cli.options import ModelArgument, Out
from casecast.cli.output import check_table_out, deliver


def next(
    model: ModelArgument,
    activities: Annotated[list[str], Argument(metavar="ACTIVITY...", help="What has happened so far, in order.")],
    top: Annotated[int, Option(min=1, help="How many activities to list.")] = 3,
    out: Out = None,
) -> None:
    """Say what comes after a bare list of activities."""
    from casecast.forecast.forecaster import Forecaster

    check_table_out(out, model)
    deliver(Forecaster.load(model).next_activities(activities, top), out)
