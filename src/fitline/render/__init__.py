"""The model summary, plots, reports and tables for publication."""
