"""Processes drift, so `neural` is told when each example happened. This is how, without teaching it a bias.

A log of finished cases lacks the slow ones among those that began lately. There, to know when a case began is to know
something of how it went on.
"""

import numpy as np

from casecast.encoding.default import default_features
from casecast.survival.history import History

PRESENT = 0.05  # the least share of a log that counts as the present
BINS = 32  # of a number's values


def eras(history: History) -> np.ndarray:
    """For each event, its place in the log's past: from 0, to 1 for the present.

    In a log of finished cases that is the time at which its case ended, since those that *ended* lately are a fair
    sample. The present is at least as long as most cases: a shorter stretch can miss a step that is done in batches.
    """
    log = history.log
    starts, stops = log.days[log.first], log.days[log.last]
    days, marks = (stops[log.case_of], np.sort(stops)) if history.finished_only else (log.days, np.sort(log.days))
    past = min((marks <= marks[-1] - np.quantile(stops - starts, 0.8)).sum(), len(marks) * (1 - PRESENT))
    return np.minimum(np.searchsorted(marks, days, side="right") / max(past, 1), 1)


def eras_are_fair(history: History) -> bool:
    """Not in a log of finished cases with an attribute that gives away the date, such as a fee that rises yearly."""
    if not history.finished_only:
        return True
    log = history.sample(20_000).log
    features = default_features(["attributes"]).fit(log)
    for column, values in enumerate(features.dense(log).T):
        cases, values = log.case_of[np.isfinite(values)], values[np.isfinite(values)]
        if not len(cases):
            continue
        if column not in features.categorical:
            values = np.searchsorted(np.quantile(values, np.linspace(0, 1, BINS + 1)), values)
        _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
        explained = (np.bincount(groups, cases) / sizes)[groups].var() / (cases.var() + 1e-9)
        if explained - len(sizes) / len(np.unique(cases)) > 0.5:  # less what chance alone would explain
            return False
    return True
