"""Questions that are asked through a few fields, and answered by calls of the library."""
