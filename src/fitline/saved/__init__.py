"""A model as versioned JSON. It holds summaries only: no rows of data, and no code.

Every stored key is written out in this package. Other keys need a new format number and a migration, since
the files in tests/saved must open for good.
"""
