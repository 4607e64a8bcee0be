"""How much each past case says about the cases to come."""

from typing import NamedTuple

import numpy as np

from casecast.survival.curves import bin_of, summed, tally, time_grid
from casecast.survival.history import History

BLOCKS = 24  # of cases in order of their start
GAP = 2  # blocks from the last one learnt from to the one foretold
COMMON = 40  # activities told apart in that validation
MARGIN = 0.7  # of the time left; in a log of finished cases only, the durations seen are themselves too short
HALF_LIVES = (np.inf, 0.3, 0.12, 0.05)  # shares of the cases


def _decay(age: np.ndarray, half_life: float) -> np.ndarray:
    return 0.5 ** (age / half_life) + 0.03  # no case is forgotten altogether


def _half_life(block: np.ndarray, context: np.ndarray, outcome: np.ndarray, scale: np.ndarray | None = None) -> float:
    """The half-life under which counts from earlier blocks best foretell the outcomes of the last third."""
    if not len(block):
        return np.inf
    shape = context.max() + 1, outcome.max() + 1 if scale is None else len(scale)
    counts = tally(block * shape[0] + context, outcome, None, (BLOCKS * shape[0], shape[1])).reshape(BLOCKS, *shape)
    later = np.arange(BLOCKS * 2 // 3, BLOCKS)
    age = (later[:, None] - np.arange(BLOCKS) - GAP) / BLOCKS
    losses = []
    for half_life in HALF_LIVES:
        past = np.tensordot(_decay(np.abs(age), half_life) * (age >= 0), counts, 1) + 1e-3
        chances = past / past.sum(axis=2, keepdims=True)
        if scale is None:  # Brier score
            loss = (chances**2).sum(axis=2, keepdims=True) - 2 * chances + 1
        else:  # ranked probability score
            below = np.cumsum(chances, axis=2)
            over, under = below**2 * scale, (1 - below) ** 2 * scale
            loss = np.cumsum(over, axis=2) - over + np.cumsum(under[..., ::-1], axis=2)[..., ::-1]
        losses.append((loss * counts[later]).sum())
    # Forgetting costs data, so it has to win clearly.
    return HALF_LIVES[int(np.argmin(np.array(losses) * 1.01 ** np.arange(len(losses))))]


def _time_half_life(block: np.ndarray, context: np.ndarray, days: np.ndarray) -> float:
    if not len(days):
        return np.inf
    edges = np.unique(np.quantile(days[:: len(days) // 20_000 + 1], 1 - np.linspace(1, 0.1, 20) ** 2))
    return _half_life(
        block, context, np.minimum(np.searchsorted(edges, days), len(edges) - 1), np.diff(edges, append=edges[-1])
    )


def _half_lives(history: History, mature: int) -> tuple[float, float, float]:
    """For the next activity, the wait and the time to the end, judged on the first `mature` cases."""
    log = history.log
    rows = np.arange(log.last[mature - 1] + 1)
    rows = rows[:: len(rows) // 100_000 + 1]
    block, context = log.case_of[rows].astype(np.int64) * BLOCKS // mature, np.minimum(history.codes[rows], COMMON)
    known, going = log.followed[rows] | (history.ends[rows] > 0.5), log.followed[rows]
    done = going & (history.finished[log.case_of[rows]] > 0.5)
    following = np.where(going, np.minimum(history.next[rows], COMMON) + 1, 0)
    return (
        _half_life(block[known], context[known], following[known]),
        _time_half_life(block[going], context[going], history.wait[rows][going]),
        _time_half_life(block[done], context[done], (history.wait + history.after)[rows][done]),
    )


class Relevance(NamedTuple):
    """A weight for each event, about 1, for learning each of three things."""

    next: np.ndarray
    wait: np.ndarray
    after: np.ndarray


def _unbiased(history: History) -> tuple[np.ndarray, ...]:
    """In a log of finished cases only: how far each event's successor, wait and time to the end can be trusted.

    An event is in such a log only if its case finished in the time left. Where that time suited one next activity
    better than another, the step is biased; where it was short of the usual, the duration is.
    """
    log, size = history.log, len(history.activities) + 1
    left = log.days[log.last][log.case_of] - log.days
    edges = time_grid(left)
    keys, moves = np.unique(history.codes * size + history.next, return_inverse=True)
    in_time = np.cumsum(tally(moves, bin_of(edges, left), None, (len(keys), len(edges))), axis=1)
    source = keys // size
    overall = summed(source, in_time, size) + 1e-9
    main = in_time[:, -1] >= 0.1 * overall[source, -1]
    overall /= overall[:, -1:]
    in_time /= in_time[:, -1:]
    room = bin_of(edges, MARGIN * (history.now - log.days))
    worst = overall.copy()
    np.minimum.at(worst, source[main], in_time[main])
    step, rest = ((worst / overall) ** 6)[history.codes, room] + 1e-4, (overall**8)[history.codes, room] + 1e-4
    # Where every branch takes about as long, the choice among them is sound however little time was left.
    medians = edges[(in_time[main] < 0.5).sum(axis=1)]
    slowest, quickest = np.zeros(size), np.full(size, np.inf)
    np.maximum.at(slowest, source[main], medians)
    np.minimum.at(quickest, source[main], medians)
    return np.where((slowest > 2 * quickest)[history.codes], step, 1), step, rest


def relevance(history: History, half_life: float | None = None) -> Relevance:
    """Weights that favour recent cases where a validation in time order shows that the process drifts.

    `half_life`, the share of the cases over which a weight halves, takes the place of that validation.
    """
    log = history.log
    room, duration = history.now - log.days[log.first], log.days[log.last] - log.days[log.first]
    # Only a case that began this long ago had the time to run as long as most.
    mature = int((room >= np.quantile(duration, 0.9)).sum())
    trusts: tuple[np.ndarray, ...] = (np.ones(len(log)),) * 3
    if mature < log.n_cases / 2:
        mature = log.n_cases
    elif history.finished_only:
        trusts = _unbiased(history)
        mature = max(int((MARGIN * room >= np.quantile(duration, 0.9)).sum()), (log.n_cases + 1) // 2)
    lives = _half_lives(history, mature) if half_life is None else (half_life,) * 3
    age = np.maximum(1 - np.arange(log.n_cases) / mature, 0)
    weighted = [
        trust * (history.weights * _decay(age, life))[log.case_of] for trust, life in zip(trusts, lives, strict=True)
    ]
    return Relevance(*(each / each.mean() for each in weighted))
