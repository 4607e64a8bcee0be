from casecast.cli.options import AsOf, ModelArgument, Out, Top, TrainedUntil
from casecast.cli.output import deliver, open_caseload
from casecast.cli.source import LogArgument, Source


def unusual(
    model: ModelArgument,
    log: LogArgument,
    *,
    top: Top = 20,
    until: TrainedUntil = None,
    as_of: AsOf = None,
    out: Out = None,
    source: Source,
) -> None:
    """List the cases that surprise the model most, each with the step that did."""
    deliver(open_caseload(model, log, source, as_of, out, until).unusual(top), out)
