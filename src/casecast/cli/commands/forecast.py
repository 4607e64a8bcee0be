from casecast.cli.options import AsOf, Learning, ModelName, Out, Rows
from casecast.cli.output import announce_as_of, check_table_out
from casecast.cli.source import LogArgument, Source
from casecast.cli.worklist import deliver_forecasts


def forecast(
    log: LogArgument,
    *,
    as_of: AsOf = None,
    out: Out = None,
    rows: Rows,
    model: ModelName = "boosted",
    learning: Learning,
    source: Source,
) -> None:
    """Learn from a log and forecast its open cases."""
    check_table_out(out, log)
    forecaster, events = learning.forecaster(model), source.read(log)
    moment = announce_as_of(events, as_of)
    forecaster.fit(events, as_of=moment, all_closed=learning.all_closed)
    deliver_forecasts(forecaster, events, moment, rows, out)
