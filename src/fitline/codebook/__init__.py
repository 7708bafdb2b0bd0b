"""The codebook that describe() prints."""
