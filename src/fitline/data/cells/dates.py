"""Dates and times as people write them. All count in days; dates since 1970-01-01."""

from datetime import datetime, timedelta

import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: str(k) for k, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_ZONES = dict.fromkeys(("", "z", "utc", "gmt", "wet"), 0.0) | {
    "bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11,
    "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_CLOCK = (
    r"(?P<hour>[0-9]{1,6}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?P<name>[a-z]{0,4}) ?(?:(?P<zone>[+-][0-9]{1,2}):?(?P<zone_minute>[0-9]{2})?)?(?: \(.*\))?"
_TIME = rf"(?:(?:t|,? +){_CLOCK} ?{_ZONE})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DURATION = rf"^(?P<sign>-?)(?:(?P<days>[0-9]+) days?,? \+?)?{_CLOCK}$"
MINUTES_FIRST = r"^([0-9]+:[0-5][0-9][.,][0-9]+)$"  # only seconds have decimals
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_CLEAR = (
    rf"(?P<year>[0-9]{{4}})[-/.](?P<month>[0-9]{{1,2}}|[a-z]{{3}})[-/.]{_DAY}",
    rf"{_DAY}\.?[- /]?{_NAME}[- /,]*{_YEAR}",
    rf"{_NAME} {_DAY},? {_YEAR}",
    r"(?P<year>[12][0-9]{3})-(?P<month>[01][0-9])(?P<day>)",
    rf"{_NAME}[- ](?P<year>[0-9]{{4}})(?P<day>)",
    rf"(?P<year>[12][0-9]{{3}})[- ]{_NAME}(?P<day>)",
)
_ORDERED = {
    "dmy": rf"{_DAY}[-/.](?P<month>[0-9]{{1,2}})[-/.]{_YEAR}",
    "mdy": rf"(?P<month>[0-9]{{1,2}})[-/.]{_DAY}[-/.]{_YEAR}",
    "ymd": rf"(?P<year>[0-9]{{2}})[-/.](?P<month>[0-9]{{1,2}})[-/.]{_DAY}",
}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MIGHT_BE_DATE = r"[0-9][-/. ]?[0-9A-Za-z]+[-/., ]*[0-9]{2}|[0-9]{4}$"
SHORT_YEAR = r"^[0-9]{1,2}[-/. ][0-9A-Za-z]+[-/. ][0-9]{2}(?: |$)"


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)


def _seconds() -> pl.Expr:
    """Since midnight, from the groups of _CLOCK."""
    half, hour = pl.col("half"), _number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Float64))
    return (hour * 60 + _number("minute")) * 60 + _number("second")


def _days(cells: pl.Series, pattern: str) -> pl.Series:
    parts = cells.str.extract_groups(pattern).struct.unnest()
    year = pl.col("year").cast(pl.Int32)
    # Two-digit years fall in 1969 to 2068, as in POSIX.
    year = pl.when(pl.col("year").str.len_bytes() == 2).then((year + 31) % 100 + 1969).otherwise(year)
    text = pl.format(
        "{}-{}-{}", year, pl.col("month").replace(_MONTH_NUMBERS), pl.col("day").replace("", "1")
    )
    named = pl.col("name").fill_null("").replace_strict(_ZONES, default=None, return_dtype=pl.Float64)
    zone_sign = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    ahead = (named + _number("zone")) * 3600 + zone_sign * _number("zone_minute") * 60
    date = text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    return parts.select(pl.when(_number("hour") <= 24).then(date + (_seconds() - ahead) / 86400)).to_series()


def duration_days(cells: pl.Series) -> pl.Series:
    """Times of day and durations; null where a cell is neither."""
    cells = (
        cells.str.to_lowercase().str.replace(MINUTES_FIRST, "0:${1}").str.replace(r"^0:([0-9]:)", "0:0${1}")
    )
    parts = cells.str.extract_groups(_DURATION).struct.unnest()
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    # Python and pandas write an hour before zero as "-1 day, 23:00:00".
    days = (
        pl.when(pl.col("days").is_null())
        .then(sign * _seconds() / 86400)
        .otherwise(sign * _number("days") + _seconds() / 86400)
    )
    return parts.select(pl.when(pl.col("hour").is_not_null()).then(days)).to_series()


def to_days(cells: pl.Series, order: str | None) -> pl.Series:
    """Null where a cell is no date. Without `order`, only spellings that need none are read."""
    lower = cells.str.to_lowercase()
    days = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    for pattern in (*([_ORDERED[order]] if order else []), *_CLEAR):
        whole = f"^{_WEEKDAY}{pattern}{_TIME}$"
        if days.null_count() > cells.null_count() and lower.str.contains(whole).any():
            days = days.fill_null(_days(lower, whole))
    return days


def time_note(name: str) -> str:
    return f"{name} holds times, which count in days: 12:00 is 0.5, and one hour is 1/24."


def date_text(days: float) -> str:
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * 86400))
    except (OverflowError, ValueError):
        return f"day {days:g}"
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")
