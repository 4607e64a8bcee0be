"""A figure: a drawing or a table, with a title and a sentence on how to read it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from markupsafe import Markup

from casecast.errors import CasecastError
from casecast.report.markup import asset, render, write_text


class Column:
    """A column of text or, with `words` to word them, of numbers. With `bars`, each number is drawn too."""

    def __init__(
        self, title: str, values: Iterable[Any], words: Callable[[Any], str] | None = None, *, bars: bool = False
    ) -> None:
        values = list(values)
        self.title, self.numeric = title, words is not None
        self.cells = ["" if value is None else (words or str)(value) for value in values]
        self.bars = [100.0 * value / (max(values) or 1) for value in values] if bars else None


@dataclass(frozen=True, repr=False)
class Figure:
    title: str
    note: str = ""
    table: list[Column] = field(default_factory=list)
    """The figure itself, or the numbers behind its drawing."""
    drawings: dict[str, Markup] = field(default_factory=dict)
    """SVG images, by level of detail."""
    wide: bool = False

    def __repr__(self) -> str:
        return f"Figure({self.title!r})"

    def __html__(self) -> Markup:
        return render("figure.html", figure=self)

    def _repr_html_(self) -> str:
        return f"<style>{asset('figure.css')}</style>{self.__html__()}"

    def _repr_svg_(self) -> str | None:
        return next(map(str, self.drawings.values()), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the figure as .html, or its drawing as .svg."""
        forms = {".html": f'<!doctype html><meta charset="utf-8">{self._repr_html_()}', ".svg": self._repr_svg_()}
        if (text := forms.get(Path(path).suffix.lower())) is None:
            suffixes = " or ".join(suffix for suffix, form in forms.items() if form)
            raise CasecastError(f"Cannot write this figure as {path}. End the name in {suffixes}.")
        write_text(text, path)


def top_note(shown: int, total: int, things: str) -> str:
    """Owns up to a table that is cut short."""
    return f" Showing the top {shown:,} of {total:,} {things}." if shown < total else ""
