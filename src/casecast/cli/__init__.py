"""The `casecast` command. It parses flags, calls the library and prints; it has no logic of its own."""

import importlib
import logging
import pkgutil
import sys
from contextlib import nullcontext

import typer

from casecast import progress
from casecast.cli import commands
from casecast.cli.flags import with_groups
from casecast.cli.lean import LeanLightGBM
from casecast.errors import CasecastError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Forecast the open cases of an event log. Start with: casecast demo",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name in [module.name for module in pkgutil.iter_modules(commands.__path__)]:
        command = getattr(importlib.import_module(f"casecast.cli.commands.{name}"), name)
        app.command(name)(with_groups(command))
    return app


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def run(arguments: list[str]) -> None:
    """Runs a command line. Always ends in `SystemExit`."""
    progress.logger.addHandler(notes := _Notes())
    progress.logger.setLevel(logging.INFO)
    try:
        with progress.bars() if sys.stderr.isatty() else nullcontext():
            build_app()(arguments, prog_name="casecast")
    except CasecastError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        progress.logger.removeHandler(notes)


def main() -> None:
    sys.meta_path.insert(0, LeanLightGBM)
    run(sys.argv[1:])
