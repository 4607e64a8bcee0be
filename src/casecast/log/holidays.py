"""Holidays: a country's or region's, from the `holidays` package, or the dates in a file."""

import os
import re
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from casecast.errors import CasecastError, unknown

Holidays = str | tuple[str, ...]
"""A code such as "DE-BY", or ISO dates."""
MAX_BYTES = 1 << 20
_CODE = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,10})?")


def is_code(text: object) -> bool:
    return isinstance(text, str) and bool(_CODE.fullmatch(text))


def read_holidays(given: str | os.PathLike[str] | Iterable[str | date]) -> Holidays:
    """A checked code, or the dates of a list or a file. In a file, a name may follow each date, and # a comment."""
    if is_code(given):
        holidays_in(code := str(given).upper(), range(0))
        return code
    lines = _lines(Path(given).expanduser()) if isinstance(given, str | os.PathLike) else map(str, given)
    dates = set()
    for line in filter(None, (line.partition("#")[0].strip(' \t",;') for line in lines)):
        try:
            dates.add(date.fromisoformat(line[:10]).isoformat())
        except ValueError as error:
            raise CasecastError(
                f"The holiday {line[:40]!r} is not a date. Write one on each line, as 2025-12-25."
            ) from error
    return tuple(sorted(dates))


def _lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CasecastError(
            f"Cannot read the holidays in {path}: {error.strerror}. Give a file of dates, or a code such as DE-BY."
        ) from error
    if len(data) > MAX_BYTES:
        raise CasecastError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a file of holidays.")
    return data.decode("utf-8-sig", errors="replace").splitlines()


def holidays_in(given: Holidays, years: range) -> list[date]:
    """The holidays that fall in these years."""
    if not isinstance(given, str):
        return [day for day in map(date.fromisoformat, given) if day.year in years]
    import holidays

    country, _, region = given.partition("-")
    try:
        regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    except NotImplementedError as error:
        raise unknown("country code", country, holidays.list_supported_countries(include_aliases=False)) from error
    if region and region not in regions:
        raise unknown(f"region of {country} called", region, regions)
    return list(holidays.country_holidays(country, subdiv=regions.get(region), years=years))
