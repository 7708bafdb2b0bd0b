"""Arrays in, arrays out. Nothing here knows about columns, files or formulas."""
