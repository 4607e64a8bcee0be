"""Every split and sample of cases, and the scores of forecasts."""
