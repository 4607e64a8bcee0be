"""Notes and progress bars, both on standard error."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

NAMED = 4  # names that one note lists
logger = logging.getLogger("casecast")
_display: ContextVar[Any] = ContextVar("display", default=None)
_muted: ContextVar[bool] = ContextVar("muted", default=False)
_collecting: ContextVar[tuple[int, list[str]] | None] = ContextVar("collecting", default=None)


def enumerated(names: Sequence[str]) -> str:
    """The first few names, for a note.

    >>> enumerated(["a", "b"]), enumerated("abcdef")
    ("'a' and 'b'", "'a', 'b', 'c', 'd' and 2 more")
    """
    *some, last = [*map(repr, names[:NAMED]), f"{len(names) - NAMED:,} more"][: len(names)]
    return f"{', '.join(some)} and {last}" if some else last


def note(message: str) -> None:
    """Says what was decided. The command prints it; Python logs it at INFO."""
    _say(logging.INFO, message)


def warn(message: str) -> None:
    """Says what was left out or is doubtful. Python shows it too, unless logging is set up otherwise."""
    _say(logging.WARNING, message)


def _say(level: int, message: str) -> None:
    if not _muted.get():
        logger.log(level, message)
        if (collecting := _collecting.get()) and level >= collecting[0]:
            collecting[1].append(message)


@contextmanager
def muted() -> Iterator[None]:
    """Drops the notes of inner work, such as the many fits of a backtest."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def collected(level: int = logging.WARNING) -> Iterator[list[str]]:
    """Also gathers the warnings of the work inside the block; with a lower `level`, its notes too."""
    messages: list[str] = []
    token = _collecting.set((level, messages))
    try:
        yield messages
    finally:
        _collecting.reset(token)


@contextmanager
def bars() -> Iterator[None]:
    """Draws a bar for each `stage` that runs inside the block."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    token = _display.set(Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def stage(title: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """A piece of long work. Yields `advance(steps=1, detail="")`."""
    display = _display.get()
    if display is None:
        yield lambda steps=1, detail="": None
        return
    if not display.tasks:
        display.start()
    task = display.add_task(title, total=total)
    try:
        yield lambda steps=1, detail="": display.update(task, advance=steps, description=f"{title} {detail}".strip())
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
