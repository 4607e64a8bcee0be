"""Names in drawings, which cannot measure their own text."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

LINE_CELLS, MAX_LINES = 22, 3  # an East Asian letter takes two cells
NARROW, CAPITAL, WIDE = 0.56, 0.74, 1.0  # the widths of letters, about, as shares of the font's size


def text_width(text: str, font_size: float) -> float:
    """In pixels, erring on the wide side."""
    return font_size * sum(
        WIDE if cell_len(letter) > 1 or letter in "MWmw@%…" else CAPITAL if letter.isupper() else NARROW
        for letter in text
    )


def wrapped(names: Sequence[str]) -> list[list[str]]:
    """Each name in a few lines. A long one loses its middle, unless it would then read as another does.

    >>> wrapped(["Declaration for the trip checked by the administration and then approved by DIRECTOR"])
    [['Declaration for the', 'trip checked by the…', 'DIRECTOR']]
    """
    console = Console()
    whole = [[line.plain.strip() for line in Text(name).wrap(console, LINE_CELLS)] for name in names]
    short = [(lines[0], f"{lines[1]}…", lines[-1]) if len(lines) > MAX_LINES else tuple(lines) for lines in whole]
    alike = Counter(short)
    return [list(few) if alike[few] == 1 else lines for few, lines in zip(short, whole, strict=True)]
