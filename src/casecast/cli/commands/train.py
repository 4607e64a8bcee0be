from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AsOf, Labels, Learning, ModelName, labelled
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
    labels: Labels = None,
    source: Source,
) -> None:
    """Learn from a log and save the model."""
    check_out(out, log, *labels or [])
    forecaster, events = learning.forecaster(model), labelled(source.read(log), labels, learning.outcomes)
    forecaster.fit(events, as_of=announce_as_of(events, as_of), all_closed=learning.all_closed).save(out)
    note(f"Wrote the model to {out}.")
