"""Measures of a fit, and the checks of its assumptions: one check a file."""
