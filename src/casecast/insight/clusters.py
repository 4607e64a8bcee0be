"""Clusters of cases by what happened in them, and a map of their variants."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from casecast.encoding import Activities, ByCase, Count, Encoding, Filter
from casecast.log.eventlog import EventLog
from casecast.log.variants import variant_ids

MAX_CLUSTERS, ACTIVITIES, COMPONENTS = 6, 100, 12  # the activities counted, and their principal components
SAMPLE = 2000  # cases that choose the clusters
MAPPED = 2000  # variants
SMALLEST = 0.02  # share of the cases


@dataclass(frozen=True)
class Clusters:
    table: pl.DataFrame
    """Largest first: `cluster` (from 1), `cases`, `share`, `median_days`, and the activities that mark it."""
    map: pl.DataFrame
    """Each cluster's most frequent variants: `variant` (as in the variant table), `cases`, `cluster`, `x`, `y`."""
    of_case: np.ndarray
    """Each case's cluster."""
    silhouette: float
    """How distinct the clusters are, up to 1; 0 for a single one."""


def cluster_cases(log: EventLog, seed: int = 0) -> Clusters:
    """k-means on the activity profiles, so that the order of concurrent activities splits no cluster.

    The silhouette chooses the number of clusters, and the map shows the first two principal components.
    """
    ids = variant_ids(log)
    _, examples, cases = np.unique(ids, return_index=True, return_counts=True)
    encoding = Encoding(Filter(), Activities(ACTIVITIES), ByCase(), Count()).fit(log)
    profiles = np.log1p(encoding.dense(log, log.last[examples]), dtype=float)
    sample = ids[np.random.default_rng(seed).permutation(len(ids))[:SAMPLE]]
    distinct = len(np.unique(profiles[sample], axis=0))
    points, labels, score = np.zeros((len(cases), COMPONENTS)), np.zeros(len(cases), dtype=int), 0.0
    if distinct > 1:
        axes = PCA(min(COMPONENTS, distinct - 1, encoding.width), svd_solver="full").fit(profiles[sample])
        points[:, : axes.n_components_] = axes.transform(profiles)
    for count in range(2, min(MAX_CLUSTERS, distinct, len(sample) - 1) + 1):
        means = KMeans(count, n_init=3, random_state=seed).fit(points[sample])
        quality = silhouette_score(points[sample], means.labels_)
        if quality > score + 0.02 and np.bincount(means.labels_).min() >= SMALLEST * len(sample):
            labels, score = means.predict(points), float(quality)
    labels = np.argsort(np.argsort(-np.bincount(labels, cases), kind="stable"))[labels] + 1
    days, of_case = log.days[log.last] - log.days[log.first], labels[ids]
    table = [
        {
            "cluster": cluster,
            "cases": int(cases[labels == cluster].sum()),
            "share": float(np.mean(of_case == cluster)),
            "median_days": float(np.median(days[of_case == cluster])),
            "marked_by": _marks(
                profiles, cases * (labels == cluster), cases * (labels != cluster), encoding.dimension.names
            ),
        }
        for cluster in range(1, labels.max() + 1)
    ]
    columns = {"variant": np.arange(1, len(cases) + 1), "cases": cases, "cluster": labels}
    places = pl.DataFrame(columns | {"x": points[:, 0], "y": points[:, 1]})
    return Clusters(pl.DataFrame(table), commonest(places, MAPPED), of_case, score)


def commonest(variants: pl.DataFrame, count: int) -> pl.DataFrame:
    """So many rows of a map, in their order. Each cluster has its commonest ones, in proportion to its cases."""
    turn = (pl.int_range(pl.len()) / pl.sum("cases")).over("cluster")
    return variants.filter(turn.rank("ordinal") <= count)


def _marks(profiles: np.ndarray, inside: np.ndarray, outside: np.ndarray, activities: list[str]) -> str:
    """The activities that most set the cases `inside` apart. The two give each variant's cases."""
    if not outside.any():
        return "all cases"
    gap = np.average(profiles, 0, inside) - np.average(profiles, 0, outside)
    share = np.average(profiles > 0, 0, inside)
    marks = []
    for column in np.argsort(-abs(gap), kind="stable")[:3]:
        if abs(gap[column]) >= abs(gap).max() / 2:
            usual = np.average(profiles[:, column] > 0, weights=outside) > 0.5
            more = "more" if usual else "with"
            less = "without" if share[column] < 0.1 else "less"
            marks.append(f"{more if gap[column] > 0 else less} {activities[column]}")
    return ", ".join(marks)
