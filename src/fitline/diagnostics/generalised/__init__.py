"""The checks of a generalised model."""
