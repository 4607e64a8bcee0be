"""The model file: its schema and its migrations. docs/developing.md has the rules for changing it."""

from casecast.storage.archive import dumps, load, save
from casecast.storage.components import Stored, constant, fitted

__all__ = ["Stored", "constant", "dumps", "fitted", "load", "save"]
