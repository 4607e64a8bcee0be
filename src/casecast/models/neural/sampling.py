"""Batches of weighted examples."""

from collections.abc import Iterator

import numpy as np

MIN_BATCHES, MAX_BATCHES = 25, 200  # batches in an epoch


def batches(weights: np.ndarray, size: int, random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An epoch: for each batch its examples, and factors that make its loss an unbiased estimate of the whole loss.

    An example that would be drawn once a batch or more is in every batch, once, with its exact share. That leaves
    the rest of the batch to the rare ones. With equal weights, an epoch is the usual pass over shuffled examples.
    """
    shares = weights / weights.sum()
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    ranked = shares[order]
    rest, room = np.cumsum(ranked[::-1])[::-1], size - np.arange(len(order))
    certain = len(order) if len(order) <= size else min(int((ranked * room >= rest).sum()), size - 1)
    always, others = order[:certain], random.permutation(order[certain:])
    totals, draws = np.cumsum(shares[others]), min(size - certain, len(others))
    factors = np.append(shares[always], np.full(draws, shares[others].sum() / max(draws, 1)))
    steps = int(np.clip(-(-len(order) // size), MIN_BATCHES, MAX_BATCHES))
    for offset in (random.permutation(steps) + random.random()) / steps:
        drawn = np.searchsorted(totals, (np.arange(draws) + offset) * factors[certain:])
        yield np.append(always, others[np.minimum(drawn, len(others) - 1)]), factors
