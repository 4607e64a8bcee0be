"""From a model's distributions to the forecast columns: times, paths, deadlines and outcomes."""
