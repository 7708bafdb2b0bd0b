"""The words that call a row a summary of others, and the statistic that each names."""

import polars as pl

WORDS = {
    "sum": r"(?:sub-? ?|zwischen|gesamt)?(?:totals?|sum|result|summe|ergebnis)"
    r"|gesamt|totale|totaal|somme|suma|all|overall",
    "mean": "mean|average|avg|moyenne|mittelwert",
    "median": "median|50%",
    "sd": r"s\.?d|std|st\w*\.? ?dev\w*",
    "variance": "var|variance",
    "error": r"sem?|st\w*\.? ?err\w*",
    "min": "min|minimum",
    "max": "max|maximum",
    "range": "range",
    "count": "n|count",
    "other": r"%? ?cv ?%?|rsd|q[13]|25%|75%|iqr|mode|skew\w*|kurtosis",
}
_ANY = "|".join(WORDS.values())
# Only these are worth a pass over the table, unless it ends in one of the others.
SUSPECT = rf"(?i)\b(?:{WORDS['sum']}|{WORDS['mean']}|median|min|max|count)\b"
# Unlike "Max", "All" or "Total Recall", these hardly ever name an observation.
PLAIN = rf"(?i)(?:grand )?(?!all\b)(?:{WORDS['sum']}|{WORDS['mean']}|median)\W*(?:\(.*\))?"


def kinds_of(labels: pl.Series) -> pl.Series:
    """Null for an ordinary label. Else its word, with a * if more words name a group: "East Total"."""
    text = labels.str.strip_chars().str.to_lowercase()
    bare = text.str.extract(rf"^((?:grand )?(?:{_ANY}))\W*(?:\(.*\))?$")
    named = text.str.extract(rf"^({_ANY})\W+(?:\S+\s*){{1,4}}$").fill_null(
        text.str.extract(rf"^(?:\S+\s+){{1,4}}({_ANY})\W*$")
    )
    return bare.fill_null(named + "*")
