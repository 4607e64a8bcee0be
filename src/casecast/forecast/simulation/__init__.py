"""Synthetic logs from a model."""

from casecast.forecast.simulation.comparison import compared
from casecast.forecast.simulation.growth import simulate

__all__ = ["compared", "simulate"]
