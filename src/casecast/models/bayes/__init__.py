"""Discrete two-slice Bayesian networks: the one engine behind `hmm`, `pfa` and `dbn`."""
