import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AllClosed, AsOf, EndsWith, Until
from casecast.cli.output import check_out
from casecast.cli.source import LogArgument, Source
from casecast.errors import CasecastError
from casecast.files import replacing
from casecast.progress import note


def rules(
    log: LogArgument,
    *,
    out: Annotated[Path | None, Option(metavar="FILE.toml", help="The rules file to write.")] = None,
    confidence: Annotated[float, Option(metavar="SHARE", help="The share of cases that must keep a rule.")] = 0.995,
    as_of: AsOf = None,
    all_closed: AllClosed = False,
    until: Until = None,
    ends_with: EndsWith = None,
    source: Source,
) -> None:
    """Draft rules from a log's finished cases, to edit and give to --rules."""
    from casecast.forecast.rules import mine_rules

    check_out(out, log)
    if out is not None and out.expanduser().exists():
        raise CasecastError(f"{out} exists, and a new draft would undo your edits. Choose another name, or delete it.")
    draft = mine_rules(
        source.read(log),
        confidence=confidence,
        as_of=as_of,
        until=until or (),
        ends_with=ends_with or (),
        all_closed=all_closed,
    ).encode()
    if out is None:
        sys.stdout.buffer.write(draft)
        return
    with replacing(out) as file:
        file.write_bytes(draft)
    note(f"Wrote a draft to {out}. Edit it, then give it to --rules.")
