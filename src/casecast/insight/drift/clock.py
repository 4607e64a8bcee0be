"""The working clock: it stops while the whole process is silent, as it is at night, at weekends and on holidays."""

import numpy as np

USUAL_GAP = 0.95  # a quantile of the gaps between events; up to twice that counts as working time


def longest_gap(gaps: np.ndarray) -> float:
    """The longest silence between two events of the process that still counts as working time."""
    gaps = gaps[gaps > 0]
    return 2 * float(np.quantile(gaps, USUAL_GAP)) if len(gaps) else np.inf


def working_clock(days: np.ndarray) -> np.ndarray:
    """Each of these times as the working days since the first."""
    moments, places = np.unique(days, return_inverse=True)
    gaps = np.diff(moments, prepend=moments[0])
    return np.cumsum(np.minimum(gaps, longest_gap(gaps)))[places]
