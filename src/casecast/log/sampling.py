"""Random samples of whole cases."""

import numpy as np

from casecast.log.eventlog import EventLog

MAX_TRAINING_EVENTS = 1_000_000  # a larger log is learnt from by a sample


def sample_cases(
    log: EventLog,
    events: int,
    seed: int = 0,
    *,
    fewest: int = 1,
    most: int | None = None,
    among: np.ndarray | None = None,
) -> np.ndarray:
    """A mask of cases, drawn uniformly without replacement.

    Args:
        log: The log to draw from.
        events: About how many events the drawn cases have in all. A smaller log is taken whole.
        seed: Seeds the draw.
        fewest, most: Bounds on the number of cases.
        among: A mask of the cases that may be drawn. Default: all.

    >>> from casecast import generate_log
    >>> int(sample_cases(generate_log(100), 10_000, most=30).sum())
    30
    """
    drawn = np.ones(log.n_cases, dtype=bool) if among is None else among.copy()
    lengths = log.lengths[drawn]
    count = min(max(fewest, round(len(lengths) * events / max(lengths.sum(), 1))), most or len(lengths))
    if count < len(lengths):
        drawn[drawn] = np.random.default_rng(seed).permutation(len(lengths)) < count
    return drawn
