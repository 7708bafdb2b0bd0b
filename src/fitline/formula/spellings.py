"""How statsmodels and R's packages spell what we have, and what to say of what we lack."""

import re

from fitline.formula.nodes import Call, Chain, Name, Node, Number, Text, Unary

SIGNS = {
    "**": "^", "×": "*", "−": "-", "–": "-", "—": "-", "‐": "-", "∼": "~", "˜": "~", "≤": "<=", "≥": ">=",
    "≠": "!=", "&&": "&", "||": "|",
}  # fmt: skip
_NUMPY = {
    "absolute": "abs", "arcsinh": "asinh", "ceil": "ceiling", "isnan": "is.na", "maximum": "pmax",
    "minimum": "pmin", "where": "ifelse",
}  # fmt: skip
_SETTINGS = {"include_intercept": "intercept", "reference": "ref", "decimals": "digits", "n": "k"}
# By how many operands each takes. They are read like our own, and then translated.
FOREIGN = {"C": (1, 2), "Q": (1,), "Treatment": (0, 1), "power": (2,), "square": (1,)}

_CONTRASTS = (
    'Factors have treatment contrasts, and relevel(g, "b") chooses the reference. For what other codings '
    "test, use anova(type=3), means() or contrasts(); to order the levels, levels= in fitline.read."
)
_INSTEAD = {
    "ln": "Write log(x).",
    "lg10": "Write log10(x).",
    "s cr cc te rcs lo": "For a smooth curve, write ns(x, df = 4).",
    "L l shift": "Write lag(x, 1).",
    "lead f F": "Write lag(x, -1).",
    "d D": "Write diff(x).",
    "Sum Helmert Poly Diff contr.sum contr.helmert contr.poly contr.treatment ordered": _CONTRASTS,
    "as.character astype i": "Write factor(x) for categories. Numbers need no conversion.",
    "quantile seq": "List the values, as in c(10, 20, 30). A spline's df puts its knots at quantiles.",
    "rank": 'For a test on ranks, use cor() with method="spearman".',
    "as.integer as.double int float": "Write as.numeric(x), or floor(x).",
    "if if_else case_when recode": "Write ifelse(test, yes, no).",
    "rowMeans rowSums sum MEAN average": "Write row_mean(a, b, c) or row_sum(a, b, c).",
    "isna isnull is.null complete.cases": "Write is.na(x).",
    "isin": 'Write x %in% c("a", "b").',
    "between": "Write x >= 1 & x <= 5.",
    "as.Date": 'Compare a date with text, as in day > "2024-01-31".',
    "interaction": "Write factor(a):factor(b).",
    "qlogis": "Write logit(x).",
    "zscore": "Write scale(x).",
    "Error": "Add the group as a factor, or pass cluster=.",
}
WORDS = {"and": "write & for and", "or": "write | for or", "not": "write ! for not"}
WORDS |= {"in": 'write x %in% c("a", "b")', "is": "write is.na(x), or == to compare"}


def our_function(name: str) -> str:
    bare = re.sub(r"^(np|numpy|math)\.", "", name)
    return name if bare == name else _NUMPY.get(bare, bare)


def our_setting(name: str) -> str:
    return _SETTINGS.get(name, name)


def instead_of(function: str) -> str | None:
    names = {function, function.rpartition(".")[2]}
    if function.isupper() and len(function) > 1:  # as in SPSS and spreadsheets
        names.add(function.lower())
    return next((advice for known, advice in _INSTEAD.items() if names & set(known.split())), None)


def translated(function: str, operands: list[Node]) -> Node | str:
    """One of the FOREIGN calls in our terms, or why it cannot be."""
    match function, operands:
        case "Q", [Text(name)]:
            return Name(name)
        case "Treatment", []:
            return Name("Treatment")
        case "Treatment", [Text() | Number() as level]:
            return Call("Treatment", level, ())
        case "C", [column] | [column, Name("Treatment")]:
            return Call("factor", column, ())
        case "C", [column, Call("Treatment", level)]:
            return Call("relevel", Call("factor", column, ()), (("ref", level),), 1)
        case "power" | "square", [base, *exponent]:
            both = (
                Unary("(", n) if isinstance(n, Chain | Unary) else n for n in (base, *(exponent or [_TWO]))
            )
            return Call("I", Chain(tuple(both), ("^",)), ())
    return 'Write Q("a name"), or `a name`.' if function == "Q" else _CONTRASTS


_TWO = Number(2.0, "2")
