"""Dates as people write them, counted in days since 1970-01-01."""

from datetime import datetime, timedelta

import polars as pl

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: str(k) for k, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)}
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|(?P<zone>[+-][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_CLEAR = (
    rf"(?P<year>[0-9]{{4}})[-/.](?P<month>[0-9]{{1,2}}|[a-z]{{3}})[-/.]{_DAY}",
    rf"{_DAY}\.?[- /]?{_NAME}[- /,]*{_YEAR}",
    rf"{_NAME} {_DAY},? {_YEAR}",
    r"(?P<year>[12][0-9]{3})-(?P<month>[01][0-9])(?P<day>)",
    rf"{_NAME}[- ](?P<year>[0-9]{{4}})(?P<day>)",
)
_ORDERED = {
    "dmy": rf"{_DAY}[-/.](?P<month>[0-9]{{1,2}})[-/.]{_YEAR}",
    "mdy": rf"(?P<month>[0-9]{{1,2}})[-/.]{_DAY}[-/.]{_YEAR}",
    "ymd": rf"(?P<year>[0-9]{{2}})[-/.](?P<month>[0-9]{{1,2}})[-/.]{_DAY}",
}
ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MIGHT_BE_DATE = r"[0-9][-/. ]?[0-9A-Za-z]+[-/., ]*[0-9]{2}|[0-9]{4}$"
SHORT_YEAR = r"^[0-9]{1,2}[-/. ][0-9A-Za-z]+[-/. ][0-9]{2}(?: |$)"


def _days(cells: pl.Series, pattern: str) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    parts = cells.str.extract_groups(f"^{pattern}{_TIME}$").struct.unnest()
    year = pl.col("year").cast(pl.Int32)
    # Two-digit years fall in 1969 to 2068, as in POSIX.
    year = pl.when(pl.col("year").str.len_bytes() == 2).then((year + 31) % 100 + 1969).otherwise(year)
    text = pl.format(
        "{}-{}-{}", year, pl.col("month").replace(_MONTH_NUMBERS), pl.col("day").replace("", "1")
    )
    afternoon = (pl.col("half") == "pm").cast(pl.Float64)
    hour = (
        pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * afternoon)
    )
    zone_sign = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    minutes = (hour - number("zone")) * 60 + number("minute") - zone_sign * number("zone_minute")
    date = text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    return parts.select(
        pl.when(hour <= 24).then(date + (minutes * 60 + number("second")) / 86400)
    ).to_series()


def to_days(cells: pl.Series, order: str | None) -> pl.Series:
    """Null where a cell is no date. Without `order`, only spellings that need none are read."""
    lower = cells.str.to_lowercase()
    days = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    for pattern in (*([_ORDERED[order]] if order else []), *_CLEAR):
        if days.null_count() > cells.null_count():
            days = days.fill_null(_days(lower, pattern))
    return days


def date_text(days: float) -> str:
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * 86400))
    except (OverflowError, ValueError):
        return f"day {days:g}"
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")
