"""The rule language for a case's outcome. A rule is parsed, and never run as code.

    duration > 200d             length >= 8                 count of "Send back" >= 2
    occurs "Send back"          starts with Submit claim    ends with Reject claim
    department = Research       amount > 1000               not A and (B or C)

Truth is 1, 0 or NaN for "not known", and `and`, `or` and `not` follow Kleene's logic of three values.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NoReturn
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from casecast.durations import parse_duration
from casecast.encoding.attributes import as_numbers
from casecast.errors import CasecastError, unknown
from casecast.io.rule_syntax import COMPARISONS, RuleParser
from casecast.log.eventlog import DAY, EventLog, microseconds
from casecast.storage import Stored


class Term(Stored):
    """A part of a rule."""

    def truth(self, log: EventLog, ended: np.ndarray) -> np.ndarray:
        """For each event, the truth as it then stood, given whether its case `ended` there."""
        raise NotImplementedError

    def atoms(self) -> Iterator["Term"]:
        yield self

    def check(self, log: EventLog) -> None:
        """Refuses a name that the log lacks."""


class Logic(Term):
    """`not` of one term, or `and` or `or` of several."""

    word: str
    terms: list[Term]

    def __init__(self, word: str, terms: list[Term]) -> None:
        self.word, self.terms = word, terms

    def truth(self, log: EventLog, ended: np.ndarray) -> np.ndarray:
        truths = np.array([term.truth(log, ended) for term in self.terms])
        if self.word == "not":
            return 1 - truths[0]
        if self.word == "and":
            return np.where((truths == 0).any(axis=0), 0, truths.min(axis=0))
        return np.where((truths == 1).any(axis=0), 1, truths.max(axis=0))

    def atoms(self) -> Iterator[Term]:
        for term in self.terms:
            yield from term.atoms()


class GrowingMeasure(Term):
    """A comparison of what can only grow as a case goes on: its duration, its length or an activity's count."""

    measure: str
    comparison: str
    limit: float
    activity: str | None

    def __init__(self, measure: str, comparison: str, limit: float, activity: str | None = None) -> None:
        self.measure, self.comparison, self.limit, self.activity = measure, comparison, limit, activity

    def truth(self, log: EventLog, ended: np.ndarray) -> np.ndarray:
        if self.measure == "duration":
            moments = log.ticks
            amount, limit = moments - moments[log.first][log.case_of], np.round(self.limit * DAY)
        else:
            counted = np.ones(len(log), int) if self.activity is None else log.codes([self.activity]) == 0
            total = counted.cumsum()
            amount, limit = total - (total - counted)[log.first][log.case_of], self.limit
        settled = amount >= limit if self.comparison in (">=", "<") else amount > limit
        return np.where(settled | ended, COMPARISONS[self.comparison](amount, limit), np.nan)

    def check(self, log: EventLog) -> None:
        if self.activity is not None and self.activity not in log.activities:
            raise unknown("activity", self.activity, log.activities)


class Endpoint(Term):
    """The activity that a case `starts` or `ends` with."""

    edge: str
    activity: str

    def __init__(self, edge: str, activity: str) -> None:
        self.edge, self.activity = edge, activity

    def truth(self, log: EventLog, ended: np.ndarray) -> np.ndarray:
        matches = log.codes([self.activity]) == 0
        return matches[log.first][log.case_of] * 1.0 if self.edge == "starts" else np.where(ended, matches, np.nan)

    def check(self, log: EventLog) -> None:
        if self.activity not in log.activities:
            raise unknown("activity", self.activity, log.activities)


class Label(Term):
    """A comparison of a column's last value in a case. It may change until the case ends."""

    column: str
    comparison: str
    value: str

    def __init__(self, column: str, comparison: str, value: str) -> None:
        self.column, self.comparison, self.value = column, comparison, value

    def truth(self, log: EventLog, ended: np.ndarray) -> np.ndarray:
        series = log.events.get_column(self.column, default=None)
        if series is None or series.null_count() == len(series):
            return np.full(len(log), np.nan)
        truths = self._compared(series, log.time_zone)
        latest = np.maximum.accumulate(np.where(np.isnan(truths), -1, np.arange(len(log))))
        return np.where(ended & (latest >= log.first[log.case_of]), truths[latest], np.nan)

    def _is_text(self, series: pl.Series) -> bool:
        return series.dtype in (pl.String, pl.Categorical, pl.Enum) and self.comparison in ("=", "==", "!=")

    def _compared(self, series: pl.Series, time_zone: str) -> np.ndarray:
        compare, limit = COMPARISONS[self.comparison], np.nan
        if self._is_text(series):
            return compare(series.cast(pl.String), self.value).cast(pl.Float64).to_numpy()
        if series.dtype in (pl.Datetime, pl.Date):
            zoned = getattr(series.dtype, "time_zone", None)
            values, limit = series.dt.epoch("us").to_numpy(), self._moment(time_zone if zoned else "UTC")
        elif series.dtype == pl.Duration:
            values, limit = as_numbers(series), parse_duration(self.value)
        else:
            values, limit = as_numbers(series), as_numbers(pl.Series([self.value]))[0]
            if np.isnan(limit):
                self._refuse("true or false" if series.dtype == pl.Boolean else "a number, such as 1000 or 2.5")
        return np.where(np.isnan(values), np.nan, compare(values, limit))

    def _moment(self, time_zone: str) -> int:
        try:
            moment = datetime.fromisoformat(self.value)
        except ValueError:
            self._refuse("a date, such as 2024-03-31")
        return microseconds(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(time_zone)))

    def _refuse(self, wanted: str) -> NoReturn:
        raise CasecastError(f"{self.column} {self.comparison} must be followed by {wanted}, not {self.value!r}.")

    def check(self, log: EventLog) -> None:
        if self.column not in log.attributes:
            raise unknown("column", self.column, log.attributes)
        series = log.events[self.column].drop_nulls()
        if self._is_text(series) and not (series.cast(pl.String) == self.value).any():
            common = series.cast(pl.String).alias("value").value_counts(sort=True)["value"].head(1000)
            raise unknown(f"value of {self.column} called", self.value, common)
        if series.dtype.is_nested() or np.isnan(self._compared(series, log.time_zone)).all():
            raise CasecastError(f"The column {self.column!r} holds nothing to compare with {self.value!r}.")


class Condition(Stored):
    """A parsed rule.

    >>> from casecast import generate_log
    >>> log = generate_log(5, finished=True)
    >>> rule = parse_condition('occurs Approve claim and not duration > 20d').check(log)
    >>> rule.activities, rule.truth(log).tolist()
    (['Approve claim'], [1.0, 0.0, 0.0, 1.0, 1.0])
    """

    text: str
    term: Term

    def __init__(self, text: str, term: Term) -> None:
        self.text, self.term = text, term

    def __str__(self) -> str:
        return self.text

    @property
    def columns(self) -> list[str]:
        """The label columns that it reads. They must not be features of a model that learns it."""
        return list(dict.fromkeys(atom.column for atom in self.term.atoms() if isinstance(atom, Label)))

    @property
    def activities(self) -> list[str]:
        named = (atom.activity for atom in self.term.atoms() if isinstance(atom, GrowingMeasure | Endpoint))
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def measures(self) -> list[str]:
        """Which of "duration", "length" and "count" it compares."""
        return list(dict.fromkeys(atom.measure for atom in self.term.atoms() if isinstance(atom, GrowingMeasure)))

    def check(self, log: EventLog) -> "Condition":
        """Refuses an activity, column or value that `log` lacks. Check against the log to learn from."""
        for atom in self.term.atoms():
            atom.check(log)
        return self

    def truth(self, log: EventLog, closed: np.ndarray | None = None) -> np.ndarray:
        """For each case 1 or 0; NaN if its label is missing, or it is not `closed` (default: all are) and undecided."""
        ended = np.zeros(len(log), dtype=bool)
        ended[log.last] = True if closed is None else closed
        return self.term.truth(log, ended)[log.last]

    def decided(self, log: EventLog) -> np.ndarray:
        """For each prefix 1 or 0 if the rule has that truth however the case goes on, and NaN while it is undecided."""
        return self.term.truth(log, np.zeros(len(log), dtype=bool))


class _Parser(RuleParser[Term]):
    examples = 'duration > 30d, occurs "Send back", ends with Reject claim, amount > 1000 and not team = Sales'

    def logic(self, word: str, terms: list[Term]) -> Term:
        return Logic(word, terms)

    def condition(self) -> Term:
        if self.take("occurs"):
            return GrowingMeasure("count", ">", 0, self.name("an activity"))
        for edge in ("starts", "ends"):
            if self.take(edge, "with"):
                return Endpoint(edge, self.name("an activity"))
        if self.take("count", "of"):
            activity = self.name("an activity")
            return GrowingMeasure("count", self.comparison(), self.number(), activity)
        if self.tokens[1:] and self.tokens[1] in COMPARISONS:
            if self.take("duration"):
                return GrowingMeasure("duration", self.comparison(), parse_duration(self.name("a duration")))
            if self.take("length"):
                return GrowingMeasure("length", self.comparison(), self.number())
        return Label(self.name("a condition"), self.comparison(), self.name("a value"))

    def number(self) -> int:
        word = self.name("a number")
        return int(word) if re.fullmatch("[0-9]{1,9}", word) else self.fail(f"{word!r} is not a whole number")


def parse_condition(text: str) -> Condition:
    """The rule that `text` states."""
    parser = _Parser(text)
    return Condition(parser.text, parser.parse())
