"""Which column names the case."""

import re

import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.case_dates import ticks_of
from casecast.io.columns import Columns
from casecast.io.table import OCEL, sample
from casecast.io.values import as_text

_BRIEF = 0.6  # a case's rows lie at most this far apart, as a share of how far rows drawn at random do
_DISTINCT_START = 0.4  # how much more often a history's usual first state is a case's first row than a later one
_CHANGING = 0.7  # the share of a history's rows that have another state than the row before
_LONGEST = 200  # rows that the mean history of states can have
_FEW_ROWS = 20  # in which it may be chance that no id repeats


def find_case(columns: Columns) -> str:
    """The case column. A table whose events belong to several objects each is refused."""
    if _lists_objects(columns) or _joins_cases(columns.frame[case := _best(columns)]):
        raise CasecastError(f"This table {OCEL}")
    return case


def _best(columns: Columns) -> str:
    """A column that numbers the rows is the case only if no other gathers them into histories."""
    filled = [name for name in columns.free if columns.whole[name].count()]
    filled = [name for name in filled if not _is_step(columns, name, filled)]
    best = columns.best_named("case", filled) or columns.best_named("case")
    if best and _rank(best[0]) <= headers.PLAIN_RANK:
        return _one(columns, [name for name in best if columns.repeats(name)] or best)
    named = [name for name in filled if headers.rank(name, "case") is not None and not columns.is_dated(name)]
    named = [name for name in named if columns.is_filled(name)] or named
    row_ids = columns.best_named("case", [name for name in named if not columns.repeats(name)])
    groups = [name for name in named if columns.repeats(name)]
    of_events = bool(columns.new_values()) or (columns.names_events() and not _is_like_a_list(columns))
    if row_ids and not of_events:
        groups = [name for name in groups if _outranks(columns, name, row_ids[0])]
        if not groups and _rank(row_ids[0]) >= headers.BARE_RANK:
            groups = [name for name in columns.repeating() if _is_history(columns, name)]
        return _one(columns, _likeliest(columns, groups) if groups else row_ids)
    if groups:
        return _one(columns, _likeliest(columns, groups))
    if row_ids and (columns.whole.height < _FEW_ROWS or _rank(row_ids[0]) < headers.BARE_RANK):
        return _one(columns, row_ids)
    return _by_content(columns, of_events, row_ids or best)


def _rank(name: str) -> int:
    return headers.rank(name, "case") or 0


def _is_step(columns: Columns, name: str, among: list[str]) -> bool:
    """Whether a header such as Vorgang, which can mean a case or a step, means the step: it has fewer values."""
    if headers.rank(name, "case") is None or headers.rank(name, "activity") is None:
        return False
    ids = [n for n in among if n != name and headers.rank(n, "case") is not None and columns.repeats(n)]
    most = max((columns.frame[other].n_unique() for other in ids), default=0)
    return bool(ids) and (not _has_digits(columns, name) or columns.frame[name].n_unique() < most)


def _has_digits(columns: Columns, name: str) -> bool:
    return as_text(sample(columns.frame[name])).str.contains(r"\d").any()


def _one(columns: Columns, candidates: list[str]) -> str:
    """Two ids of the same cases are no doubt. The one that people quote is taken."""
    if not candidates or not all(columns.are_alike(candidates[0], name) for name in candidates[1:]):
        raise columns.doubt("case", candidates)
    return next(filter(headers.is_key, candidates), candidates[0])


def _likeliest(columns: Columns, groups: list[str]) -> list[str]:
    """Of columns whose values repeat: ids rather than words, then the best named, then those of brief cases."""
    if len(groups) > 1:
        groups = [name for name in groups if _has_digits(columns, name)] or groups
        groups = columns.best_named("case", groups) or [name for name in groups if headers.is_label(name)] or groups
    if len(groups) > 1 and columns.whole.height >= _FEW_ROWS:
        groups = [name for name in groups if _is_brief(columns, name)] or groups
    return groups


def _by_content(columns: Columns, of_events: bool, row_ids: list[str]) -> str:
    repeating = columns.repeating()
    if not of_events and _is_like_a_list(columns):
        if histories := [name for name in repeating if _is_history(columns, name)]:
            return _one(columns, _likeliest(columns, histories))
        unique = [n for n in columns.free if n not in columns.dated and columns.is_filled(n) and not columns.repeats(n)]
        return unique[0] if unique[:1] == columns.names[:1] else _one(columns, unique or repeating)
    brief = [name for name in repeating if _is_brief(columns, name)]
    ids = [name for name in brief or repeating if headers.is_label(name) and columns.frame[name].n_unique() > 1]
    if not (brief or (of_events and ids) or row_ids):
        raise columns.doubt("case", repeating)
    return _one(columns, (ids if of_events else []) or brief or row_ids)


def _step_dates(columns: Columns) -> list[str]:
    return [name for name in columns.dated if headers.date_kind(name) in (None, "creation", "closing")]


def _is_like_a_list(columns: Columns) -> bool:
    """Whether the dates could be the steps of one case: several, and none called the row's time or its start."""
    dates = _step_dates(columns)
    timed = "timestamp" in columns.roles or columns.best_named("timestamp", dates)
    return len(dates) > 1 and not timed and not (columns.names_events() and columns.best_named("start", dates))


def _outranks(columns: Columns, group: str, row_id: str) -> bool:
    """Whether a column that repeats is the case, though another that is named like one numbers the rows."""
    if _rank(group) <= _rank(row_id) and (dates := _step_dates(columns)):
        opening = next((name for name in dates if headers.date_kind(name) == "creation"), dates[0])
        if not columns.varies(opening, group) and columns.frame[opening].n_unique() > 1:
            return True
    return (_rank(group) < _rank(row_id) and not _is_like_a_list(columns)) or _is_history(columns, group)


def _moments(columns: Columns) -> pl.Series:
    """Each row's place in time, by the date that best tells rows apart; without one, its place in the file."""
    dates = [columns.roles["timestamp"]] if "timestamp" in columns.roles else _step_dates(columns) or columns.dated
    if not dates:
        return pl.int_range(columns.frame.height, eager=True)
    date = max(dates, key=lambda name: columns.frame[name].n_unique())
    return ticks_of(columns.frame, [date], columns.time_format)[date].rank("ordinal").cast(pl.Int64)


def _is_brief(columns: Columns, name: str) -> bool:
    """Whether the rows of each value lie close together in time, as a case's do and a customer's do not."""
    groups = pl.DataFrame({"value": columns.frame[name], "at": _moments(columns)}).group_by("value")
    spans = groups.agg(span=pl.col("at").max() - pl.col("at").min(), size=pl.len())
    least = spans["size"] - 1  # the span of rows that are adjacent in time
    by_chance = least / (spans["size"] + 1) * (columns.frame.height + 1)  # and of rows drawn at random
    return spans.height > 1 and (spans["span"] - least).sum() < (_BRIEF * (by_chance - least)).sum()


def _is_history(columns: Columns, name: str) -> bool:
    """Whether the rows of each value start in one state and move on, as the tickets of one customer do not."""
    states = [columns.roles["activity"]] if "activity" in columns.roles else columns.named_activities()
    if not states or name in states or columns.frame[name].n_unique() < max(3, columns.frame.height / _LONGEST):
        return False
    rows = pl.DataFrame({"value": columns.frame[name], "state": columns.frame[states[0]], "at": _moments(columns)})
    rows = rows.drop_nulls().sort("at").with_columns(before=pl.col("state").shift().over("value"))
    first, later = rows.filter(pl.col("before").is_null())["state"], rows.drop_nulls()
    if later.height < len(first) / 2 or not later.height:
        return False
    usual = first.mode().sort()[0]
    if (first == usual).sum() / len(first) - (later["state"] == usual).sum() / later.height < _DISTINCT_START:
        return False
    return (later["state"] != later["before"]).sum() > _CHANGING * later.height or _is_brief(columns, name)


def _lists_objects(columns: Columns) -> bool:
    """OCEL as a table has no case, but a column for each type of object, with lists of objects in its cells."""
    if any(_rank(name) <= headers.PLAIN_RANK for name in columns.best_named("case")):
        return False
    objects = [name for name in columns.names if headers.rank(name.removesuffix("s"), "case") is not None]
    declared = any(name.startswith(("ocel:type:", "ocel:oid", "ocel:omap")) for name in columns.names)
    return declared or (bool(objects) and all(_holds_lists(columns.frame[name]) for name in objects))


def _joins_cases(column: pl.Series) -> bool:
    """Whether cells such as 'o1,o2' name several cases that also stand alone."""
    if column.dtype != pl.String or not (joined := column.str.contains("[,;]")).any():
        return False
    alone = set(column.filter(~joined))
    return any(alone.issuperset(re.split(r"\s*[,;]\s*", cell)) for cell in column.filter(joined))


def _holds_lists(column: pl.Series) -> bool:
    some = sample(column, 40)
    return some.dtype == pl.List or (
        some.dtype == pl.String and len(some) > 0 and some.str.contains(r"^[\[{].*[\]}]$").all()
    )
