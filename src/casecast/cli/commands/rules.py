from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AllClosed, AsOf, EndsWith, Until
from casecast.cli.output import check_draft_out, deliver_draft
from casecast.cli.source import LogArgument, Source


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

    check_draft_out(out, log)
    finish = {"until": until or (), "ends_with": ends_with or ()}
    draft = mine_rules(source.read(log), confidence=confidence, as_of=as_of, all_closed=all_closed, **finish)
    deliver_draft(draft, out, "--rules")
