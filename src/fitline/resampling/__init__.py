"""How well a model predicts rows that it has not seen, and how its estimates vary between samples."""
