"""Associations between pairs of variables."""
