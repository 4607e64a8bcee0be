import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.output import check_draft_out, deliver_draft
from casecast.cli.source import LogArgument, Source


def init(
    log: LogArgument,
    *,
    out: Annotated[Path | None, Option(metavar="FILE.toml", help="The config file to write.")] = None,
    source: Source,
) -> None:
    """Draft a config file for a log: its columns, milestone, paused states, working hours and targets."""
    from casecast.insight.draft import draft_config

    check_draft_out(out, log)
    given = {name.replace("_", "-"): value for name, value in asdict(source).items() if value}
    given = {"milestone" if name == "milestones" else name: value for name, value in given.items()}
    if log != "-" and "://" not in log:  # an address may hold a password
        relative = out is not None and not Path(log).expanduser().is_absolute()
        given = {"log": os.path.relpath(log, out.expanduser().parent) if out and relative else log} | given
    deliver_draft(draft_config(source.read(log), given), out, "--config")
