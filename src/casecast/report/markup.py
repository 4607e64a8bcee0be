"""The templates. Whatever enters one is escaped, so a log's text stays text."""

import os
import re
from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from casecast.files import replacing

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_RTL = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # Hebrew, Arabic and the scripts between them
_RIGHT_TO_LEFT = re.compile(rf"{_RTL}(?:[ _\u200c-]?(?:{_RTL}|\d))*")
_DIRECTION_CONTROLS = re.compile(r"[\u202a-\u202e\u2066-\u2069]")
_FLAG = re.compile(r"(?<!\w)--[a-z][a-z-]+")  # a line must not break inside one
_LOADER = PackageLoader("casecast.report")


def isolated(text: str) -> str:
    """The text with its right-to-left names set apart, so that they cannot move the numbers beside them."""
    return _RIGHT_TO_LEFT.sub("\u2067\\g<0>\u2069", _DIRECTION_CONTROLS.sub("", text))


def _shown(value: Any) -> Any:
    """A value as it is read. One that must come back unchanged, as in a form, passes through the filter `e` first."""
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")  # pixels; other numbers arrive in words
    return isolated(_NOT_XML.sub(" ", value)) if type(value) is str else value


TEMPLATES = Environment(
    loader=_LOADER, autoescape=True, undefined=StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True
)

TEMPLATES.filters["with_flags"] = lambda text: Markup(_FLAG.sub(r"<code>\g<0></code>", str(escape(_shown(text)))))


def render(template: str, **values: Any) -> Markup:
    return Markup(TEMPLATES.get_template(template).render(values))


def asset(name: str) -> Markup:
    """A script or a style sheet, as it is."""
    return Markup(_LOADER.get_source(TEMPLATES, name)[0])


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def count(number: float) -> str:
    return f"{number:,.0f}"


def percent(share: float) -> str:
    return f"{share:.0%}"


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "case"), counted(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def minute(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M}"
