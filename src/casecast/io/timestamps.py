"""A column of times in any usual form, read in one way as a whole."""

import re
from dataclasses import dataclass

import polars as pl

from casecast.errors import CasecastError
from casecast.io.dates import DAY_FIRST, MONTH_FIRST, ORDERS, PLAIN, readings, settle_order
from casecast.io.table import sample
from casecast.io.zones import fitting_zone, localised
from casecast.log.eventlog import DAY

NAIVE, UTC = pl.Datetime("us"), pl.Datetime("us", "UTC")
MISSING = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", "-", "--", "?", r"\n"]  # in lower case
MISSING += ["0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000"]
# A step that has not happened: SAP's zeros and nines, or a word.
NOT_YET = (
    r"(?i)^(?:[0\s.,:/#-]+|99991231|pending|open|tb[acd]|not? (?:yet|set|started|done|date)|outstanding|waiting"
    r"|in progress|ongoing|offen|ausstehend|pendiente|pendente|en attente|en cours|openstaand)$"
)
CLOCK = (
    r"(?<hour>[0-9]{1,2})(?:[:.h](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?)"
    r"\s*(?:(?<half>[ap])\.?\s?m\.?|uhr|h)?"
)
_OFFSET = r"(?<sign>[+-])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?"
_PARTS = (
    rf"^(?<date>.*?[0-9].*?)(?:(?:[\s,]+(?:(?:at|um|à|om|às|a las|-)\s+)?|[t_:]){CLOCK}"
    rf"\s*(?<zone>[a-z]{{1,4}})?\s*(?:{_OFFSET})?(?:\s*[\[(].*[\])])?(?<year>\s[0-9]{{4}})?)?$"
)
_REWRITES = {
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])[t _]?([0-2][0-9]):?([0-5][0-9]):?([0-5][0-9])": "$1-$2-$3 $4:$5:$6",
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])($|\s)": "$1-$2-$3$4",
    r"^([0-9]{1,2}:[0-9:]+(?:\s?[ap]m)?),?\s+(.{6,})$": "$2 $1",
}
# Hours from UTC. Abbreviations with several common meanings (CST, IST) are missing on purpose.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "aest": 10, "aedt": 11, "brt": -3, "est": -5, "edt": -4, "cdt": -5, "mst": -7}
_ZONES |= {"mdt": -6, "pst": -8, "pdt": -7}
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{6})?")
_WHOLE = r"[0-9]+\.0|[1-9][0-9]{0,2}(?:[\s.,'’][0-9]{3}){2,}|[12]\.[0-9]{7,}[eE]\+?0?7"  # a number, as formatted
_NOT_YET = re.compile(NOT_YET)
_MOST_WORDS = 3  # different ones that may stand for "not yet" in a column of dates
_YEAR_1000 = -354_285 * DAY  # %Y also takes the 24 of 2024, which must not pass for the year 24
_REGULAR_OFFSET = "Z|[+-][01][0-9]:[0-5][0-9]"
_REGULAR = re.compile(
    r"(?:(?P<year>\d{4})(?P<a>[-/.])\d\d?(?P=a)\d\d?|\d\d?(?P<b>[-/.])\d\d?(?P=b)\d{4})"
    rf"(?:(?P<gap>[ T])\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<offset>{_REGULAR_OFFSET})?)?"
)


@dataclass(frozen=True, eq=False)
class Times:
    instants: pl.Series
    """In the local zone; null where a value is missing or cannot be read."""
    zone: str | None = None
    """The local zone, where it was given or the values show it."""
    format: str | None = None
    """The pattern or the order of day and month that was needed."""


def read_times(
    column: pl.Series, zone: str | None = None, time_format: str | None = None, hint: str | None = None
) -> Times:
    """The instants in a column of any type. `time_format` is obeyed; `hint` is one that is used where it fits.

    >>> read_times(pl.Series(["3/4/24 1:05 PM", "3/14/24 12:00 AM"])).instants.dt.to_string("%F %R").to_list()
    ['2024-03-04 13:05', '2024-03-14 00:00']
    """
    if isinstance(column.dtype, pl.Datetime) or column.dtype == pl.Date:
        if own := getattr(column.dtype, "time_zone", None):
            return Times(column.dt.cast_time_unit("us").dt.convert_time_zone(zone or own), zone or own)
        return _placed(column.cast(NAIVE), zone)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return _placed(pl.Series(column.name, [None] * len(column), NAIVE), zone)
    text = as_written(column)
    if time_format and time_format not in ORDERS:
        return _placed(_by_pattern(text, time_format), zone, time_format)
    if not time_format and hint and hint not in ORDERS and not _by_pattern(sample(text), hint).null_count():
        return _placed(_by_pattern(text, hint), zone, hint)
    if (counted := _from_numbers(text)) is not None:
        return _placed(counted, zone)
    if not holds_times(text, share=0.05, numbers=True):  # spares a wrongly chosen column the slow way below
        return _placed(text.clear(len(text)).cast(NAIVE), zone)
    if not sample(text).str.contains("[1-9]").all():  # marks for no date, such as ?, need not take the slow way
        text = text.set(~text.str.contains("[1-9]").fill_null(True), None)
    return _regular(text, zone, time_format) or _irregular(text, zone, time_format, hint)


def holds_times(column: pl.Series, share: float = 0.6, *, numbers: bool = False, compact: bool = False) -> bool:
    """Whether most values are dates, leaving aside those that stand for none.

    Unix times and spreadsheet serials count only with `numbers`; dates such as 20240131 with that or `compact`.
    """
    if isinstance(column.dtype, pl.Datetime) or column.dtype == pl.Date:
        return True
    if not (
        column.dtype in (pl.String, pl.Categorical, pl.Enum) or ((numbers or compact) and column.dtype.is_numeric())
    ):
        return False
    text = as_written(sample(column, 40))
    values = [value for value in text.to_list() if value.lower() not in MISSING and not _NOT_YET.match(value)]
    if len(words := {value for value in values if not re.search(r"\d", value)}) <= _MOST_WORDS:
        values = [value for value in values if value not in words]
    if all(_REGULAR.fullmatch(value) or ((numbers or compact) and _COMPACT.fullmatch(value)) for value in values):
        return bool(values)
    if numbers and _from_numbers(pl.Series(values)) is not None:
        return True
    likely = [v for v in values if 6 <= len(v) < 80 and re.search(r"\d\D+\d" if not numbers else r"\d\D*\d", v)]
    if len(likely) < share * len(values):
        return False
    return sum(bool(day and readings(day)) for day in _split(pl.Series(likely))["date"]) >= share * len(values)


def as_written(column: pl.Series) -> pl.Series:
    """Times as text, without what a spreadsheet or OData puts around their digits.

    >>> [as_written(pl.Series([text])).item() for text in ("20240131.0", "20,240,131", "2.0240131E+07", "/Date(17)/")]
    ['20240131', '20240131', '20240131', '17']
    """
    text = column.cast(pl.String)
    some = sample(text, 40).to_list()
    if any(value.startswith("/Date(") for value in some):
        return text.str.extract(r"^/Date\((-?[0-9]+)")
    if sum(bool(re.fullmatch(_WHOLE, value)) for value in some) <= len(some) / 10:
        return text
    digits = text.str.replace(r"\.0$", "").str.replace_all(r"[\s.,'’]([0-9]{3})\b", "$1")
    whole = digits.cast(pl.Float64, strict=False).round().cast(pl.Int64, strict=False).cast(pl.String)
    return whole.zip_with(text.str.contains(f"^(?:{_WHOLE})$").fill_null(False), text)


def _placed(parsed: pl.Series, zone: str | None, time_format: str | None = None) -> Times:
    if parsed.dtype == NAIVE:
        return Times(localised(parsed, zone or "UTC"), zone, time_format)
    return Times(parsed.dt.convert_time_zone(zone or "UTC"), zone, time_format)


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    mend = "Give day-first, month-first, year-first, or a pattern such as '%d/%m/%Y %H:%M'."
    if not re.search("%[YyFDs+]", pattern):
        raise CasecastError(f"{pattern!r} is not a time format. {mend}")
    pattern = re.sub(r"\.%f", "%.f", pattern)  # Python's fraction; to polars, %f counts nanoseconds
    try:
        parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise CasecastError(f"{pattern!r} is not a time format ({str(error).splitlines()[0]}). {mend}") from error
    return parsed.set((parsed.to_physical() < _YEAR_1000).fill_null(False), None)


def _from_numbers(text: pl.Series) -> pl.Series | None:
    """Unix times in the unit that puts them between 1973 and 2100, or a spreadsheet's days since 1899."""
    some = pl.Series([value for value in sample(text).to_list() if not _NOT_YET.match(value)], dtype=pl.String)
    probe = some.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if probe.count() <= len(probe) / 2 or some.str.contains(f"^{_COMPACT.pattern}$").sum() > 0.9 * len(some):
        return None
    size = probe.filter(probe > 0).median()
    if not isinstance(size, float):
        return None
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 25_569 < size < 73_050:
        return (((number - 25_569) * 86_400).round() * 1e6).cast(pl.Int64, strict=False).clip(0, 2**57).cast(NAIVE)
    for scale in (1e6, 1e3, 1, 1e-3):  # microseconds in the unit
        if 1e14 < size * scale < 4.1e15:
            return (number * scale).round().cast(pl.Int64, strict=False).clip(0, 2**57).cast(UTC)
    return None


def _regular(text: pl.Series, zone: str | None, order: str | None) -> Times | None:
    """The quick way, for a column that one numeric pattern fits throughout."""
    if not (shape := _REGULAR.fullmatch(text.drop_nulls()[0])):
        return None
    offsets = None
    if shape["offset"]:
        tails, text = text.str.tail(len(shape["offset"])), text.str.head(-len(shape["offset"]))
        distinct = tails.drop_nulls().unique()
        if not distinct.str.contains(f"^(?:{_REGULAR_OFFSET})$").all():
            return None
        seconds = [0 if t == "Z" else int(t[:3]) * 3600 + int(t[0] + t[4:]) * 60 for t in distinct]
        offsets = tails.replace_strict(distinct, seconds, return_dtype=pl.Int64) if len(seconds) > 1 else seconds[0]
    clock = f"{shape['gap']}%H:%M{':%S' * bool(shape['seconds'])}" if shape["gap"] else ""
    widths = text.str.len_bytes()
    if widths.min() == widths.max() and (digits := len(shape["fraction"] or ".") - 1) in (0, 3, 6):
        clock += f".%{digits}f" if digits else ""  # polars reads fields of fixed width several times as fast
    elif shape["seconds"]:
        clock += "%.f"
    fits = {}
    for name, letters in ({None: "Ymd"} if shape["year"] else {DAY_FIRST: "dmY", MONTH_FIRST: "mdY"}).items():
        pattern = (shape["a"] or shape["b"]).join(f"%{letter}" for letter in letters) + clock
        if (name is None or order in (None, name)) and not _by_pattern(sample(text), pattern).null_count():
            fits[name] = pattern
    if len(fits) != 1:
        return None
    [(name, pattern)] = fits.items()
    wall = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    if wall.null_count() > text.null_count() or (wall.to_physical() < _YEAR_1000).any():
        return None
    return _placed(wall, zone, name) if offsets is None else _with_offsets(wall.to_physical(), offsets, zone, name)


def _with_offsets(wall: pl.Series, offsets: pl.Series | int, zone: str | None, order: str | None) -> Times:
    """From microseconds on the wall clock and seconds ahead of UTC. A time without an offset is local."""
    read = wall.to_frame("wall").with_columns(offset=offsets)
    read = read.with_columns(instant=(pl.col("wall") - pl.col("offset").cast(pl.Int64) * 1_000_000).cast(UTC))
    complete = read["instant"].count() == wall.count()
    if complete and not zone:
        known = read.select("instant", "offset").drop_nulls()
        known = known.gather_every(known.height // 200 + 1).filter(pl.col("instant").dt.year().is_between(1901, 2099))
        zone = fitting_zone(known.rows()) if known.height else None
    instants = read["instant"].dt.convert_time_zone(zone or "UTC")
    if not complete:
        instants = instants.zip_with(instants.is_not_null(), localised(wall.cast(NAIVE), zone or "UTC"))
    return Times(instants.alias(wall.name), zone, order)


def _split(text: pl.Series) -> pl.DataFrame:
    plain = text.cast(pl.String).str.to_lowercase().str.strip_chars()
    for pattern, rewritten in _REWRITES.items():
        plain = plain.str.replace(pattern, re.sub(r"\$(\d)", r"${\1}", rewritten))
    parts = plain.str.extract_groups(_PARTS).struct.unnest()
    return parts.with_columns(pl.col("date") + pl.col("year").fill_null(""))


def _irregular(text: pl.Series, zone: str | None, order: str | None, hint: str | None) -> Times:
    """Clocks and offsets are read as columns. Days repeat, so each distinct one is read once."""
    parts = _split(text)
    dates = {day: readings(day) for day in parts["date"].drop_nulls().unique(maintain_order=True)}
    order = order or settle_order(dates, text.name, hint)
    days = {written: found.get(PLAIN) or found.get(order or DAY_FIRST) for written, found in dates.items()}

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half, hour = pl.col("half"), number("hour")
    on_dial = pl.when(hour <= 12).then(hour % 12 + (half == "p") * 12)
    hour = pl.when(half.is_null() | ((hour > 12) & (half == "p"))).then(hour).otherwise(on_dial)
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    fraction = pl.col("fraction").str.slice(0, 6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    day = pl.col("date").replace_strict(list(days), pl.Series(list(days.values()), dtype=pl.Date), default=None)
    named = pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Int64) * 3600
    given = (number("hours") * 3600 + number("minutes") * 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    sound = (seconds <= 86_400) & (number("minute") < 60) & (number("second") <= 60)
    sound &= pl.col("zone").is_null() | named.is_not_null() | pl.col("sign").is_not_null()
    read = parts.select(
        wall=pl.when(sound).then(day.cast(pl.Int64) * DAY + seconds * 1_000_000 + fraction),
        offset=pl.when(pl.col("sign").is_not_null()).then(given).otherwise(named),
    )
    return _with_offsets(read["wall"].alias(text.name), read["offset"], zone, order)
