"""Fitting, and everything that follows from a fit without judging it."""
