"""Cross-validation by time, for scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from casecast.encoding.samples import read_samples
from casecast.errors import CasecastError
from casecast.validation.splits import ended_before


@dataclass
class TimeSplit:
    """Tests on blocks of cases in order of their start, and trains on the cases that were over when the block began.

    A case is never divided. The samples are the rows of a table of events, or of a `case_table`.

    >>> from casecast import generate_log
    >>> events = generate_log(200).events
    >>> train, test = next(TimeSplit(3).split(events))
    >>> events[train]["timestamp"].max() < events[test]["timestamp"].min()
    True
    """

    n_splits: int = 3
    overlap: bool = False
    """Trains on all cases that began earlier. Those still running then show the model events of the tested period."""

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        log, rows = read_samples(X)
        if not 1 <= self.n_splits < log.n_cases:
            raise CasecastError(f"{log.n_cases:,} cases cannot be split {self.n_splits} times. Give another n_splits.")
        case, numbers = log.case_of[rows], np.arange(log.n_cases)
        for block in np.array_split(numbers, self.n_splits + 1)[1:]:
            known = numbers < block[0] if self.overlap else ended_before(log, block[0])
            if not known.any():
                raise CasecastError(
                    "No case was over when the first tested case began. Use fewer splits, or TimeSplit(overlap=True)."
                )
            yield np.flatnonzero(known[case]), np.flatnonzero((case >= block[0]) & (case <= block[-1]))
