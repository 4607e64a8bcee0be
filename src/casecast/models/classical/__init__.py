"""Models that count what followed like prefixes: Markov chains, the sequence tree and nearest neighbours."""
