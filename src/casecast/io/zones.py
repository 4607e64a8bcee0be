"""Time zones: checking a name, finding one that fits UTC offsets, and placing wall-clock times in one."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from casecast.errors import CasecastError, unknown

ZONE_KEY = "casecast:time_zone"  # in a Parquet file's metadata

# One zone for each widespread set of clock rules. Where several fit a log, the first is taken.
_COMMON = """UTC Europe/Berlin Europe/London Europe/Athens America/New_York America/Chicago America/Denver
America/Los_Angeles America/Sao_Paulo Europe/Moscow Asia/Dubai Asia/Karachi Asia/Kolkata Asia/Dhaka Asia/Bangkok
Asia/Shanghai Asia/Tokyo Australia/Sydney Australia/Brisbane Australia/Adelaide Australia/Darwin Pacific/Auckland
America/Halifax America/St_Johns America/Anchorage America/Mexico_City America/Santiago Asia/Jerusalem Africa/Cairo
Asia/Tehran Asia/Kabul Asia/Kathmandu Asia/Yangon""".split()  # noqa: SIM905


def _fixed(hours: int) -> str:
    return f"Etc/GMT{-hours:+d}"  # the sign of these names is the reverse of the offset's


# Offsets that are not whole hours, and a zone that has each all year.
_PART_HOURS = {"+03:30": "Asia/Tehran", "+04:30": "Asia/Kabul", "+05:30": "Asia/Kolkata", "+05:45": "Asia/Kathmandu"}
_PART_HOURS |= {"+06:30": "Asia/Yangon", "+08:45": "Australia/Eucla", "+09:30": "Australia/Darwin"}
_PART_HOURS |= {"-09:30": "Pacific/Marquesas"}
# And those that zones have only in part of the year.
_SEASONAL = {"-03:30": "America/St_Johns", "-02:30": "America/St_Johns", "+10:30": "Australia/Adelaide"}
_SEASONAL |= {"+12:45": "Pacific/Chatham", "+13:45": "Pacific/Chatham"}


def _offset(name: str) -> str | None:
    """An offset in any usual spelling as +05:30."""
    match = re.fullmatch(r"(?:UTC?|GMT)?([+-])([0-9]{1,2}):?([0-9]{2})?(?::00)?", name.strip().upper())
    return match and f"{match[1]}{match[2]:0>2}:{match[3] or '00'}"


def zone_of_offset(name: str) -> str:
    """A zone for instants that a table labels with an offset, which polars takes only in whole hours."""
    if (offset := _offset(name)) is None or offset.endswith(":00"):
        return zone_named(name)
    return (_PART_HOURS | _SEASONAL).get(offset, "UTC")


def zone_named(name: str) -> str:
    """The IANA name for what a user typed.

    >>> zone_named("europe/paris"), zone_named("UTC+2")
    ('Europe/Paris', 'Etc/GMT-2')
    """
    if name.strip().upper() in ("Z", "UT"):
        return "UTC"
    if offset := _offset(name):
        name = _fixed(int(offset[:3])) if offset.endswith(":00") else _PART_HOURS.get(offset, name)
    known = {zone.lower(): zone for zone in (_COMMON if name in _COMMON else sorted(available_timezones()))}
    if (zone := known.get(name.strip().lower().replace(" ", "_"))) and zone not in ("localtime", "Factory"):
        return zone
    near = [zone for key, zone in known.items() if key.endswith(f"/{name.lower()}")]
    if near:
        raise CasecastError(f"There is no time zone {name!r}. Did you mean {near[0]!r}?")
    raise unknown("time zone", name, known.values() if "/" in name else _COMMON)


def fitting_zone(moments: list[tuple[datetime, int]]) -> str:
    """The zone whose clocks agree with most of these instants and their offsets in seconds."""
    best, most = "UTC", 0
    for name in [*_COMMON, *(_fixed(hours) for hours in range(-12, 15) if hours)]:
        zone = ZoneInfo(name)
        agreed = sum(moment.astimezone(zone).utcoffset() == timedelta(seconds=offset) for moment, offset in moments)
        if agreed > most:
            best, most = name, agreed
        if most == len(moments):
            break
    return best


def localised(wall: pl.Series, zone: str) -> pl.Series:
    """Wall-clock times as instants. A time that came twice is the first; one that clocks skipped moves on an hour."""
    placed = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if placed.null_count() > wall.null_count():
        later = (wall + timedelta(hours=1)).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        placed = placed.zip_with(placed.is_not_null(), later)
    return placed
