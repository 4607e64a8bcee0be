import os
from pathlib import Path
from typing import Annotated

import typer

from casecast.cli.source import LogArgument, Source
from casecast.errors import CasecastError
from casecast.progress import note


def convert(
    log: LogArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .parquet or .xes file; add .gz to compress it.")],
    source: Source,
) -> None:
    """Write the log as casecast understood it."""
    from casecast.log.write import check_log_path, write_log

    check_log_path(out)
    if os.path.exists(log) and out.exists() and out.samefile(log):
        raise CasecastError(f"{out} is the log itself, and converting may leave rows out. Write to another file.")
    write_log(source.read(log), out)
    note(f"Wrote {out}.")
