"""The two sides of a test for hindsight (a case's attribute value, and its later events), and measures of match."""

from functools import cached_property

import numpy as np
import polars as pl

from casecast.log.eventlog import DAY, EventLog
from casecast.log.variants import prefix_ids

MIN_CASES = 20  # the fewest on which a test is run
EXACT = 0.9  # the share, or the kappa, above which a match counts as exact
MAJORITY = 0.6  # the share of cases that must match where an export is often out of date
FEW_VALUES = 5  # an attribute with no more is a flag, and is not tested as a number
_ACTIVITIES, _TIMED_ACTIVITIES = 60, 8  # the most frequent, whose counts and whose first times are tested
_ATTRIBUTES, _TEXT_VALUES = 30, 1_000  # the event attributes that are compared with, and the most values of a text one
_BRANCH_STEPS, _BRANCH_ROWS = 15, 5_000  # branch points: how far into a case they are sought, and how many are kept
_TIMED_CASES = 300  # enough to show an exact match with the time to an activity
_MIN_MINORITY = 4  # items outside the commonest class, for a kappa to be computed
_REPEATED_ROWS = 1.2  # filled rows for each case, above which a value was copied onto later rows
_CATEGORY_VALUES = 10  # a numeric attribute with more distinct values is an amount
_BLANK_ZEROS = 0.07  # the share of zeros above which zero means "not filled in yet"
_LONG_WAIT, _QUIETEST = 0.98, 0.6  # quantiles of cases' longest waits and of idle times: past either is settled


def rank_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Spearman's, over the pairs without NaN; 0 if they are too few to tell."""
    known = ~(np.isnan(a) | np.isnan(b))
    a, b = a[known], b[known]
    if len(a) < MIN_CASES or a.min() == a.max() or b.min() == b.max():
        return 0.0
    return pl.DataFrame({"a": a, "b": b}).select(pl.corr("a", "b", method="spearman")).item()


def peer_agreement(given: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each item, the share of the others with its `given` that have its `target` too. NaN if there are none."""
    _, pair, alike = np.unique(given * (target.max(initial=0) + 1) + target, return_inverse=True, return_counts=True)
    others = np.bincount(given)[given] - 1
    return (alike[pair] - 1) / np.where(others, others, np.nan)


def pairwise_kappa(given: np.ndarray, target: np.ndarray, share: float = 0.25) -> float:
    """Cohen's kappa over pairs: how far two cases that share `given` share `target` too. 0 is chance, 1 always.

    It is 0 unless `share` of the cases have the same `given` as another: a few duplicates prove nothing.
    """
    paired = np.bincount(given)[given] > 1
    commonest = np.bincount(target[paired]).max(initial=0)
    if paired.sum() < max(MIN_CASES / 2, share * len(given)) or paired.sum() - commonest < _MIN_MINORITY:
        return 0.0
    chance = np.sum((np.bincount(target[paired]) / paired.sum()) ** 2)
    return float((peer_agreement(given, target)[paired].mean() - chance) / (1 - chance))


def equal(a: pl.Series, b: pl.Series) -> np.ndarray:
    if a.dtype == pl.String:
        return (a == b).fill_null(False).to_numpy()
    return np.isclose(as_numbers(a), as_numbers(b), rtol=1e-4, atol=0.006)  # to the cent


def as_numbers(column: pl.Series) -> np.ndarray:
    """Numbers as they are, and times in days since 1970."""
    return column.to_physical().cast(pl.Float64).to_numpy() / (DAY if column.dtype == pl.Datetime else 1)


def dense_codes(values: pl.Series) -> np.ndarray:
    """A small number for each distinct value; 0 for none."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64)


class CaseValue:
    """An attribute's value for each case."""

    def __init__(self, series: pl.Series, rows: int) -> None:
        self.series, self.codes = series, dense_codes(series)
        self.counts = np.bincount(self.codes)
        self.repeated = rows > _REPEATED_ROWS * series.count()
        """Whether it was copied onto every row, and not just recorded by the first event."""
        self.numbers = as_numbers(series) if series.dtype.is_numeric() or series.dtype == pl.Datetime else None
        self.blank = self.codes == 0
        self.coarse_codes = self.codes
        """The codes, but for an amount only whether it is missing, negative, zero or positive."""
        if self.numbers is not None and len(self.counts) > _CATEGORY_VALUES:
            self.coarse_codes = np.nan_to_num(np.sign(self.numbers) + 2).astype(np.int64)
            # Frequent zeros are totals that are not filled in yet. Rare ones are real, such as void requests.
            self.blank |= (self.coarse_codes == 2) & (np.mean(self.coarse_codes == 2) > _BLANK_ZEROS)


class CaseFutures:
    """What happened in each case after its first event.

    Args:
        log: A sample of whole cases.
        changing: The attributes whose values change within cases.
    """

    def __init__(self, log: EventLog, changing: list[str]) -> None:
        self.log, self.changing = log, changing
        self.activity = log.codes().astype(np.int64)
        self.ending, self.began, self.ended = self.activity[log.last], log.days[log.first], log.days[log.last]
        self.waits = np.where(log.followed, np.diff(log.days, append=0), np.nan)
        # What the first activity already tells is no hindsight, so only cases with the commonest one are compared.
        openings = self.activity[log.first]
        usual = openings == np.bincount(openings).argmax()
        self.alike = usual if usual.sum() >= max(MIN_CASES, log.n_cases / 5) else np.ones_like(usual)
        # Running cases weaken every match, so tests are repeated on the settled cases: those that have long been idle.
        quiet = log.days.max() - self.ended
        longest = np.quantile(np.maximum.reduceat(np.nan_to_num(self.waits), log.first), _LONG_WAIT)
        self.settled = self.alike & (quiet >= min(longest, np.quantile(quiet[self.alike], _QUIETEST)))
        oldest = self.settled & (np.cumsum(self.alike) <= max(2 * MIN_CASES, self.alike.sum() / 5))
        self.subsets = [subset for subset in (self.settled, self.alike, oldest) if subset.sum() >= MIN_CASES]

    @cached_property
    def prefix(self) -> np.ndarray:
        return prefix_ids(self.log).astype(np.int64)

    @cached_property
    def branch_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows after which cases with the same prefix diverged, and the share of them that took the same next step."""
        rows = np.flatnonzero(self.log.followed & (self.log.step <= _BRANCH_STEPS) & self.alike[self.log.case_of])
        same = peer_agreement(self.prefix[rows], self.activity[rows + 1])
        chosen = np.flatnonzero(same < 1)
        chosen = chosen[:: len(chosen) // _BRANCH_ROWS + 1]
        return rows[chosen], same[chosen]

    @cached_property
    def counts(self) -> np.ndarray:
        """Cases by frequent activities: how often each happened after the first event."""
        later = (self.log.step > 1) & (self.activity < _ACTIVITIES)
        cells = self.log.case_of[later].astype(np.int64) * _ACTIVITIES + self.activity[later]
        counts = np.bincount(cells, minlength=self.log.n_cases * _ACTIVITIES).reshape(-1, _ACTIVITIES)
        return counts[:, : len(self.log.activities)]

    @cached_property
    def days_to_activities(self) -> list[tuple[str, np.ndarray]]:
        """For a few frequent activities: each case's days to its first, from the start and from the event before."""
        found, log = [], self.log
        for code, activity in enumerate(log.activities[:_TIMED_ACTIVITIES]):
            rows = np.flatnonzero((self.activity == code) & (log.step > 1))[::-1]
            for since in (self.began[log.case_of[rows]], log.days[rows - 1]):
                days = np.full(log.n_cases, np.nan)
                days[log.case_of[rows]] = log.days[rows] - since
                days[np.flatnonzero(~np.isnan(days))[_TIMED_CASES:]] = np.nan
                found.append((activity, days))
        return found

    @cached_property
    def unfinished(self) -> np.ndarray:
        """Whether a case stands at an activity after which most cases went on."""
        goes_on = np.bincount(self.activity, self.log.followed) / np.bincount(self.activity)
        return goes_on[self.ending] > 0.5

    @cached_property
    def texts(self) -> list[tuple[pl.Series, np.ndarray]]:
        """For each column that describes events: its distinct texts in lower case, and each event's place in them."""
        columns = [self.log.events[name] for name in ["activity", *self.changing[:_ATTRIBUTES]]]
        distinct = [(column, column.unique()) for column in columns if column.dtype == pl.String]
        return [
            (texts.str.to_lowercase(), column.replace_strict(texts, pl.int_range(len(texts), eager=True)).to_numpy())
            for column, texts in distinct
            if len(texts) <= _TEXT_VALUES
        ]

    @cached_property
    def final_values(self) -> list[tuple[str, pl.Series, pl.Series, np.ndarray]]:
        """Each column's last value and total: its name in words, the first value, the final one, and if they differ."""
        events, found = self.log.events, []
        for name in ["activity", *self.changing[:_ATTRIBUTES]]:
            column, first = events[name], events[name].gather(self.log.first)
            if column.dtype == pl.String or column.dtype.is_numeric():
                found.append((f"last {name!r}".replace("'activity'", "activity"), first, column.gather(self.log.last)))
            if column.dtype.is_numeric():
                total = np.add.reduceat(np.nan_to_num(as_numbers(column)), self.log.first)
                found.append((f"total of {name!r}", first, pl.Series(total)))
        differing = [(*entry, ~equal(*entry[1:]) & entry[2].is_not_null().to_numpy()) for entry in found]
        return [entry for entry in differing if entry[3].sum() >= MIN_CASES / 2]
