"""The library's messages name flags, keywords and functions. On the page they name its controls."""

import re

from fitline.app.fields import OPTIONS

_FUNCTIONS = {
    "glm": "a generalised “Kind of model”",
    "lm": "“Kind of model: Linear”",
    "check": "the verdict",
    "advise": "the advice",
    "cor": "“Correlations”",
    "anova": "“ANOVA”",
    "means": "“Means and contrasts”",
    "contrasts": "“Means and contrasts”",
    "effects": "“Effects”",
    "classification": "“Classification”",
    "compare": "“Compare models”",
    "blocks": "“Blocks”",
    "inverse": "“Read x from y”",
    "recovery": "“Limits and recovery”",
    "limits": "“Limits and recovery”",
    "diff": "the form “Change”",
    "center": "the form “Centred”",
}
_OTHER_VALUES = {"ols": "The usual", "log": "The usual", "spearman": "Spearman", "error": "Refuse them"}
_FLAGS = "|".join(sorted((name.replace("_", "-") for name in OPTIONS), key=len, reverse=True))
_CHOICES = "|".join(choice for own in OPTIONS.values() for choice in own.choices if choice.isalpha())
_VERB = r"(?P<verb>\b(?:[Pp]ass|add) )?"
_MENTION = re.compile(
    rf"""(?P<aside>[ ]\((?:in[ ]Python,|--|at=)[^)]*\)|[ ]in[ ]the[ ]shell|(?<==)[ ](?:in|to)[ ]fitline\.read)
    |(?:glm\(\),[ ]or[ ](?=--family))
    |{_VERB.replace(" ", "[ ]")}(?:
        (?<![\w-])--(?P<flag>{_FLAGS})(?![\w-])(?:[ ](?:
            (?P<told>(?:(?!--(?!(?P=flag))|[.][ ][A-Z]).)+?)(?=[ ]\(in[ ]Python,[ ]\w+=[ ])
            |'(?P<shelled>[^']*)'
            |(?P<word>(?:{_CHOICES}|inf)\b|\S*[\d=](?:\S*[^\s.,])?|(?<=frequencies[ ])\S+$)
        ))?
        |(?<![\w(])(?P<keyword>{"|".join(OPTIONS)})=(?!=)
            (?:"(?P<text>.*?)"(?=[\s.,;)]|$)|'(?P<name>[^']*)'|\{{.*?\}}
            |(?:(?<=cv=)|(?<=folds=))(?P<count>\d+)|(?![\w-]))
    )
    |\b(?P<function>{"|".join(_FUNCTIONS)})\(\)
    |(?<=^In[ ])(?P<subject>where|weights)(?=,)
    |\bwrite[ ]factor\((?P<factor>[^()]+)\)
    |(?P<own>"[^"]*")""",
    re.VERBOSE,
)


def _control(name: str, value: str) -> str:
    option = OPTIONS[name.replace("-", "_")]
    label = option.label
    if shelled := re.fullmatch("'([^']*)'", value):
        value = shelled[1]
    if option.name in ("scales", "levels", "missing_values") and "=" in value:
        column, value = value.rsplit("=", 1)
        label = f"{label} of {column}"
    if option.name in ("decimal", "date_order", "encoding", "at") or value == "low,middle,high":
        value = ""  # these only show the flag's form
    words = option.choices.get(value) or _OTHER_VALUES.get(value, value)
    return f"“{label}: {words}”" if value else f"“{label}”"


def _reworded(found: re.Match[str]) -> str:
    if found["factor"]:
        return f"give {found['factor']} the form “As categories”"
    if found["subject"]:
        return _control(found["subject"], "")
    if name := found["flag"] or found["keyword"]:
        value = next(filter(None, found.group("told", "shelled", "word", "text", "name", "count")), "")
        verb = "" if not found["verb"] else "Set " if found["verb"][0].isupper() else "set "
        is_reversal = name == "define" and "reverse(" in found[0]
        return verb + ("“Worded the other way”" if is_reversal else _control(name, value))
    if not found["function"]:
        return found["own"] or ""
    words, before = _FUNCTIONS[found["function"]], found.string[: found.start()]
    return words[0].upper() + words[1:] if not before or before.endswith(". ") else words


def in_page_terms(text: str) -> str:
    """What stands in double quotes is the user's own, and stays as it is."""
    return _MENTION.sub(_reworded, text)
