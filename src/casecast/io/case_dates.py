"""What each date column is to a case: a step that it takes once, the time of each of its rows, or bookkeeping."""

import re
from contextlib import suppress
from functools import cached_property

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.clocks import with_own_clock
from casecast.io.columns import FILLED, Columns
from casecast.io.dates import DAY_FIRST
from casecast.io.stray_dates import strays
from casecast.io.timestamps import read_times
from casecast.log.eventlog import DAY, HOUR, SECOND

_ROWS = 1_000  # about as many are looked at, in whole cases
_NEARLY_ALL = 0.9
_MOVING = 0.25  # the share of cases with several rows in which a date differs, from which it belongs to the row
_ENOUGH = 20  # rows, for a pattern in their dates to be no chance
_SPANS = 5  # different targets that a deadline may have
_SHARED = 5  # rows for each different value, from which a date is not one case's own
_YEARS, _WEEK = 3_650 * DAY, 7 * DAY
_NEWER = 0.65  # the mean rank, from 0 to 1 by age, of cases that lack a step only because they are not there yet
_CASE = "\0case"


def ticks_of(frame: pl.DataFrame, names: list[str], time_format: str | None) -> pl.DataFrame:
    """Date columns in microseconds, as evidence: a doubt about day and month is left for the reading to raise."""
    written, times = {name: with_own_clock(frame, name) for name in names}, {}
    for name in names:
        with suppress(CasecastError):
            times[name] = read_times(written[name], hint=time_format)
    order = next((found.format for found in times.values() if found.format), DAY_FIRST)
    for name in set(names) - set(times):
        with suppress(CasecastError):
            times[name] = read_times(written[name], hint=order)
    none = pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
    ticks = {name: times[name].instants.to_physical() if name in times else none for name in names}
    return pl.DataFrame({name: at.set(strays(at), None) if at.count() else at for name, at in ticks.items()})


def _share(truths: pl.Series) -> float:
    """Of the rows where it is known."""
    return int(truths.sum()) / max(truths.count(), 1)


class CaseDates:
    """The date columns of a table whose case is known. Their values are read only where headers leave a question."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.case = columns, columns.roles["case"]

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.columns.dated if name != self.case and not name.startswith("case:")]

    def of_kind(self, *kinds: str | None) -> list[str]:
        return [name for name in self.names if headers.date_kind(name) in kinds]

    @cached_property
    def rows(self) -> pl.DataFrame:
        whole = self.columns.whole
        some = whole.filter(whole[self.case].hash() % (whole.height // _ROWS + 1) == 0)
        return (some if some.height else whole).head(10 * _ROWS)

    @cached_property
    def at(self) -> pl.DataFrame:
        ticks = ticks_of(self.rows, self.names, self.columns.time_format)
        return ticks.with_columns(self.rows[self.case].alias(_CASE))

    def _by_case(self, *facts: pl.Expr) -> pl.DataFrame:
        return self.at.group_by(_CASE).agg(*facts).drop(_CASE)

    @cached_property
    def moving(self) -> list[str]:
        """The dates that belong to a row: nearly every row has one, and a case's rows differ in it."""
        counts = self._by_case(pl.len().alias("\0rows"), pl.col(self.names).drop_nulls().n_unique())
        counts = counts.filter(pl.col("\0rows") > 1)
        filled = [name for name in self.names if self.at[name].count() > FILLED * self.at.height]
        return [name for name in filled if _share(counts[name] > 1) > _MOVING]

    @cached_property
    def opening(self) -> str | None:
        """The step that nearly every case has first."""
        dates = [name for name in self.of_kind(None, "creation", "closing") if name not in self.moving]
        dates = [name for name in dates if self.at[name].count() > FILLED * self.at.height]
        dates = [name for name in dates if headers.date_kind(name) == "creation"] or dates
        earliest = self.at.select(pl.min_horizontal(dates)).to_series() if dates else None
        return max(dates, key=lambda name: _share(self.at[name] == earliest), default=None)

    @cached_property
    def steps(self) -> list[str]:
        """The dates that are events which a case has once, in their usual order. That order settles ties."""
        steps = self._steps()

        def follows(name: str, other: str) -> bool:
            return _share(self.at[name] > self.at[other]) > _share(self.at[name] < self.at[other])

        return sorted(steps, key=lambda name: sum(follows(name, other) for other in steps))

    def _steps(self) -> list[str]:
        dates = [name for name in self.of_kind(None, "creation", "closing") if name not in self.moving]
        if not self.opening:
            return dates
        dates = [name for name in dates if name == self.opening or not self._is_no_step(name)]
        endings = [name for name in dates if self._is_ending(name)]
        doubtful = [name for name in self.of_kind(None) if name != self.opening]
        return [n for n in dates if n not in doubtful or not any(self._outlasts(n, end) for end in endings if end != n)]

    def _is_no_step(self, name: str) -> bool:
        return self._is_deadline(name) or self._is_background(name) or self.is_load(name)

    def _is_background(self, name: str) -> bool:
        """Whether a date lies before the case and is not its own: many cases share it, or it is years earlier."""
        at, opening = self.at[name], self.at[str(self.opening)]
        shared = at.n_unique() * _SHARED <= min(at.count(), opening.n_unique())
        return _share(at < opening - (DAY if shared else _YEARS)) > _NEARLY_ALL

    def _is_deadline(self, name: str) -> bool:
        """Whether a date always lies one of a few fixed spans after the first, to the minute, as no real event does."""
        first, later = self.at[str(self.opening)], self.at[name]
        spans = (later - first).drop_nulls()
        timed = (first // (60 * SECOND) % 60).n_unique() > _SPANS
        fixed = len(spans) >= _ENOUGH and spans.n_unique() <= _SPANS and (spans > 0).all()
        return timed and fixed and not later.has_nulls()

    def is_load(self, name: str) -> bool:
        """Whether a date says when rows were copied: all have it, after their other dates, and many at once."""
        if (kind := headers.date_kind(name)) is not None:
            return kind == "load"
        others = [other for other in self.of_kind(None, "creation", "update") if other != name]
        if not others or self.at[name].has_nulls():
            return False
        at, finest = self.at[name], max(self.at[other].n_unique() for other in others)
        late = _share(at + DAY * (at % DAY == 0).all() >= self.at.select(pl.max_horizontal(others)).to_series())
        batched = (
            at.n_unique() <= finest / (_SHARED if (at % DAY != 0).any() else _ENOUGH) or at.n_unique() == 1 < finest
        )
        return late > _NEARLY_ALL and (batched or bool(re.search(r"\bload", headers.words(name))))

    def _is_ending(self, name: str) -> bool:
        """Whether the cases that lack a date are still open: its header says so, or they are the newer ones."""
        lacking = self.at[name].is_null()
        if not lacking.any() or headers.is_of_case(name, "closing"):
            return lacking.any()
        age = self.at[str(self.opening)].rank() / self.at.height
        return self.at.height >= _ENOUGH and float(age.filter(lacking).sum()) > _NEWER * int(lacking.sum())

    def _outlasts(self, name: str, ending: str) -> bool:
        """Whether open cases have a date too, although it follows their ending or lies past the export's end."""
        at, end = self.at[name], self.at[ending]
        if _share(at.filter(end.is_null()).is_not_null()) < _share(at.filter(end.is_not_null()).is_not_null()) / 2:
            return False
        known = self.at.select(
            pl.max_horizontal(pl.col(str(self.opening), ending, *self.of_kind("update")).max())
        ).item()
        planned = (at.filter(end.is_null()) > known + _WEEK).any()
        return planned or (_share(at >= end) > _NEARLY_ALL and (at >= end).count() >= 3)

    @cached_property
    def row_times(self) -> list[str]:
        """The dates that could say when a row's state began; the more there are, the greater the doubt."""
        dates = [name for name in self.moving if name in self.of_kind(None, "creation", "closing", "update")]
        dates = [name for name in dates if headers.rank(name, "timestamp") is not None or not self.is_load(name)]
        dates = [name for name in dates if not any(self.is_next(self.at[name], other) for other in dates)]
        if len(dates) < 2 or (named := self.columns.best_named("timestamp", dates)):
            return dates if len(dates) < 2 else named
        distinct = {name: self.at.n_unique([_CASE, name]) for name in dates}
        dates = [name for name in dates if distinct[name] >= _NEARLY_ALL * max(distinct.values())]
        if updates := [name for name in dates if headers.date_kind(name) == "update"]:
            # Nothing happens after the update that records it.
            update = max(updates, key=distinct.__getitem__)
            earlier = [n for n in dates if n not in updates and _share(self.at[n] <= self.at[update]) > _NEARLY_ALL]
            return earlier or [update]
        return self.columns.best_named("end", dates) or dates

    def is_next(self, values: pl.Series, time: str, of: pl.Series | None = None) -> bool:
        """Whether `values` are those that the next row of a case has in `of`, which by default is its `time`."""
        rows = self.at.select(_CASE, at=time, own=values, other=self.at[time] if of is None else of).sort("at")
        rows = rows.with_columns(next=pl.col("other").shift(-1).over(_CASE)).filter(pl.col("next") != pl.col("other"))
        return rows["own"].dtype == rows["next"].dtype and _share(rows["own"] == rows["next"]) > _NEARLY_ALL

    def first_seen_finished(self, time: str) -> float:
        """The share of finished cases whose earliest row, by `time`, is from after their last step."""
        later = [name for name in self.steps if name != self.opening]
        cases = self._by_case(pl.col(time).min().alias("seen"), pl.max_horizontal(later).max().alias("end"))
        return _share(cases["seen"] >= cases["end"])

    def repeated_after_end(self, time: str, state: str) -> float:
        """The share of finished cases that show their last state again, from their last step on."""
        later = [name for name in self.steps if name != self.opening]
        rows = self.at.select(_CASE, time=time, end=pl.max_horizontal(later).max().over(_CASE), state=self.rows[state])
        rows = rows.filter(pl.col("time") >= pl.col("end")).group_by(_CASE).agg(again=pl.len() > pl.n_unique("state"))
        return _share(rows["again"])

    def missing_creation(self, time: str, *, certain: bool) -> str | None:
        """The creation date of a case, if no row stands for it: the first is over an hour later, or is a change."""
        for name in self.of_kind("creation"):
            if headers.is_of_case(name, "creation") and name != time and name not in self.moving and time in self.names:
                lag = self._by_case((pl.col(time).min() - pl.col(name).min()).alias("lag"))["lag"]
                exact = (self.at[name] % DAY != 0).any()
                if _share(lag > (0 if certain else HOUR if exact else DAY)) > 0.5 and _share(lag >= 0) > _NEARLY_ALL:
                    return name
        return None
