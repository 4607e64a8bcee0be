"""What a log shows without a forecast: its profile, the causes of an outcome, and drift."""
