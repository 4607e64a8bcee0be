"""`auto`: a search over the other models, and a blend of the best."""
