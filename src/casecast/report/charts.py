"""Charts as SVG. Series differ in shape and dash as well as in colour."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from casecast.report.axes import Axis
from casecast.report.labels import text_width
from casecast.report.markup import render

WIDTH, PLOT, LEFT, RIGHT, LINE = 420, 170, 48, 22, 18  # pixels
FONT = 12  # pixels
COLOURS = ["#1f5fa8", "#b4530a", "#1b7a5a", "#8a3f9e", "#a3243b", "#7a6a00"]
GREY = "#66707d"
DASHES = ["none", "8 3", "2 3", "8 3 2 3", "12 4"]
SHAPES = [
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M0-5L5 0L0 5L-5 0Z",
    "M0-5L4.5 4H-4.5Z",
    "M0 5L4.5-4H-4.5Z",
    "M-1.5-5h3v3.5H5v3H1.5V5h-3V1.5H-5v-3h3.5Z",
    "M-5-2H5V2H-5Z",
    "M-2-5H2V5H-2Z",
]
SQUARE = "M-3.5-3.5h7v7h-7Z"


@dataclass(frozen=True)
class Series:
    x: Iterable[float]
    y: Iterable[float | None]
    name: str = ""
    mark: Literal["line", "curve", "bars", "dots", "guide"] = "line"
    """A line has a dot at each point and a curve has none. A guide is a faint line to compare with."""
    ranges: Iterable[tuple[float, float]] = ()
    sizes: Iterable[float] = ()
    """Of dots, as multiples of the usual."""
    quiet: bool = False
    """Grey, as for a baseline."""


def chart(title: str, across: Axis, up: Axis, series: Sequence[Series]) -> dict[str, Markup]:
    """The `drawings` of a figure."""
    legend, (x, y) = {}, (0.0, 10.0)
    for number, one in enumerate(series):
        if one.name:
            width = 40 + text_width(one.name, FONT)
            x, y = (0.0, y + LINE) if x and x + width > WIDTH else (x, y)
            legend[number], x = (x, y), x + width
    top, span = y + LINE * bool(legend) + 16, WIDTH - LEFT - RIGHT

    def right(value: float) -> float:
        return LEFT + span * across.place(value)

    def down(value: float) -> float:
        return top + PLOT * (1 - up.place(value))

    layers, styled = [], 0
    for number, one in enumerate(series):
        grey, xs = one.quiet or one.mark == "guide", list(map(right, one.x))
        points = [(at, down(value)) for at, value in zip(xs, one.y, strict=True) if value is not None]
        layers.append(
            {
                "name": one.name,
                "mark": one.mark,
                "points": points,
                "sizes": [f"{size:.2f}" for size in one.sizes] or ["1"] * len(points),
                "ranges": [(at, down(low), down(high)) for at, (low, high) in zip(xs, one.ranges, strict=False)],
                "bar": 0.72 * span / (len(xs) + 0.2),
                "colour": GREY if grey else COLOURS[styled % len(COLOURS)],
                "dash": "4 4" if grey else DASHES[styled % len(DASHES)],
                "shape": SQUARE if grey else SHAPES[styled % len(SHAPES)],
                "legend": legend.get(number),
            }
        )
        styled += not grey
    drawing = render(
        "chart.svg",
        title=title,
        box={"width": WIDTH, "left": LEFT, "right": WIDTH - RIGHT, "top": top, "bottom": top + PLOT},
        across={"title": across.title, "ticks": [(right(value), label) for value, label in across.ticks.items()]},
        up={"title": up.title, "ticks": [(down(value), label) for value, label in up.ticks.items()]},
        layers=layers,
    )
    return {"chart": drawing}
