from typing import TYPE_CHECKING, Annotated

from typer import Option

from casecast.cli.options import AsOf, ModelArgument, Out, TrainedUntil
from casecast.cli.output import deliver, open_caseload, show
from casecast.cli.source import LogArgument, Source
from casecast.progress import note

if TYPE_CHECKING:
    import polars as pl


def _show(table: "pl.DataFrame", titles: dict[str, str]) -> None:
    """Shows each expected number with its interval in one cell."""
    import polars as pl

    cells = {
        title: pl.format("{} ({}–{})", pl.col(name).round(1), f"{name}_low", f"{name}_high")
        if f"{name}_low" in table.columns
        else pl.col(name)
        for name, title in titles.items()
    }
    show(table.select(**cells), limit=None)


def workload(
    model: ModelArgument,
    log: LogArgument,
    *,
    per: Annotated[str, Option(metavar="hour|day|week|month", help="The length of a period.")] = "week",
    periods: Annotated[int, Option(metavar="N", help="How many periods to look ahead.")] = 8,
    activities: Annotated[bool, Option("--activities", help="List which activities come next instead.")] = False,
    until: TrainedUntil = None,
    as_of: AsOf = None,
    out: Out = None,
    source: Source,
) -> None:
    """Say how many of the open cases finish in each coming period, or what they need next."""
    ahead = open_caseload(model, log, source, as_of, out, until).workload(per, periods)
    note("Today's open cases only: neither stalled ones nor new arrivals. Low and high bound an 80% interval.")
    if activities:
        deliver(ahead.next_activities, out, lambda table: _show(table, {"activity": "Next", "cases": "Cases"}))
    else:
        titles = {"start": "From", "end": "Until", "finishing": "Finishing", "still_open": "Still open"}
        deliver(ahead.finishing, out, lambda table: _show(table, titles))
