import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from casecast.cli.options import AsOf, ModelArgument, Out, Top, TrainedUntil
from casecast.cli.output import deliver, open_caseload, printable, show
from casecast.cli.source import LogArgument, Source
from casecast.cli.worklist import show_forecasts
from casecast.durations import in_words, suitable_unit
from casecast.errors import CasecastError
from casecast.progress import note

if TYPE_CHECKING:
    import polars as pl

    from casecast.forecast.caseload import Caseload


def _show_drivers(drivers: "pl.DataFrame") -> None:
    for (target,), own in drivers.group_by("target", maintain_order=True):
        print(printable(f"What moves the {target}:" if not target.startswith("p(") else f"What moves {target}:"))
        for row in own.iter_rows(named=True):
            size = (
                f", typically by {in_words(row['effect'], suitable_unit(own['effect'][0]))}"
                if row["unit"] == "days"
                else ""
            )
            print(printable(f"  {row['share']:4.0%}  {row['driver']}{size}"))


def _effect(row: dict[str, Any], unit: str) -> str:
    effect = row["effect"]
    if row["unit"] == "days":
        return ("" if not row["rank"] else "+" if effect > 0 else "-") + in_words(abs(effect), unit)
    return f"odds {'up' if effect > 0 else 'down'} {math.exp(abs(effect)):,.1f}-fold"


def _show_case(caseload: "Caseload", case: str, reasons: "pl.DataFrame", top: int) -> None:
    forecast = caseload.forecasts(case)
    show_forecasts(forecast)
    for (target,), rows in reasons.group_by("target", maintain_order=True):
        title = f"{forecast['next_activity'][0]} coming next" if target == "next activity" else target
        print("\n" + printable(f"Why, for {title}:"))
        for row in rows.iter_rows(named=True):
            print(printable(f"  {row['fact']}: {_effect(row, suitable_unit(rows['effect'][0]))}"))
    if len(similar := caseload.similar(case, top).drop("case")):
        print("\nFinished cases that were once like it:")
        show(similar)


def explain(
    model: ModelArgument,
    log: LogArgument,
    name: Annotated[str | None, Argument(metavar="[CASE]", help="The case to explain. Without one: the model.")] = None,
    *,
    all_open: Annotated[bool, Option("--all-open", help="The reasons for every open or stalled case.")] = False,
    similar: Annotated[bool, Option("--similar", help="List the similar past cases instead of the reasons.")] = False,
    top: Top = 5,
    until: TrainedUntil = None,
    as_of: AsOf = None,
    out: Out = None,
    source: Source,
) -> None:
    """Say what drives a model, or which facts move a case's forecast and how like cases ended."""
    if name is not None and all_open:
        raise CasecastError("Name a case or give --all-open, not both.")
    caseload = open_caseload(model, log, source, as_of, out, until)
    if similar:
        deliver(caseload.similar(name, top), out)
    elif all_open:
        deliver(caseload.reasons(top=top), out)
    elif name is not None:
        if caseload.closed[caseload.numbers(name)].all():
            raise CasecastError(f"Case {name!r} has finished. To explain an earlier forecast of it, give --as-of.")
        deliver(caseload.reasons(name, top), out, lambda reasons: _show_case(caseload, name, reasons, top))
    else:
        drivers = caseload.drivers().group_by("target", maintain_order=True).head(top)
        note("Beside each case's last activity:" if len(drivers) else "The model goes by the last activity alone.")
        deliver(drivers, out, _show_drivers)
