"""where, define, frequencies, lags and groups: steps added to a Source, after the passes that they need."""
