"""Numbers as people read them. An undefined number is an empty string."""

import math
from collections.abc import Callable, Iterable


def _exponent(value: float) -> int:
    return int(f"{value:.3e}".partition("e")[2])


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only at extreme magnitudes."""
    if value is None or math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if -4 <= exponent < max(9, digits):
        return f"{value:.{max(0, digits - 1 - exponent)}f}"
    return f"{value:.{digits - 1}e}"


def beside_error(value: float | None, error: float | None, digits: int = 4) -> str:
    """`digits` digits, or as many more as it takes to show a difference of one standard error."""
    if not value or not error or not math.isfinite(value) or not math.isfinite(error):
        return number(value, digits)
    return number(value, min(16, max(digits, _exponent(value) - _exponent(error) + 2)))


def ratio(value: float | None, log_error: float | None) -> str:
    """Three digits, or as many more as show a difference of one standard error."""
    if value is not None and value >= 1e5:
        return f"{value:.1e}" if value < math.inf else "> 1e+308"
    is_fine = log_error is not None and 0 < log_error < 0.01
    return number(value, min(1 - _exponent(log_error), 15) if log_error and is_fine else 3)


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(low) or math.isnan(high):
        return ""
    error, larger = (high - low) / 4, max(abs(low), abs(high))

    def end(value: float) -> str:
        smaller_by = _exponent(larger) - _exponent(value) if value and math.isfinite(larger) else 0
        return beside_error(value, error, max(3, 4 - smaller_by))

    return f"[{end(low)}, {end(high)}]"


def statistic(value: float | None) -> str:
    if value is None or not abs(value) < 1e5:
        return number(value, 3)
    return f"{round(value, 2) + 0.0:.2f}"


def degrees(df: float | None) -> str:
    """Degrees of freedom, which need not be whole."""
    if df is None or math.isnan(df):
        return ""
    return f"{df:.0f}" if df >= 100 or abs(df - round(df)) < 0.005 else f"{df:.1f}"


def f_phrase(value: float, df: float, df_residual: float, p: float) -> str:
    if df_residual == math.inf:
        return f"χ²({df}) = {statistic(value) or 'undefined'}, {p_phrase(p)}"
    below = degrees(df_residual)
    return f"F({df}{f', {below}' if below else ''}) = {statistic(value) or 'undefined'}, {p_phrase(p)}"


def proportion(value: float | None, decimals: int = 3) -> str:
    """A number bounded by 1, without its leading zero, and never rounded up to a perfect 1."""
    if value is None or math.isnan(value):
        return ""
    while decimals < 6 and abs(value) < 1 and round(abs(value), decimals) == 1:
        decimals += 1
    text = f"{round(value, decimals) + 0.0:.{decimals}f}"
    return text.replace("0.", ".", 1) if abs(float(text)) < 1 else text


def p_value(value: float | None) -> str:
    if value is None or math.isnan(value):
        return ""
    if value < 0.001:
        return "< .001"
    # One more digit where rounding would hide which side of .05 the value is on.
    return proportion(round(value, 4), 4) if 0.0495 <= value < 0.05 else proportion(round(value, 3))


def p_phrase(value: float) -> str:
    text = p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}" if text else "p undefined"


def percent(share: float) -> str:
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{100 * share:.1f}%" if 0 < abs(share) < 0.01 or 0.99 < share < 1 else f"{100 * share:.0f}%"


def level_name(level: float) -> str:
    return f"{100 * level:g}%"


def exact(value: float) -> str:
    """A data value as it would be typed: 4 and not 4.0."""
    return str(int(value)) if abs(value) < 1e16 and value == int(value) else repr(float(value))


def strength(r: float) -> str:
    """The size of a correlation in a word; the cut-offs are in docs/correlation.md."""
    words = ((1 - 1e-12, "perfect"), (0.7, "strong"), (0.3, "moderate"), (0.1, "weak"))
    return next((word for least, word in words if abs(r) >= least), "negligible")


def alike(values: Iterable[float], digits: int = 3) -> Callable[[float], str]:
    """For a column: one number of decimals, which gives the least of them so many digits."""
    least = min((abs(value) for value in values if value and math.isfinite(value)), default=1.0)
    if not 1e-5 < least < 1e9:
        return lambda value: number(value, digits)
    return lambda value: fixed(value, max(digits - 1 - _exponent(least), 0))


def fixed(value: float | None, decimals: int) -> str:
    return "" if value is None or math.isnan(value) else f"{round(value, decimals) + 0.0:.{decimals}f}"


def as_written(value: str | float) -> str:
    return value if isinstance(value, str) else exact(value)
