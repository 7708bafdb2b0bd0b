"""A file, and the same file padded with ordinary rows, are read alike."""

from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import close

import fitline as fl
from fitline.data.cells import census
from fitline.data.readers import text
from fitline.data.table import blocks

TOWNS = ["Basel", "Bern", "Zürich"]


def ordinary(count, start=0):
    return [
        (f"store {i}", TOWNS[i % 3], i * 7 % 31 + 1, 2 * (i * 7 % 31) + i * 5 % 13 + 4)
        for i in range(start, start + count)
    ]


def line(row):
    return ",".join(map(str, row))


def summary(label, rows, statistic):
    return line((label, "", *(statistic([row[j] for row in rows]) for j in (2, 3))))


# By name: the line, the observation that it holds, and words of the note on it.
ODD_ROWS = {
    "currency": ("kiosk,Bern,3,$17", ("kiosk", "Bern", 3, 17), "$ signs"),
    "thousands": ('mall,Bern,3,"1,200.5"', ("mall", "Bern", 3, 1200.5), "thousands"),
    "flag": ("kiosk,Bern,3*,17", ("kiosk", "Bern", 3, 17), "flags"),
    "marker": ("kiosk,Bern,3,n.d.", ("kiosk", "Bern", 3, None), '"n.d."'),
    "missing level": ("kiosk,NA,3,17", ("kiosk", None, 3, 17), '"NA"'),
    "a name like a total": ("Total Recall,Bern,3,17", ("Total Recall", "Bern", 3, 17), ""),
    "padding": (' kiosk , "Bern", 3 ,17', ("kiosk", "Bern", 3, 17), ""),
    "a cell of several lines": ('"a\nb,Bern,1,2\nc,Bern,1,2\n""d""",Bern,3,17', ("a", "Bern", 3, 17), ""),
    "inches": ('5" nail,Bern,3,17', ("nail", "Bern", 3, 17), ""),
    "ditto in an unused column": ('",Bern,3,17', ("kiosk", "Bern", 3, 17), ""),
    "comment": ("# checked", None, "comment"),
    "blank": (",,,", None, ""),
    "header": ("store,town,visits,sales", None, "repeated header"),
}
FOOTERS = {
    "none": (lambda rows: [], ""),
    "total": (lambda rows: [summary("Grand total", rows, lambda v: sum(filter(None, v)))], "totals"),
    "extremes": (
        lambda rows: [summary(f.__name__, rows, lambda v, f=f: f(filter(None, v))) for f in (min, max)],
        "totals",
    ),
    "source": (lambda rows: ["", "Source: the tills,,,"], "below the table"),
    "another table": (lambda rows: ["", "Costs", "item,2021,2022,2023", "rent,5,6,7"], "first table"),
}


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with (
        patch.object(blocks, "BLOCK_BYTES", 900),
        patch.object(text, "HEAD_BYTES", 600),
        patch.object(census, "MOST_CELLS", 40),
    ):
        yield


@settings(derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck))
@given(
    groups=st.lists(st.tuples(st.integers(3, 150), st.sampled_from(list(ODD_ROWS))), max_size=4),
    subtotals=st.booleans(),
    footer=st.sampled_from(list(FOOTERS)),
    end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
)
def test_wherever_the_odd_rows_fall(groups, subtotals, footer, end, encoding, write):
    rows, lines, words = [], ["store,town,visits,sales"], [FOOTERS[footer][1]]
    for size, name in [(12, "blank"), *groups]:
        typed, observation, note = ODD_ROWS[name]
        group = ordinary(size, len(rows))
        lines += [*map(line, group[:2]), typed, *map(line, group[2:])]
        group += filter(None, [observation])
        if subtotals:
            lines.append(summary(f"Total {len(rows)}", group, lambda v: sum(filter(None, v))))
        rows += group
        words.append(note)
    content = end.join([*lines, *FOOTERS[footer][0](rows), ""])
    model = fl.lm("sales ~ visits + town", write(content.encode(encoding)))
    _, town, visits, sales = zip(*rows, strict=True)
    clean = fl.lm("sales ~ visits + town", {"town": town, "visits": visits, "sales": sales})
    assert (model.n, model.n_dropped, list(model.coef)) == (clean.n, clean.n_dropped, list(clean.coef))
    close(list(model.coef.values()), list(clean.coef.values()), atol=1e-10)
    assert [word for word in words if word not in " ".join(model.notes)] == []


@pytest.mark.parametrize("padding", [10, 500])
@pytest.mark.parametrize(
    ("last", "words"),
    [
        (b"kiosk,Bern,3,1O", 'line {} has "1O"'),
        (b"kiosk,Bern,3,50%", "with %"),
        (b'kiosk,",3,17', "line {} has a ditto mark"),
        ("kiosk,Zürich,3,17".encode("cp1252"), "mixes UTF-8"),
        (b"Total,,99999,99999", "line {}, .* does not agree"),
        (b"\nitem,kind,cost,price\nrent,a,5,6\nfuel,b,5,7", "Another table seems"),
    ],
)
def test_a_late_fault_is_refused_alike(last, words, padding, write):
    lines = ["store,town,visits,sales", *map(line, ordinary(padding)), ""]
    with pytest.raises(fl.FitlineError, match=words.format(padding + 2)):
        fl.lm("sales ~ visits + town", write("\n".join(lines).encode() + last))


@pytest.mark.parametrize("padding", [5, 300])
def test_words_that_come_first_do_not_make_a_factor_of_later_numbers(padding, write):
    content = "x,y\n" + "pending,1\n" * padding + "".join(f"{k / 4},{k}\n" for k in range(padding + 9))
    with pytest.raises(fl.FitlineError, match='holds numbers, but line 2 has "pending"'):
        fl.lm("y ~ x", fl.read(write(content), header_row=1))


@pytest.mark.parametrize("padding", [5, 300])
def test_a_late_date_settles_the_order(padding, write):
    days = [f"{k % 12 + 1:02}/{k // 12 % 12 + 1:02}/2021" for k in range(padding)] + ["01/25/2021"]
    model = fl.lm("y ~ day", write("day,y\n" + "".join(f"{day},{k}\n" for k, day in enumerate(days))))
    assert "month first" in " ".join(model.notes)
