"""Domain rules: Declare constraints that any model's forecasts obey. See docs/little-data.md."""

from casecast.forecast.rules.mining import mine_rules
from casecast.forecast.rules.rulebook import Rules

__all__ = ["Rules", "mine_rules"]
