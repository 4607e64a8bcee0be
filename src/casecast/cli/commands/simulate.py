from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AllClosed, ModelArgument, Seed, TrainedUntil
from casecast.cli.output import check_out, deliver, load_model
from casecast.cli.source import Source
from casecast.progress import note


def simulate(
    model: ModelArgument,
    *,
    cases: Annotated[int, Option(min=1, metavar="N", help="How many cases to make.")] = 1_000,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(metavar="LOG", help="The log to write: .csv, .parquet or .xes.")] = None,
    like: Annotated[str | None, Option(metavar="REAL_LOG", help="Print how near the result is to this log.")] = None,
    until: TrainedUntil = None,
    all_closed: AllClosed = False,
    source: Source,
) -> None:
    """Make a synthetic log from a saved model."""
    from casecast.forecast import simulation
    from casecast.io.write import check_log_path, write_log

    check_out(out, model, *filter(None, [like]))
    if out is not None:
        check_log_path(out)
    forecaster = load_model(model, until)
    real = None if like is None else source.read(like, like=forecaster.read_options)
    log = simulation.simulate(forecaster, cases, seed=seed)
    measures = None
    if real is not None:
        measures = simulation.compared(
            log, real, until=forecaster.until, ends_with=forecaster.ends_with, all_closed=all_closed
        )
    if out is not None:
        write_log(log, out)
        note(f"Wrote {len(log):,} events of {log.n_cases:,} simulated cases to {out}.")
    if measures is not None:
        deliver(measures, None)
    elif out is None:
        deliver(log.events.drop("timestamp") if log.read_options.untimed else log.events, None)
