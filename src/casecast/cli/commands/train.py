from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AsOf, Learning, ModelName
from casecast.cli.output import announce_as_of, check_out
from casecast.cli.source import LogArgument, Source
from casecast.progress import note


def train(
    log: LogArgument,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    as_of: AsOf = None,
    model: ModelName = "boosted",
    learning: Learning,
    source: Source,
) -> None:
    """Learn from a log and save the model."""
    check_out(out, log)
    forecaster, events = learning.forecaster(model), source.read(log)
    forecaster.fit(events, as_of=announce_as_of(events, as_of), all_closed=learning.all_closed).save(out)
    note(f"Wrote the model to {out}.")
