"""The error that a user can mend, and the checks that raise it."""

import difflib
import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class CasecastError(ValueError):
    """A mistake in the input. Its message names the cause and the mend; the command prints it and exits 2."""


class NotInstalled(CasecastError):
    """A library is missing, whatever the input. The message says how to install it."""


class Doubt(CasecastError):
    """A source can be read in several ways. Any of the `choices`, as the keyword `option` of `read_log`, settles it."""

    def __init__(self, message: str, option: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.option, self.choices = option, list(choices)


def unknown(kind: str, name: str, known: Iterable[str]) -> CasecastError:
    """The error for a name that is not among the known ones.

    >>> print(unknown("activity", "Aprove", ["Approve", "Reject"]))
    There is no activity 'Aprove'. Did you mean 'Approve'?
    """
    names = list(known)
    if near := difflib.get_close_matches(name, names, n=1):
        return CasecastError(f"There is no {kind} {name!r}. Did you mean {near[0]!r}?")
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return CasecastError(f"There is no {kind} {name!r}." + (f" Choose from: {listed}." if names else ""))


def check_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuses the first of `names` that is not among the known ones."""
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def require(module: str, extra: str) -> ModuleType:
    """Imports a module that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NotInstalled(
            f"This needs {module}, which comes with the '{extra}' extra. "
            f"In a clone of casecast, run: pip install '.[{extra}]'"
        ) from error
