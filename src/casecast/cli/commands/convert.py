from pathlib import Path
from typing import Annotated

import typer

from casecast.cli.output import check_out
from casecast.cli.source import LogArgument, Source
from casecast.progress import note


def convert(
    log: LogArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .parquet or .xes file; add .gz to compress it.")],
    source: Source,
) -> None:
    """Write the log as casecast understood it."""
    from casecast.io.write import check_log_path, write_log

    check_log_path(out)
    check_out(out, log)
    write_log(source.read(log), out)
    note(f"Wrote {out}.")
