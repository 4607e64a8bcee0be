from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from casecast.cli.options import AsOf, ModelArgument, TrainedUntil
from casecast.cli.output import announce_as_of, check_out, check_table_out, deliver, load_model
from casecast.cli.source import Source
from casecast.errors import CasecastError
from casecast.progress import note

LOG_HELP = "With a log: the state of each of its running cases, and not the automaton."
OUT_HELP = "Write the automaton to a .svg, .dot or .pnml file, or a table to a .csv, .xlsx, .parquet or .json file."
SHARE_HELP = "Leave out the edges that are used less often than this for each case."


def automaton(
    model: ModelArgument,
    log: Annotated[str | None, Argument(metavar="[LOG]", help=LOG_HELP, show_default=False)] = None,
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help=OUT_HELP)] = None,
    min_share: Annotated[float, Option(metavar="SHARE", min=0, max=1, help=SHARE_HELP)] = 0.02,
    until: TrainedUntil = None,
    as_of: AsOf = None,
    source: Source,
) -> None:
    """Show the process model that a pfa, hmm or dbn learnt, or where running cases stand in it."""
    from casecast.forecast.states import current_states, network_model
    from casecast.models.bayes.export import FORMATS, write_automaton

    drawn = out is not None and out.suffix.lower() in FORMATS
    if drawn and log is not None:
        raise CasecastError(f"The states of running cases are a table. Write them to a .csv file, or drop {log}.")
    check_out(out, model, *([] if log is None else [log]))
    if not drawn:
        try:
            check_table_out(out)
        except CasecastError as error:
            raise CasecastError(f"{error} The automaton itself can also be a {', '.join(FORMATS)} file.") from error
    forecaster = load_model(model, until)
    learnt = network_model(forecaster).automaton
    if log is not None:
        events = source.read(log, like=forecaster.read_options)
        deliver(current_states(forecaster, events, as_of=announce_as_of(events, as_of)), out)
        return
    edges = learnt.pruned(min_share)
    share = sum(edges["uses"]) / sum(learnt.edges["uses"])
    note(f"Kept {len(edges):,} edges, which carry {share:.0%} of the steps.")
    if out is not None and drawn:
        write_automaton(edges, out)
        note(f"Wrote the automaton to {out}.")
    else:
        deliver(edges, out)
