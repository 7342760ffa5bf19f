"""Random functions that read and write Python's state, which also changes between their calls."""
