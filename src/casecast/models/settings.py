"""Checking a model's numeric settings."""

from casecast.errors import CasecastError
from casecast.models.base import Model


def check_range(model: Model, setting: str, low: float, high: float, *, optional: bool = False) -> None:
    """Refuses a value outside the range, and a fraction where `low` is a whole number. `optional` allows None."""
    value, whole = getattr(model, setting), isinstance(low, int)
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, int if whole else int | float) or not low <= value <= high:
        kind = "whole number" if whole else "number"
        raise CasecastError(
            f"The {model.name} setting {setting!r} takes a {kind} from {low:g} to {high:g}, not {value!r}."
        )
