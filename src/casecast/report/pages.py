"""A page: sections of sentences and figures, in one file that can reach nothing outside it."""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from casecast.report.figures import Figure
from casecast.report.markup import asset, render, write_text

if TYPE_CHECKING:
    from casecast.evaluation.backtest import Evaluation

_FRAME = Markup(
    '<iframe title="casecast report" sandbox="allow-scripts allow-downloads" srcdoc="{}" '
    'style="width: 100%; height: 44rem; border: 1px solid #d9dde3"></iframe>'
)


@dataclass(frozen=True)
class Section:
    title: str
    sentences: Sequence[str] = ()
    figures: dict[str, Figure] = field(default_factory=dict)


class Page(str):
    """The HTML of a report."""

    figures: dict[str, Figure]
    content: dict[str, Any]
    """The `heading`, `about` and `sections`, for another frame than this page's."""
    evaluation: "Evaluation | None" = None
    """The backtest that the page rests on. `forecast_page` takes it back, to spare another."""

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(self, path)

    def __repr__(self) -> str:
        return f"Page(figures: {', '.join(self.figures)})"

    def _repr_html_(self) -> str:
        # In a frame of its own, the page and a notebook cannot restyle each other.
        return str(_FRAME.format(str(self)))


def worklist_script() -> Markup:
    """It shows the data in the element `#data`, and `showWorklist(data)` replaces that in place."""
    return asset("words.js") + asset("case.js") + asset("worklist.js")


def hash_of(script: str) -> str:
    """What lets a script run under a Content-Security-Policy."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def page(
    kind: str, name: str, heading: str, about: str, sections: list[Section], template: str = "page.html", **values: Any
) -> Page:
    """`name` is the log's, `heading` is its main finding, and `about` says what it was made from."""
    script = worklist_script() if values.get("worklist") else ""
    sections = [section for section in sections if section.sentences or section.figures]
    html = render(
        template,
        title=f"{kind}: {name}" if name else kind,
        heading=heading,
        about=about,
        sections=sections,
        style=asset("figure.css") + asset("page.css"),
        script=script,
        script_hash=hash_of(script),
        **values,
    )
    made = Page(html)
    made.figures = {name: figure for section in sections for name, figure in section.figures.items()}
    made.content = {"heading": heading, "about": about, "sections": sections}
    return made
