"""`--where`: the rule that chooses which rows are read. It is parsed, and never run as code."""

import operator
import re
from collections.abc import Collection
from functools import reduce

import polars as pl

from casecast.errors import CasecastError
from casecast.io.rule_syntax import COMPARISONS, RuleParser
from casecast.io.table import Table, column_named
from casecast.io.timestamps import read_times
from casecast.io.values import as_numbers, as_text, folded
from casecast.log.read_options import ReadOptions

_EXAMPLES = "Field = Status, Type != Spam and (Amount > 1000 or Created >= 2024-01-01)"


class _Names(RuleParser[list[str]]):
    examples = _EXAMPLES

    def logic(self, word: str, terms: list[list[str]]) -> list[str]:
        return [name for names in terms for name in names]

    def condition(self) -> list[str]:
        name, _, _ = self.name("a column"), self.comparison(), self.name("a value")
        return [name]


class _Rows(RuleParser[pl.Series]):
    examples = _EXAMPLES

    def __init__(self, frame: pl.DataFrame, read_options: ReadOptions, hint: str | None) -> None:
        super().__init__(str(read_options.where))
        self.frame, self.read_options, self.hint = frame, read_options, hint

    def logic(self, word: str, terms: list[pl.Series]) -> pl.Series:
        return ~terms[0] if word == "not" else reduce(operator.and_ if word == "and" else operator.or_, terms)

    def condition(self) -> pl.Series:
        column = self.frame[column_named(self.name("a column"), self.frame.columns)]
        sign, value = self.comparison(), self.name("a value")
        compare = COMPARISONS[sign]
        if sign in ("=", "==", "!="):
            return compare(folded(as_text(column).fill_null("")), folded(pl.Series([value])).item())
        if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", value):
            return compare(as_numbers(column, self.read_options.decimal), float(value)).fill_null(False)
        times = read_times(column, self.read_options.timezone, hint=self.read_options.time_format or self.hint)
        limit = read_times(pl.Series([value]), times.zone).instants if re.match(r"[0-9]{4}-", value) else None
        if limit is None or limit.has_nulls():
            self.fail(f"{sign} must be followed by a number, or a date such as 2024-03-31")
        return compare(times.instants.to_physical(), limit.to_physical()[0]).fill_null(False)


def columns_in(rule: str, names: list[str]) -> list[str]:
    """Those of the columns that a rule reads."""
    return list(dict.fromkeys(column_named(name, names) for name in _Names(rule).parse()))


def meets(frame: pl.DataFrame, read_options: ReadOptions, hint: str | None = None) -> pl.Series:
    """For each row, whether it meets `read_options.where`. Capitals do not count, and an empty cell equals "".

    >>> meets(pl.DataFrame({"Field": ["status", "Owner", None]}), ReadOptions(where="Field != Status")).to_list()
    [False, True, True]
    """
    return _Rows(frame, read_options, hint).parse()


def selected(table: Table, read_options: ReadOptions, like: ReadOptions) -> Table:
    """The rows that meet the rule, if there is one. A rule that none meets is refused."""
    if not read_options.where:
        return table
    if not (kept := meets(table.frame, read_options, like.time_format)).any():
        name = columns_in(read_options.where, table.frame.columns)[0]
        held = as_text(table.frame[name]).drop_nulls().unique(maintain_order=True).head(8)
        raise CasecastError(
            f"No row meets --where {read_options.where!r}. Some values of {name!r}: {', '.join(held.str.head(40))}."
        )
    return table.filter(kept)


def remembered_rule(names: Collection[str], like: ReadOptions) -> str | None:
    """An earlier log's rule, if these columns are of the same kind of export, and include the rule's."""
    if not like.where or not all(name in names for name in ([like.activity] if like.activity else like.milestones)):
        return None
    known = {name.casefold() for name in names}
    return like.where if all(name.casefold() in known for name in _Names(like.where).parse()) else None
