"""Durations as people type and read them. Inside casecast every duration is a number of days."""

import re

from casecast.errors import CasecastError

UNITS = {"second": 1 / 86_400, "minute": 1 / 1_440, "hour": 1 / 24, "day": 1.0, "week": 7.0, "year": 365.25}
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}


def parse_duration(text: str) -> float:
    """The days in a text such as 30d, 12h or '2 weeks'.

    >>> parse_duration("36h")
    1.5
    """
    if match := re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([a-z]+?)s?\s*", text.lower()):
        unit = _SHORT.get(match[2], match[2])
        if unit in UNITS:
            return float(match[1]) * UNITS[unit]
    raise CasecastError(f"{text!r} is not a duration. Write a number and a unit: 90s, 45min, 12h, 30d, 2w or 1y.")


def suitable_unit(days: float) -> str:
    """The unit in which durations of about this size read best."""
    return next((unit for unit in ("day", "hour", "minute") if abs(days) >= 2 * UNITS[unit]), "second")


def in_words(days: float, unit: str | None = None) -> str:
    """A duration for people.

    >>> in_words(0.25), in_words(41.3), in_words(1, "day")
    ('6 hours', '41 days', '1 day')
    """
    unit = unit or suitable_unit(days)
    amount = days / UNITS[unit]
    number = f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.1f}".removesuffix(".0")
    return f"{number} {unit}{'' if number in ('1', '-1') else 's'}"
