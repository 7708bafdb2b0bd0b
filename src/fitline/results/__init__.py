"""The table type that every result is shown through, and the formats it is written in."""
