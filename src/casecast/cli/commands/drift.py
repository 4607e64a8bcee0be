"""`casecast drift`."""

import json as jsonlib
from typing import Annotated

import typer

from casecast.cli.source import LogArgument, Source

Resource = Annotated[
    str | None, typer.Option(help="The column that says who did each event, where it has no customary name.")
]


def drift(
    log: LogArgument,
    source: Source,
    resource: Resource = None,
    json: Annotated[bool, typer.Option("--json", help="Print the changes as JSON.")] = False,
) -> None:
    """Say when the process changed, and what changed."""
    from casecast.insight.drift import detect_drift

    found = detect_drift(source.read(log), resource=resource)
    print(jsonlib.dumps(found.to_dict(), indent=2) if json else found)
