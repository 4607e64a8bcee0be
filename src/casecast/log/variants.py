"""Variants: the distinct sequences of activities, of whole cases and of prefixes."""

import numpy as np
import polars as pl

from casecast.log.eventlog import EventLog


def _scrambled(keys: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64: every bit of a key reaches every bit of the result."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def _prefix_hashes(log: EventLog) -> np.ndarray:
    """For each prefix, the sum modulo 2⁶⁴ of a random-like number for each of its (step, activity) pairs."""
    terms = _scrambled(log.step.astype(np.uint64) << np.uint64(32) | log.codes().astype(np.uint64))
    totals = terms.cumsum()
    return totals - (totals - terms)[log.first].repeat(log.lengths)


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """Numbers from 0 for equal hashes, in order of first appearance."""
    firsts = pl.DataFrame({"hash": hashes}).with_row_index().select(pl.col("index").first().over("hash"))
    first = firsts.to_series().to_numpy()
    return ((first == np.arange(len(first))).cumsum() - 1)[first]


def prefix_ids(log: EventLog) -> np.ndarray:
    """For each event, a number that is equal for equal sequences of activities: from 0, in order of first appearance.

    Sequences are compared by a 64-bit hash. Among a million distinct prefixes, the chance of a mistake is 3 in 10⁸.
    """
    return _numbered(_prefix_hashes(log))


def variant_ids(log: EventLog) -> np.ndarray:
    """For each case, the number of its variant: from 0 for the most frequent, ties in order of first appearance."""
    ids = _numbered(_prefix_hashes(log)[log.last])
    return np.argsort(np.argsort(-np.bincount(ids), kind="stable"))[ids]


def variant_weights(log: EventLog) -> np.ndarray:
    """For each case, a weight that gives every variant the same total. The mean weight is 1."""
    ids = variant_ids(log)
    cases = np.bincount(ids)
    return len(ids) / (len(cases) * cases[ids])


def variant_table(log: EventLog) -> pl.DataFrame:
    """The variants, most frequent first.

    The columns are `variant` (from 1), `cases`, `share`, `covered` (the cases of this and all more frequent variants),
    `covered_share`, `median_days` (from first to last event) and `activities`.
    """
    cases = pl.DataFrame({"variant": variant_ids(log) + 1, "days": log.days[log.last] - log.days[log.first]})
    table = (
        cases.with_row_index("example")
        .group_by("variant")
        .agg(pl.col("example").first(), cases=pl.len(), median_days=pl.col("days").median())
        .sort("variant")
    )
    traces = (
        pl.DataFrame({"example": log.case_of.astype(np.uint32), "activities": log.events["activity"]})
        .join(table, on="example", how="semi", maintain_order="left")
        .group_by("example")
        .agg("activities")
    )
    covered = pl.col("cases").cum_sum()
    return table.join(traces, on="example", maintain_order="left").select(
        "variant",
        "cases",
        share=pl.col("cases") / log.n_cases,
        covered=covered,
        covered_share=covered / log.n_cases,
        median_days="median_days",
        activities="activities",
    )
