"""Survival analysis of cases: hazards and curves, and the one definition of open, stalled and closed."""
