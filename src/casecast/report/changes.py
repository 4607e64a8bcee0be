"""The part of a forecast's page that says what has changed since an earlier one."""

from typing import Any
from urllib.parse import urlencode

import polars as pl

from casecast.explain.changes import AT_RISK, DONE, GONE, KINDS, RECOVERED, SLIPPED, Changes
from casecast.report.figures import top_note
from casecast.report.markup import day

LISTED = 200  # of the cases that have left the worklist


def changes_heading(changes: Changes) -> str:
    counts = changes.counts
    worse = f"{counts[SLIPPED]:,} slipped"
    if changes.judged:
        worse = f"{counts[AT_RISK]:,} newly at risk, {counts[SLIPPED]:,} slipped"
    return f"Since {day(changes.since)}: {worse}, {counts[RECOVERED]:,} recovered and {counts[DONE]:,} finished."


def changes_values(changes: Changes) -> dict[str, Any]:
    """For the template: a tile for each kind, which links to its rows if it has any, and the cases that have left."""
    tiles = [
        (kind, f"{count:,}", KINDS[kind], urlencode({"change": kind}) if count and kind not in (DONE, GONE) else "")
        for kind, count in changes.counts.items()
    ]
    left = changes.cases.filter(pl.col("change").is_in([DONE, GONE])).sort(
        "ran_late", descending=True, nulls_last=True, maintain_order=True
    )
    fate = (
        pl.when(pl.col("ran_late"))
        .then(pl.lit("Finished late"))
        .when(~pl.col("ran_late"))
        .then(pl.lit("Finished in time"))
    )
    rows = left.select("case", "before", fate.otherwise("change")).head(LISTED).rows()
    return {"tiles": tiles, "sentences": changes.sentences, "left": rows, "cut": top_note(LISTED, len(left), "cases")}
