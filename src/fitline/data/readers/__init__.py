"""One format a file: each gives a Store of columns that are not yet judged."""
