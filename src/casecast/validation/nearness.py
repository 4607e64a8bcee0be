"""How near one log is to another. Each measure runs from 0, nothing in common, to 1, the same distribution."""

import numpy as np
import polars as pl

from casecast.log import EventLog
from casecast.log.eventlog import CORE
from casecast.log.variants import variant_ids


def _overlap(kinds: np.ndarray, first: np.ndarray) -> float:
    """One less the total variation distance between the kinds in a mask and those outside it."""
    kinds = np.unique(kinds, return_inverse=True)[1]
    return float(np.minimum(*(np.bincount(kinds, side / side.sum()) for side in (first, ~first))).sum())


def _agreement(values: np.ndarray, first: np.ndarray) -> float:
    """One less the Kolmogorov–Smirnov distance between the values in a mask and those outside it."""
    if first.all() or not first.any():
        return float(not len(values))
    place = np.unique(values, return_inverse=True)[1]
    return float(1 - np.abs(np.bincount(place, first / first.sum() - ~first / (~first).sum()).cumsum()).max())


def nearness(log: EventLog, other: EventLog) -> dict[str, float]:
    """The nearness of two logs of whole cases in their variants, directly-follows pairs, durations and waits.

    A case's first and last activity count as pairs too. Without timestamps there are no durations or waits.

    >>> from casecast import generate_log
    >>> {name: round(value, 1) for name, value in nearness(generate_log(50), generate_log(50)).items()}
    {'variants': 1.0, 'directly-follows': 1.0, 'durations': 1.0, 'waits': 1.0}
    """
    numbers = pl.Series(np.concatenate([log.case_of, log.n_cases + other.case_of])).cast(pl.String)
    parts = [
        part.events.select(CORE).with_columns(pl.col("timestamp").dt.convert_time_zone("UTC")) for part in (log, other)
    ]
    both = EventLog(pl.concat(parts).with_columns(case=numbers))
    ours, codes, edge = both.case_of < log.n_cases, both.codes().astype(np.int64), len(both.activities)
    pairs = np.append(codes * (edge + 1) + np.where(both.followed, np.roll(codes, -1), edge), -1 - codes[both.first])
    measures = {
        "variants": _overlap(variant_ids(both), ours[both.first]),
        "directly-follows": _overlap(pairs, np.append(ours, ours[both.first])),
    }
    if log.read_options.untimed or other.read_options.untimed:
        return measures
    ticks, rows = both.ticks, np.flatnonzero(both.followed)
    return measures | {
        "durations": _agreement(ticks[both.last] - ticks[both.first], ours[both.first]),
        "waits": _agreement(ticks[rows + 1] - ticks[rows], ours[rows]),
    }
