"""Figures. Each module but `terminal` imports Matplotlib, which is slow to load."""
