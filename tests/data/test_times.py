"""Dates, times of day and durations all count in days, from every kind of source."""

from datetime import date, datetime, time, timedelta

import pandas as pd
import pyreadstat
import pytest
from support import close, said

import fitline as fl

DAYS = [date(2020, 1, 1), date(2020, 4, 1), date(2021, 7, 1)]
NUMBERS = [(day - date(1970, 1, 1)).days for day in DAYS]


def values(data):
    """The three values of t, exactly, as its least, middle and greatest."""
    row = fl.describe(data, ["t"]).rows[0]
    return [row["min"], row["median"], row["max"]]


@pytest.fixture
def typed(write):
    return lambda *cells: write("t,y\n" + "".join(f'"{cell}",1\n' for cell in cells))


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["06:30", "12:00", "18:45"], [6.5, 12, 18.75]),
        (["12:30 AM", "9:00 am", "1:15 p.m."], [0.5, 9, 13.25]),
        (["0:00:36", "23:30:00", "50:15:00"], [0.01, 23.5, 50.25]),
        (["0 days 03:00:00", "1 day, 2:00:00", "2 days 00:30:00"], [3, 26, 48.5]),
        (["1:12.0", "6:00.0", "45:00.0"], [0.02, 0.1, 0.75]),
    ],
)
def test_times(cells, hours, typed):
    close(values(typed(*cells)), [hour / 24 for hour in hours])
    assert "count in days" in said(fl.describe(typed(*cells)))


@pytest.mark.parametrize(
    ("zone", "ahead"),
    [(" GMT+1", 1), (" UTC-05:30", -5.5), ("+0200", 2), ("Z", 0), (" EST", -5), (" GMT+0100 (CET)", 1)],
)
def test_zones(zone, ahead, typed):
    close(values(typed(*(f"{day} 06:00:00{zone}" for day in DAYS))), [n + (6 - ahead) / 24 for n in NUMBERS])


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["21.03.02", "21.03.15", "21.03.29"], "--date-order dmy or ymd"),
        (["21/03/02", "21/03/15", "21/03/29"], "--date-order dmy or ymd"),
        (["58:30", "59:10", "1:02:10"], "minutes and seconds"),
        (["2023-01-03", "2023-05-03", "13/03/2023", "17/03/2023"], "swapped day and month"),
        ([f"2023-06-1{k} 08:00 XYZ" for k in range(8)], "not a plain number, date or time"),
    ],
)
def test_what_cannot_be_told_is_refused(cells, words, typed):
    with pytest.raises(fl.FitlineError, match=words):
        values(typed(*cells))


def test_short_years_come_last_where_that_keeps_the_dates_together(typed):
    close(values(typed("01.01.20", "01.04.20", "15.04.20"))[:2], NUMBERS[:2])


def test_periods_are_their_first_days():
    periods = pd.PeriodIndex(DAYS, freq="Q")
    for data in (pd.DataFrame({"t": periods}), {"t": list(periods)}):
        close(values(data), NUMBERS)


def test_a_time_can_be_given_for_a_prediction(write):
    model = fl.lm("y ~ t", write("t,y\n06:00,1\n12:00,2\n18:00,3\n21:00,3.5\n"))
    close(model.predict({"t": ["15:00"]})["fit"], [2.5])


def test_a_workbooks_times_and_durations(tmp_path):
    import openpyxl

    for cells, hours in [
        ([time(6), time(12), datetime(1900, 1, 1, 2)], [6, 12, 26]),
        ([timedelta(hours=hour) for hour in (3, 26, 50.5)], [3, 26, 50.5]),
    ]:
        book = openpyxl.Workbook()
        for row in [["t", "y"], *([cell, 1] for cell in cells)]:
            book.active.append(row)
        book.save(tmp_path / "a.xlsx")
        close(values(tmp_path / "a.xlsx"), [hour / 24 for hour in hours])


@pytest.mark.parametrize(
    ("kind", "shown_as", "zero", "per_day"),
    [
        ("sav", "MOYR8", date(1582, 10, 14), 86400),
        ("sav", "QYR8", date(1582, 10, 14), 86400),
        ("sav", "DATETIME20", date(1582, 10, 14), 86400),
        ("sav", "TIME10", date(1970, 1, 1), 86400),
        ("dta", "%tdDD/NN/CCYY", date(1960, 1, 1), 1),
        ("dta", "%tcCCYY-NN-DD_HH:MM", date(1960, 1, 1), 86_400_000),
        ("dta", "%tcHH:MM", date(1970, 1, 1), 86_400_000),
        ("xport", "MONYY7", date(1960, 1, 1), 1),
    ],
)
def test_the_packages_formats(kind, shown_as, zero, per_day, tmp_path):
    frame = pd.DataFrame({"t": [float((day - zero).days * per_day) for day in DAYS]})
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "a", variable_format={"t": shown_as})
    close(values(tmp_path / "a"), NUMBERS)


@pytest.mark.parametrize(
    "cells", [["1987 Jan", "1987 Feb", "1988 Dec"], ["1987-January", "1987-feb", "1988-DEC"]]
)
def test_a_year_and_then_its_month_is_that_months_first_day(cells):
    days = [(date(*own, 1) - date(1970, 1, 1)).days for own in ((1987, 1), (1987, 2), (1988, 12))]
    read, plain = (fl.lm("y ~ x", {"y": [1.0, 3, 4], "x": x}) for x in (cells, days))
    assert read.coef["x"] == plain.coef["x"]
