from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.cluster import Master, on_spark
from casecast.cli.options import AsOf, ClockFlags, Labels, Learning, ModelName, labelled
from casecast.cli.output import announce_as_of, check_model_out
from casecast.cli.source import LogArgument, Source
from casecast.progress import note


def train(
    log: LogArgument,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    as_of: AsOf = None,
    model: ModelName = "boosted",
    learning: Learning,
    clock: ClockFlags,
    labels: Labels = None,
    spark: Master = None,
    source: Source,
) -> None:
    """Learn from a log and save the model."""
    check_model_out(out, log, *labels or [])
    forecaster = learning.forecaster(model, clock.clock())
    if spark:
        with on_spark(spark, forecaster, log, source, as_of, labels=labels) as job:
            job.fit(learning.all_closed)
    else:
        events = labelled(source.read(log), labels, learning.outcomes)
        forecaster.fit(events, as_of=announce_as_of(events, as_of), all_closed=learning.all_closed)
    forecaster.save(out)
    note(f"Wrote the model to {out}.")
