"""The type of each stored attribute. As in a file, all its values decide it, whichever batch they came in."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Self

import polars as pl

from casecast.io.timestamps import MISSING, read_times
from casecast.io.values import CODE, DATED_SHARE, DIGITS, TRUTH, each_as_number, slips_tolerated

MAX_ATTRIBUTES = 1_000
ISO_DATE = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
FREE_CELLS, CELLS_PER_VALUE = 5_000_000, 20  # a log may have this many cells, or this many for each event and value
DECLARED = "declared"  # in place of a kind: the source says that the attribute is text, whatever it looks like
_PATTERNS = re.compile(f"(?P<code>{CODE})|(?P<integer>[+-]?[0-9]{{1,18}}$)|(?P<time>{ISO_DATE})")
_NATIVE = {pl.Int64: "integer", pl.Float64: "number", pl.Boolean: "truth", pl.Datetime: "time"}
_FITTING = {"integer": ["integer"], "number": ["integer", "number"], "truth": ["truth"], "time": ["time"]}


def _kinds_of(values: Iterable[str]) -> dict[str, str]:
    """What each value is on its own: missing, truth, code, integer, time, number or text."""
    kinds = {value: _kind_of(value) for value in values}
    if maybe := [value for value, kind in kinds.items() if kind == "number"]:
        kinds |= dict.fromkeys(compress(maybe, _numbers(pl.Series(maybe)).is_null()), "text")
    return kinds


@lru_cache(4_096)
def _kind_of(value: str) -> str:
    """A "number" only looks like one so far."""
    if (lower := value.lower()) in MISSING:
        return "missing"
    if lower in TRUTH:
        return "truth"
    if found := _PATTERNS.match(value):
        return str(found.lastgroup)
    return "number" if DIGITS.fullmatch(lower) else "text"


def _numbers(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.count() < text.count():  # some may have a currency, or marks between the thousands
        dressed = (numbers.is_null() & text.str.contains(r"^\D{0,4}\d[\d\W]*\D{0,3}$")).arg_true()
        numbers = numbers.scatter(dressed, each_as_number(text.gather(dressed))) if len(dressed) else numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def cast(text: pl.Series, kind: str, zone: str) -> pl.Series:
    """Text in an attribute's type; empty where a value does not fit it."""
    if kind == "integer":
        return text.cast(pl.Int64, strict=False)
    if kind == "number":
        return _numbers(text)
    if kind == "truth":
        return text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    if kind == "time":
        return iso_times(text, zone)
    return text


def iso_times(text: pl.Series, zone: str) -> pl.Series:
    """The values that are ISO 8601 times. Those without an offset are in `zone`."""
    instants = text.str.to_datetime("%+", time_unit="us", time_zone=zone, strict=False, cache=False)
    if instants.count() < text.count():  # no offset, or no seconds
        rest = text.set(instants.is_not_null() | ~text.str.contains(ISO_DATE).fill_null(False), None)
        instants = instants.fill_null(read_times(rest, zone).instants) if rest.count() else instants
    return instants


@dataclass(frozen=True)
class Tally:
    """For each attribute, how many of its values are of each kind."""

    counts: dict[str, dict[str, int]]

    @classmethod
    def of(cls, values: pl.DataFrame) -> Self:
        """From a table with each value's `name`, and the `value` as text."""
        return cls(_counted(values.group_by("name", "value", maintain_order=True).len().rows()))

    @classmethod
    def of_columns(cls, columns: Iterable[pl.Series]) -> Self:
        """The same as `of` gives once these columns are stored."""
        filled = [column for column in columns if column.count()]
        texts = {column.name: Counter(column.to_list()) for column in filled if column.dtype == pl.String}
        counts = _counted(
            [(name, *pair) for name, found in texts.items() for pair in found.items() if pair[0] is not None]
        )
        return cls({c.name: counts.get(c.name) or {_NATIVE[c.dtype.base_type()]: c.count()} for c in filled})

    def __add__(self, other: Self) -> Self:
        more = {name: dict(Counter(self.counts.get(name)) + Counter(kinds)) for name, kinds in other.counts.items()}
        return type(self)(self.counts | more)

    def __sub__(self, other: Self) -> Self:
        fewer = {name: dict(Counter(self.counts.get(name)) - Counter(kinds)) for name, kinds in other.counts.items()}
        return type(self)({name: kinds for name, kinds in (self.counts | fewer).items() if set(kinds) - {DECLARED}})

    def declaring(self, names: Iterable[str]) -> Self:
        """The tally in which these attributes are text from now on."""
        return self + type(self)({name: {DECLARED: 1} for name in names if self.types.get(name, "text") != "text"})

    @cached_property
    def types(self) -> dict[str, str]:
        return {name: _type_of(Counter(kinds)) for name, kinds in self.counts.items()}

    def misfits(self, name: str, kind: str) -> int:
        """How many of an attribute's values are left empty if it has this type."""
        fitting = [*_FITTING.get(kind, self.counts[name]), "missing"]
        return sum(count for own, count in self.counts[name].items() if own not in fitting)

    def loaded(self, events: int) -> dict[str, str]:
        """The types of the attributes that become columns: all but the rarest, where those would be nearly all empty.

        The least number of values doubles until the rest fit, so that the choice seldom changes as events arrive.
        """
        if len(self.counts) * events <= FREE_CELLS:
            return self.types
        filled, least = {name: sum(kinds.values()) for name, kinds in self.counts.items()}, 1
        cells = max(FREE_CELLS, CELLS_PER_VALUE * (events + sum(filled.values())))
        while events * sum(count >= least for count in filled.values()) > cells:
            least *= 2
        return {name: kind for name, kind in self.types.items() if filled[name] >= least}


def _counted(distinct: list[tuple[str, str, int]]) -> dict[str, dict[str, int]]:
    """The counts of kinds, from each attribute's different values and their counts."""
    kinds, counts = _kinds_of(value for _, value, _ in distinct), defaultdict[str, Counter[str]](Counter)
    for name, value, count in distinct:
        counts[name][kinds[value]] += count
    return {name: dict(found) for name, found in counts.items()}


def _type_of(kinds: Counter[str]) -> str:
    known = kinds.total() - kinds["missing"]
    if not known or kinds[DECLARED] or kinds["code"]:
        return "text"
    if (numbers := kinds["integer"] + kinds["number"]) and known - numbers <= slips_tolerated(known):
        return "number" if kinds["number"] else "integer"
    if kinds["time"] >= DATED_SHARE * known:
        return "time"
    return "truth" if kinds["truth"] == known else "text"
