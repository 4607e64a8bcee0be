import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from casecast.cli.options import AllClosed, AsOf, ClockFlags, EndsWith, Out, Until, Use, repeatable
from casecast.cli.output import announce_as_of, check_table_out, deliver, fitted, open_caseload, printable, show
from casecast.cli.source import Source
from casecast.durations import in_words
from casecast.errors import CasecastError
from casecast.progress import note

if TYPE_CHECKING:
    import polars as pl

    from casecast.planning.workload import Workload

WHAT_IF = "What if"
TITLES = {
    "arrivals": "Arrivals",
    "completions": "Completions",
    "backlog": "Backlog",
    "still_open": "Of today's",
    "missed_deadlines": "Turn late",
}
COMPARED = {"backlog": "Backlog", "wait_days": "Time taken", "missed_deadlines": "Turn late"}


def _cell(row: dict, name: str) -> str:
    """An expected number, with its interval if it has one."""
    if row[name] is None:
        return ""
    if name.endswith("wait_days"):
        return in_words(row[name])
    ends = f" ({row[f'{name}_low']:,}–{row[f'{name}_high']:,})" if f"{name}_low" in row else ""
    return f"{row[name]:,.0f}{ends}"


def _show_periods(table: "pl.DataFrame", per: str) -> None:
    import polars as pl

    from casecast.planning.periods import is_part

    titles = TITLES if table["backlog"].count() else {"finishing": "Finishing"} | TITLES
    if "baseline_backlog" in table.columns:
        table = table.drop("^baseline_.*_(low|high)$", "^missed_deadlines_.*$")
        pairs = (((f"baseline_{name}", title), (name, "… if so")) for name, title in COMPARED.items())
        titles = {name: title + " " * number for number, pair in enumerate(pairs) for name, title in pair}
    titles = {name: title for name, title in titles.items() if name in table.columns and table[name].count()}
    form, parts = "%a %d %b %H:%M" if per == "hour" else "%Y-%m-%d", is_part(table, per)
    rows = [
        {"From": f"{row['start']:{form}}{'*' * part}"} | {title: _cell(row, name) for name, title in titles.items()}
        for row, part in zip(table.iter_rows(named=True), parts, strict=True)
    ]
    show(fitted(pl.DataFrame(rows), [TITLES["still_open"]]), limit=None)
    note("In brackets: the 80% interval." + f" * Only what is left of this {per}." * parts.any())


def _show_workload(ahead: "Workload", per: str) -> None:
    import polars as pl

    _show_periods(ahead.whole, per)
    if (groups := ahead.groups) is not None:
        titles = {"holds": "Holds now", "coming": f"Gets/{per}", "cleared": f"Cleared/{per}"}
        titles |= {"baseline_backlog": "Will hold"} if "baseline_backlog" in groups.columns else {}
        titles |= {"backlog": "… if so" if "baseline_backlog" in titles else "Will hold"}
        cells = {title: pl.col(name).round().cast(pl.Int64) for name, title in titles.items() if groups[name].count()}
        print()
        show(groups.select(pl.first(), **cells, Overloaded=pl.when("overloaded").then(pl.lit("yes"))))


def _show_activities(table: "pl.DataFrame") -> None:
    import polars as pl

    cells = pl.Series([_cell(row, "cases") for row in table.iter_rows(named=True)], dtype=pl.String)
    show(table.select(Next="activity", Cases=cells), limit=None)


def _is_model(name: str) -> bool:
    path = Path(name).expanduser()
    return path.suffix == ".casecast" or (zipfile.is_zipfile(path) and zipfile.Path(path, "casecast.json").exists())


def workload(
    first: Annotated[
        str | None,
        Argument(metavar="[MODEL]", help="A model file. Without one, LOG is learnt from.", show_default=False),
    ] = None,
    log: Annotated[str | None, Argument(metavar="LOG", help="The event log.", show_default=False)] = None,
    *,
    context: Context,
    per: Annotated[str, Option(metavar="hour|day|week|month", help="The length of a period.")] = "week",
    periods: Annotated[int, Option(metavar="N", help="How many periods to look ahead.")] = 8,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Rows for each team, person or other value.")] = None,
    activities: Annotated[bool, Option("--activities", help="List which activities come next instead.")] = False,
    staff: Annotated[
        list[str] | None,
        repeatable("--staff", "'NAME=+1'", "More or fewer people on an activity or in a team.", WHAT_IF),
    ] = None,
    arrivals: Annotated[
        str | None, Option(metavar="-25%", help="More or fewer new cases.", rich_help_panel=WHAT_IF)
    ] = None,
    as_of: AsOf = None,
    out: Out = None,
    clock: ClockFlags,
    until: Until = None,
    ends_with: EndsWith = None,
    use: Use = None,
    all_closed: AllClosed = False,
    source: Source,
) -> None:
    """Forecast the arrivals, completions and backlog of each coming period, and what would change them."""
    from casecast.forecast.forecaster import Forecaster
    from casecast.planning.scenario import Scenario

    if (Scenario.parse(staff, arrivals) or by) and activities:
        raise CasecastError("--activities lists today's open cases. Leave out --by, --staff and --arrivals.")
    model, configured = first, (context.default_map or {}).get("log")
    if first is not None and log == configured and not _is_model(first):
        model, log = None, first
    if log is None:
        raise CasecastError("Name the log: casecast workload LOG, or casecast workload MODEL LOG.")
    if model is not None:
        if typed := {"ends_with", "use", "all_closed"} & {name for name, value in context.params.items() if value}:
            for name in sorted(typed - set(context.default_map or ())):
                raise CasecastError(
                    f"--{name.replace('_', '-')} is for learning. Give it to train, or leave out MODEL."
                )
        caseload = open_caseload(Path(model), log, source, as_of, out, until)
    else:
        check_table_out(out, log)
        moment = announce_as_of(events := source.read(log), as_of)
        forecaster = Forecaster(until=until or (), ends_with=ends_with or (), use=use or ())
        caseload = forecaster.fit(events, as_of=moment, all_closed=all_closed).caseload(events, as_of=moment)
    ahead = caseload.workload(per, periods, by=by, staff=staff, arrivals=arrivals, deadline=clock.clock())
    if activities:
        deliver(ahead.next_activities, out, _show_activities)
        return
    deliver(ahead.finishing, out, lambda _: _show_workload(ahead, per))
    for sentence in filter(None, [ahead.bottleneck, *ahead.notes]):
        note(printable(sentence))
