"""Forecasts of the whole caseload."""
