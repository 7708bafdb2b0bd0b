"""A fit in sentences. Association is never worded as cause."""
