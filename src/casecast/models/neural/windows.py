"""The papers' preprocessing: a padded window of activities in, the activities and the time that follow out."""

from typing import Any

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.io.read import read_log
from casecast.log import EventLog
from casecast.models.last_activity import event_weights
from casecast.models.neural.inputs import Inputs
from casecast.survival.history import History
from casecast.survival.transitions import TransitionCurves

PADDING = -1


def around(log: EventLog, rows: np.ndarray, offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each of `rows`, the values of the events at these offsets from it; `PADDING` outside its case."""
    places, cases = rows[:, None] + offsets, log.case_of[rows, None]
    inside = (places >= log.first[cases]) & (places <= log.last[cases])
    return np.where(inside, values.take(places, mode="clip"), PADDING)


def prefix_table(log: Any, window: int = 3, suffix: int = 1) -> pl.DataFrame:
    """A row for each event that has a next one: its last `window` activities, its next `suffix`, and the wait.

    The padding is null, which the networks read as a vector of zeros.

    Args:
        log: Anything that `read_log` reads.
        window: The activities in a prefix.
        suffix: The activities to give after it.

    >>> from casecast import generate_log
    >>> prefix_table(generate_log(10)).select("step", "prefix", "suffix").row(0)
    (1, [None, None, 'Submit claim'], ['Check claim'])
    """
    if min(window, suffix) < 1:
        raise CasecastError("The window and the suffix each need at least one activity.")
    log = read_log(log)
    rows, names = np.flatnonzero(log.followed), pl.Series([None, *log.activities], dtype=pl.String)

    def activities(offsets: np.ndarray) -> pl.Series:
        codes = around(log, rows, offsets, log.codes()) - PADDING
        return names[codes.ravel()].reshape((len(rows), len(offsets))).arr.to_list()

    moments = log.events["timestamp"].to_physical()
    table = {
        "case": log.events["case"][rows],
        "step": pl.Series(log.step[rows], dtype=pl.Int64),
        "prefix": activities(np.arange(1 - window, 1)),
        "suffix": activities(np.arange(1, suffix + 1)),
        "elapsed_seconds": (moments[rows + 1] - moments[rows]) / 1e6,
    }
    return pl.DataFrame(table).drop(["elapsed_seconds"] if log.read_options.untimed else [])


class Windows:
    """The windows of a log's events. They hold activities, and `inputs` too if there are any."""

    def __init__(self, log: EventLog, activities: list[str], length: int, inputs: Inputs | None = None) -> None:
        self.log, self.codes, self.offsets = log, log.codes(activities), np.arange(1 - length, 1)
        self.features = inputs.of(log, np.arange(len(log))) if inputs else {}

    def at(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        places = np.maximum(rows[:, None] + self.offsets, 0)
        features = {name: values[places] for name, values in self.features.items()}
        return features | {"window": around(self.log, rows, self.offsets, self.codes)}

    def distinct(self, rows: np.ndarray, ahead: int = 0, flags: Any = 0) -> tuple[np.ndarray, np.ndarray]:
        """A row for each distinct window, and which of those each of `rows` is like.

        The next `ahead` activities and `flags` must be the same too. Windows with inputs hardly ever repeat.
        """
        if self.features:
            return rows, np.arange(len(rows))
        keys = np.zeros(len(rows), dtype=np.uint64) + np.asarray(flags, dtype=np.uint64)
        for offset in range(self.offsets[0], ahead + 1):  # a 64-bit hash, so that no window is ever held whole
            codes = around(self.log, rows, np.array([offset]), self.codes)[:, 0] - PADDING
            keys = (keys ^ keys >> np.uint64(29) ^ codes.astype(np.uint64) << np.uint64(1)) * np.uint64(
                0xBF58476D1CE4E5B9
            )
        _, firsts, like = np.unique(keys, return_index=True, return_inverse=True)
        return rows[firsts], like


def completed_times(history: History, timing: TransitionCurves) -> np.ndarray:
    """For each event, the wait and the time after it. A censored one gets the rest that the shared curves expect."""
    log = history.log
    times = np.column_stack([history.wait, history.after])
    finished = history.finished[log.case_of]
    censored = (~log.followed & (history.ends < 1), log.followed & (finished < 1))
    for column, (shared, at_least) in enumerate([(timing.wait, history.wait), (timing.after, history.after_at_least)]):
        rows = np.flatnonzero(censored[column])
        curves, which = shared(history.codes[rows], history.next[rows])
        expected = at_least[rows] + curves[which].mean(at_least[rows])
        times[rows, column] += (expected - times[rows, column]) * (1 - finished[rows] if column else 1)
    return times


class WindowExamples:
    """Each distinct window and label once, with the total weight and the mean times of the events that it stands for.

    The labels are the next `horizon` activities. The end is a class, and what lies past it or is unknown is `PADDING`.
    """

    def __init__(self, history: History, timing: TransitionCurves, windows: Windows, horizon: int = 1) -> None:
        log, self.windows, self.horizon, self.end = history.log, windows, horizon, len(history.activities)
        finished = history.is_finished[log.case_of]
        ending = finished & (log.last[log.case_of] - np.arange(len(log)) < horizon) & log.followed
        self.rows, like = windows.distinct(np.arange(len(log)), horizon, ending)
        self.ends_at = np.where(ending | ~log.followed, log.lengths[log.case_of] - log.step, -1)[self.rows]

        weights, going = history.weights[log.case_of], 1 - history.ends
        labelled = np.bincount(like, event_weights(history, timing))
        timed = weights[:, None] * np.column_stack([going, log.followed])
        totals = np.column_stack([np.bincount(like, column) for column in timed.T])
        sums = np.column_stack([np.bincount(like, column) for column in (timed * completed_times(history, timing)).T])
        self.weights, self.times = np.bincount(like, weights), sums / np.maximum(totals, 1e-30)
        self.counts = np.column_stack([labelled, totals]) / np.maximum(self.weights, 1e-30)[:, None]
        """How much the labels, the wait and the time after it count, for each unit of weight."""

    def batch(self, chosen: np.ndarray, random: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        rows, ahead = self.rows[chosen], np.arange(self.horizon)
        labels = around(self.windows.log, rows, ahead + 1, self.windows.codes)
        labels[ahead == self.ends_at[chosen, None]] = self.end
        return self.windows.at(rows) | {"labels": labels, "times": self.times[chosen], "counts": self.counts[chosen]}
