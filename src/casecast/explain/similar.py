"""Similar past cases: finished ones that once stood where a case stands now."""

import numpy as np
import polars as pl

from casecast.encoding.default import default_features
from casecast.log import EventLog

CANDIDATES = 2_000  # of the latest prefixes that end with the same activity
BATCH = 2_000  # cases compared with them at one time
MIN_WEIGHT = 0.05  # the weight of a feature that says nothing about the remaining time


def rank_scaled(matrix: np.ndarray, categorical: list[int]) -> np.ndarray:
    """Features on one scale, around zero: ranks for numbers, and indicators for categories."""
    columns = []
    for number, values in enumerate(np.nan_to_num(matrix, nan=-1).T):
        known = np.sort(values)
        if number in categorical:
            columns += [(values == code) * 0.5**0.5 for code in np.unique(known)]
        else:
            columns.append((known.searchsorted(values) + known.searchsorted(values, "right")) / len(known))
    points = np.column_stack(columns).astype(np.float32)
    return points - points.mean(axis=0)


def _weighted_points(asked: np.ndarray, past: np.ndarray, categorical: list[int], days: np.ndarray) -> list[np.ndarray]:
    """Both sets of features, each feature weighted by its rank correlation with the remaining days."""
    points = rank_scaled(np.vstack([asked, past]), categorical)
    ranks = np.sort(days).searchsorted(days) / len(days)
    ranks -= ranks.mean()
    spread = np.linalg.norm(points[len(asked) :], axis=0) * np.linalg.norm(ranks) + 1e-12
    weights = np.abs(ranks @ points[len(asked) :]) / spread + MIN_WEIGHT
    return np.split((points * weights).astype(np.float32), [len(asked)])


def similar(log: EventLog, finished: np.ndarray, cases: np.ndarray, top: int) -> pl.DataFrame:
    """For each of these cases (numbers), the `top` finished ones that were most like it, and how they ended."""
    codes, asked = log.codes(), log.last[cases]
    pool = np.flatnonzero(finished[log.case_of] & log.followed)
    pool = pool[np.argsort(codes[pool], kind="stable")]
    bounds = np.searchsorted(codes[pool], np.arange(len(log.activities) + 1))
    groups = {code: pool[bounds[code] : bounds[code + 1]][-CANDIDATES:] for code in np.unique(codes[asked])}
    rows = np.unique(np.concatenate([asked, *groups.values()]))
    features = default_features(["last", "counts", "attributes"]).fit(log)
    matrix, remaining = features.dense(log, rows), log.days[log.last][log.case_of] - log.days

    found = [np.empty((0, 2), dtype=np.int64)]
    for code, past in groups.items():
        own = asked[codes[asked] == code]
        if not len(past):
            continue
        vectors = matrix[rows.searchsorted(own)], matrix[rows.searchsorted(past)]
        points, others = _weighted_points(*vectors, features.categorical, remaining[past])
        for start in range(0, len(own), BATCH):
            # Among equals the latest case wins. A case may be there several times, so more are taken than are kept.
            distances = (others**2).sum(axis=1) - 2 * points[start : start + BATCH] @ others.T
            distances = np.round(distances.astype(np.float64), 4) - np.arange(len(past)) * 1e-9
            count = min(4 * top + 1, len(past))
            near = np.argpartition(distances, count - 1, axis=1)[:, :count]
            near = np.take_along_axis(near, np.take_along_axis(distances, near, axis=1).argsort(axis=1), axis=1)
            found.append(np.column_stack([np.repeat(own[start : start + BATCH], count), past[near].ravel()]))
    pairs = np.vstack(found)
    own, like = pairs[np.argsort(pairs[:, 0], kind="stable")].T
    first, last = log.first[log.case_of[like]], log.last[log.case_of[like]]
    table = pl.DataFrame(
        {
            "case": log.events["case"][own],
            "similar_case": log.events["case"][like],
            "ended_with": log.events["activity"][last],
            "remaining_days": remaining[like],
            "duration_days": log.days[last] - log.days[first],
        }
    )
    table = table.filter(pl.col("case") != pl.col("similar_case")).unique(
        ["case", "similar_case"], keep="first", maintain_order=True
    )
    table = table.filter(pl.int_range(pl.len()).over("case") < top)
    return table.drop("remaining_days", "duration_days") if log.read_options.untimed else table
