"""Dates as people write them, and the order of day and month that a column proves."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from casecast.errors import CasecastError, Doubt

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
PLAIN = "plain"  # the order of a date that can be read in one way only

_MONTHS = (
    "january januar janvier januari enero janeiro janner",
    "february februar fevrier februari febrero fevereiro",
    "march marz maerz mrz mars maart mrt marzo marco",
    "april avril abril",
    "may mai mei mayo maio",
    "june juni juin junio junho",
    "july juli juillet julio julho",
    "august aout augustus agosto",
    "september septembre septiembre setembro",
    "october oktober octobre octubre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dezembro",
)
_MONTH = {
    name[:length]: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_WEEKDAY = re.compile(
    r"^\(?(?:mon|tue|wed|thu|fri|sat|sun|son|die|mit|don|fre|sam|lun|martes|mardi|mer|mie|jeu|jue|ven|vie|sab|dim|dom"
    r"|maan|din|woe|vri|zat|zon|seg|ter|qua|qui|sex|(?:mo|di|mi|do|fr|sa|so|ma|wo|vr|za|zo)\b)[a-z-]*[.,]* +"
)
_NUMERIC = re.compile(r"([0-9]{1,4})([-/. ]) ?([0-9]{1,2})\2 ?([0-9]{1,4})\.?")
_CLOCK = re.compile(r"[\sT,]+(?:at )?[0-9]{1,2}[:.][0-9]{2}(?::.*|\s.*|[AaPpZ+-].*)?$")


def readings(text: str) -> dict[str, date]:
    """The days that a text can mean, by the order of its parts.

    >>> readings("4 März 2024"), list(readings("04/03/2024"))
    ({'plain': datetime.date(2024, 3, 4)}, ['day-first', 'month-first'])
    """
    text = re.sub("[年月]", "-", text[:60].lower()).rstrip("日")
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().strip())
    options: dict[str, tuple[str, str | int, str]] = {}
    if match := _NUMERIC.fullmatch(text):
        first, _, middle, last = match.groups()
        if len(first) == 4:
            options[PLAIN] = first, middle, last
        else:
            options = {DAY_FIRST: (last, middle, first), MONTH_FIRST: (last, first, middle)}
            options[YEAR_FIRST] = first, middle, last
    elif re.fullmatch(r"[a-z0-9 ,./-]+", text):
        numbers = re.findall("[0-9]+", text)
        names = [word for word in re.findall("[a-z]+", text) if word not in ("de", "of", "st", "nd", "rd", "th", "er")]
        if len(numbers) == 2 and len(names) == 1 and names[0] in _MONTH:
            day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
            options[PLAIN] = year, _MONTH[names[0]], day
    found = {}
    for order, (year, month, day) in options.items():
        if len(year) in (2, 4) and len(day) <= 2:
            century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
            with suppress(ValueError):
                found[order] = date(century + int(year), int(month), int(day))
    return found


def is_date(text: str) -> bool:
    """Whether a cell holds a date, with a time or without."""
    return len(text) < 60 and bool(readings(_CLOCK.sub("", text)))


def settle_order(dates: dict[str, dict[str, date]], column: str, hint: str | None) -> str | None:
    """The order that fits all the `readings` of a column; None if it does not matter. `hint` settles a doubt only."""
    open_ = {text: days for text, days in dates.items() if days and PLAIN not in days}
    if not open_:
        return None
    _refuse_half_converted(open_, [days[PLAIN] for days in dates.values() if PLAIN in days], column)
    proof = {
        order: next((text for text, days in open_.items() if order in days and other not in days), None)
        for order, other in ((DAY_FIRST, MONTH_FIRST), (MONTH_FIRST, DAY_FIRST))
    }
    year_first = all(YEAR_FIRST in days for days in open_.values())
    if year_first and hint == YEAR_FIRST:
        return hint
    if proof[DAY_FIRST] and proof[MONTH_FIRST]:
        raise CasecastError(
            f"Column {column!r} has the day first in {proof[DAY_FIRST]!r} and the month first in "
            f"{proof[MONTH_FIRST]!r}, so its other dates cannot be trusted. Export it again with one format."
        )
    order = next((order for order, text in proof.items() if text), None)
    example = next((text for text, days in open_.items() if days.get(DAY_FIRST) != days.get(MONTH_FIRST)), None)
    if year_first and hint is None and _span(open_.values(), order or DAY_FIRST) > 365 + 10 * _span(open_.values()):
        raise Doubt(
            f"In column {column!r}, {next(iter(open_))!r} could begin with the year, the day or the month. "
            "Say which: --time-format year-first, day-first or month-first.",
            "time_format",
            ORDERS,
        )
    if order or not example:
        return order
    if hint in (DAY_FIRST, MONTH_FIRST):
        return hint
    days = open_[example]
    raise Doubt(
        f"Column {column!r} does not show whether the day or the month comes first: {example!r} could be "
        f"{days[DAY_FIRST]:%d %B} or {days[MONTH_FIRST]:%d %B}. "
        "Say which: --time-format day-first or --time-format month-first.",
        "time_format",
        [DAY_FIRST, MONTH_FIRST],
    )


def _span(dates: Iterable[dict[str, date]], order: str = YEAR_FIRST) -> int:
    days = [days[order].toordinal() for days in dates if order in days]
    return max(days, default=0) - min(days, default=0)


def _refuse_half_converted(written: dict[str, dict[str, date]], plain: list[date], column: str) -> None:
    """A spreadsheet set to the other order turns the dates it can into wrong ones, and leaves the rest as text."""
    swappable = all(day.day <= 12 for day in plain) and sum(day.day != day.month for day in plain) >= 3
    if swappable and not any(DAY_FIRST in days and MONTH_FIRST in days for days in written.values()):
        raise CasecastError(
            f"Column {column!r} mixes real dates, all up to the 12th, with text such as {next(iter(written))!r}. "
            "A spreadsheet has probably swapped day and month in the real ones. Use the original export."
        )
