"""What is doubtful about a log's data."""

from collections import defaultdict

import numpy as np
import polars as pl

from casecast.leakage.screening import Screening
from casecast.log.eventlog import EventLog

RARE = 5  # events


def attribute_table(log: EventLog, screening: Screening) -> pl.DataFrame:
    """Each attribute's `type`, the share of events `missing` it, its `distinct` values, and why it is `left_out`."""
    rows = [
        (
            name,
            str(series.dtype.base_type()),
            series.null_count() / len(log),
            series.drop_nulls().n_unique(),
            screening.left_out.get(name),
        )
        for name in log.attributes
        for series in [log.events[name]]
    ]
    schema = {"attribute": str, "type": str, "missing": float, "distinct": int, "left_out": str}
    return pl.DataFrame(rows, schema, orient="row")


def quality_findings(log: EventLog, screening: Screening) -> list[str]:
    """Sentences on what could mislead an analysis or a model."""
    found, codes = [], log.codes()
    tied = np.flatnonzero((np.diff(log.days) == 0) & log.followed[:-1])
    if len(tied):
        found.append(
            f"{len(tied):,} events ({len(tied) / len(log):.1%}) have the time of the one before, "
            "so their order is the file's."
        )
    if repeats := int((codes[tied] == codes[tied + 1]).sum()):
        found.append(f"{repeats:,} events repeat the one before in both activity and time: they may be recorded twice.")
    if not log.read_options.untimed and log.events["timestamp"].dt.time().n_unique() <= 2 < len(
        log
    ):  # summer and winter
        found.append("Timestamps have no time of day, so waits under a day cannot be seen.")
    if single := int((log.lengths == 1).sum()):
        found.append(f"{single:,} cases ({single / log.n_cases:.1%}) have a single event.")
    if rare := [name for name, count in zip(log.activities, np.bincount(codes), strict=True) if count < RARE]:
        found.append(f"Activities with fewer than {RARE} events, too few to learn: {len(rare):,}, such as {rare[0]!r}.")
    spellings = defaultdict(list)
    for name in log.activities:
        spellings[" ".join(name.casefold().replace("_", " ").split())].append(name)
    for names in [names for names in spellings.values() if len(names) > 1][:3]:
        found.append(f"{' and '.join(map(repr, names))} may be one activity, spelt in several ways.")
    if screening.hindsight:
        late = ", ".join(map(repr, screening.hindsight))
        found.append(f"Probably written after the fact, and so not learnt from: {late}.")
    return found or ["Nothing doubtful was found."]
