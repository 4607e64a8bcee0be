"""The `casecast` command. It parses flags, calls the library and prints; it has no logic of its own."""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import typer

from casecast import progress
from casecast.cli.config import config_flag
from casecast.cli.flags import PlainHelpCommand, PlainHelpGroup, with_groups
from casecast.cli.imports import LightGbmWithoutAdapters, NumpyToolsOnUse
from casecast.cli.streams import guarded_streams
from casecast.errors import CasecastError

COMMANDS = {
    "Forecast": ["demo", "init", "forecast", "train", "predict", "evaluate", "next"],
    "Act on forecasts": ["explain", "workload", "unusual", "label", "rules", "simulate"],
    "Understand a log": ["profile", "causes", "drift", "automaton", "encode", "convert"],
    "Keep watch": ["serve", "renew"],
}
PANELS = {name: panel for panel, names in COMMANDS.items() for name in names}


def build_app(wanted: Collection[str] = ()) -> typer.Typer:
    """The app in which the `wanted` commands can run. Building flags is slow, so without any they are only listed."""
    app = typer.Typer(
        cls=PlainHelpGroup,
        help="Forecast the open cases of an event log. Start with: casecast demo",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name in wanted or PANELS:
        command = getattr(importlib.import_module(f"casecast.cli.commands.{name}"), name)
        register = app.command(name, cls=PlainHelpCommand, help=command.__doc__, rich_help_panel=PANELS[name])
        register(with_groups(command, config_flag(_commands)) if wanted else lambda: None)
    return app


def _commands() -> dict[str, Any]:
    return dict(typer.main.get_group(build_app(PANELS)).commands)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


@contextmanager
def _errors_in_a_line() -> Iterator[None]:
    try:
        yield
    except CasecastError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def run(arguments: list[str]) -> None:
    """Runs a command line. Always ends in `SystemExit`."""
    progress.logger.addHandler(notes := _Notes())
    progress.logger.setLevel(logging.INFO)
    try:
        with _errors_in_a_line(), progress.bars() if sys.stderr.isatty() else nullcontext():
            named = [word for word in arguments if not word.startswith("-")][:1]
            build_app(PANELS.keys() & named)(arguments, prog_name="casecast")
    finally:
        progress.logger.removeHandler(notes)
        progress.logger.setLevel(logging.NOTSET)


def main() -> None:
    sys.meta_path[:0] = LightGbmWithoutAdapters, NumpyToolsOnUse
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # threads that spin make a busy machine several times as slow
    bytes(30_000_000)  # glibc then keeps freed blocks up to this size, and need not map each array anew (mallopt(3))
    gc.set_threshold(400_000)  # imports make over 100,000 objects, and no garbage
    try:
        with _errors_in_a_line(), guarded_streams():
            run(sys.argv[1:])
    finally:
        gc.freeze()  # spares a last collection at exit
