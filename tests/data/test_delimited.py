"""Every way of saving one table gives the same fit, in a small file and in one read by blocks."""

import gzip

import numpy as np
import pytest
from support import said, same_fit

import fitline as fl
from fitline.data import content as packing
from fitline.data.readers import text as reader
from fitline.data.table import blocks

HEADER = ["größe", "dose", "group"]


def cells(n):
    rng = np.random.default_rng(0)
    dose, group = rng.integers(1, 5000, n), rng.choice(["Male", "None", "Élève"], n)
    return [
        [f"{d / 700 + e:.2f}", str(d), str(g)]
        for d, g, e in zip(dose, group, rng.normal(size=n), strict=True)
    ]


def text(rows, separator=",", end="\n", header=HEADER):
    return "".join(separator.join(row) + end for row in [header, *rows])


def changed(rows, j, change):
    return [[change(cell) if k == j else cell for k, cell in enumerate(row)] for row in rows]


def total(rows):
    return [f"{sum(float(r[0]) for r in rows):.2f}", str(sum(int(r[1]) for r in rows)), "Total"]


def with_total(rows):
    return text([*rows, total(rows)])


def in_middle(rows, *extra):
    return text([*rows[: len(rows) // 2], *extra, *rows[len(rows) // 2 :]])


SAVED = {
    "semicolons and decimal commas": lambda r: text(changed(r, 0, lambda c: c.replace(".", ",")), ";"),
    "quoted decimal commas": lambda r: text(changed(r, 0, lambda c: '"' + c.replace(".", ",") + '"')),
    "tabs": lambda r: text(r, "\t"),
    "tabs as padding": lambda r: text(r, ",\t"),
    "pipes": lambda r: text(r, "|"),
    "aligned spaces": lambda r: text([[f"{c:>8}" for c in row] for row in r], " "),
    "padding": lambda r: text(r, " , "),
    "CRLF": lambda r: text(r, end="\r\n"),
    "CR": lambda r: text(r, end="\r"),
    "no last line end": lambda r: text(r).rstrip(),
    "BOM": lambda r: text(r).encode("utf-8-sig"),
    "UTF-16": lambda r: text(r, "\t", "\r\n").encode("utf-16"),
    "Windows-1252": lambda r: text(r).encode("cp1252"),
    "gzip": lambda r: gzip.compress(text(r).encode()),
    "Excel's sep line": lambda r: "sep=;\n" + text(r, ";"),
    "title": lambda r: "Trial of 2024,,\nExported from the lab\n\n" + text(r),
    "comments": lambda r: "# one, two, three\n# four\n" + in_middle(r, ["# a remark"]),
    "units": lambda r: text([["(cm)", "(mg)", ""], *r]),
    "notes below": lambda r: text(r) + "\nSource: the lab's own records,,\n",
    "total": with_total,
    "total called All": lambda r: with_total(r).replace("Total", "All"),
    "total without a label": lambda r: with_total(r).replace("Total", ""),
    "total and source": lambda r: with_total(r) + "Source: the lab,2024,\n",
    "total first": lambda r: text([total(r), *r]),
    "subtotals": lambda r: text(
        [row for k in range(0, len(r), 10) for row in [*r[k : k + 10], total(r[k : k + 10])]]
    ),
    "one total in the middle": lambda r: in_middle(r, total(r[: len(r) // 2])),
    "rounded means": lambda r: text([*r, [*(f"{float(c) / len(r):.0f}" for c in total(r)[:2]), "Mean"]]),
    "Markdown": lambda r: text([["", *row, ""] for row in [["---"] * 3, *r]], "|", header=["", *HEADER, ""]),
    "Qualtrics": lambda r: text(
        [["How tall?", "How much?", "Which?"], ['"{""ImportId"":""QID1""}"'] * 3, *r]
    ),
    "empty rows": lambda r: in_middle(r, [""], ["", "", ""]) + ",,\n\n",
    "empty columns": lambda r: text([["", *row, ""] for row in r], header=["", *HEADER, ""]),
    "repeated header": lambda r: in_middle(r, HEADER),
    "write.table's row names": lambda r: text([[f'"{k}"', *row] for k, row in enumerate(r, 1)], " "),
    "write.csv's row names": lambda r: text(
        [[f'"r{k}"', *row] for k, row in enumerate(r)], header=['""', *HEADER]
    ),
    "thousands and currency": lambda r: text(changed(r, 1, lambda c: f'"${int(c):,}"')),
    "percent": lambda r: text(changed(r, 0, lambda c: c + "%")),
    "typographic minus": lambda r: text(changed(r, 0, lambda c: c.replace("-", "−"))),
    "header in another case": lambda r: text(r, header=[" Größe", "DOSE ", "Group"]),
    "level in another case": lambda r: text([*changed(r[:5], 2, lambda c: c.lower() + " "), *r[5:]]),
    "level with a full stop": lambda r: text([*changed(r[:2], 2, lambda c: c + "."), *r[2:]]),
    "level in wide letters": lambda r: text(changed(r[:6], 2, lambda c: c.replace("e", "ｅ")) + r[6:]),
    "an unused messy column": lambda r: text(
        [[*row, '"two\nlines, ""quoted"""' if k % 7 else "8.O"] for k, row in enumerate(r)],
        header=[*HEADER, "note"],
    ),
    "missing markers": lambda r: in_middle(
        r, *([m, "5", "Male"] for m in (".", "NA", "", "#DIV/0!", "-", "n/a"))
    ),
}


@pytest.fixture(params=["small", "by blocks"])
def rows(request, monkeypatch):
    if request.param == "small":
        return cells(40)
    monkeypatch.setattr(reader, "HEAD_BYTES", 1 << 14)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 15)
    return cells(9000)


def fit(data):
    return fl.lm("größe ~ dose + group", data)


@pytest.mark.parametrize("how", SAVED)
def test_the_clean_files_result(how, rows, write):
    size, dose, group = zip(*rows, strict=True)
    clean = {"größe": list(map(float, size)), "dose": list(map(float, dose)), "group": group}
    same_fit(fit(write(SAVED[how](rows))), fit(clean))


@pytest.mark.parametrize(
    ("how", "words"),
    [("title", "above the table"), ("total", "of totals"), ("notes below", "below the table"),
     ("level in another case", "took"), ("percent", "not rescaled")],
)  # fmt: skip
def test_what_was_skipped_or_assumed_is_noted(how, words, rows, write):
    assert words in said(fit(write(SAVED[how](rows))))


@pytest.mark.parametrize(
    ("row", "words"),
    [(["8.O", "5", "Male"], 'line {} has "8.O"'), (["8", "5"], "line {} has 2 fields"),
     (["8", "5", "1", "Male"], "line {} has 4 fields"), (["8", "5", '"Male'], "opened on line {}")],
)  # fmt: skip
def test_a_bad_line_is_named(row, words, rows, write):
    with pytest.raises(fl.FitlineError, match=words.format(len(rows) // 2 + 2)):
        fit(write(in_middle(rows, row)))


def test_a_file_cut_short_is_refused(rows, write):
    with pytest.raises(fl.FitlineError, match="cut short"):
        fit(write(text(rows) + "3.1,4"))
    with pytest.raises(fl.FitlineError, match="truncated"):
        fit(write(gzip.compress(text(rows).encode())[:-30]))


def test_a_total_that_does_not_add_up_asks(write):
    path = write(text(cells(20)) + "1,2,Total\n")
    with pytest.raises(fl.FitlineError, match="--footer-rows 1"):
        fit(path)
    assert [fit(fl.read(path, footer_rows=k)).n for k in (1, 0)] == [20, 21]


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (b"", "a.csv", "is empty"),
        (b"y,x\n", "a.csv", "no rows"),
        (bytes(range(256)) * 9, "a.csv", "binary"),
        (b"<!DOCTYPE html><html>", "a.csv", "web page"),
        (b"y,x\n1,2\n", "a.xlsx", "is not one"),
        (b"PK\x03\x04 and no more", "a.xlsx", "damaged"),
        (b"PAR1\x15 and no more", "a.parquet", "damaged"),
        (b"$FL2 and no more", "a.sav", "damaged"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_table(content, name, words, write):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x", write(content, name))


def test_a_near_name_is_suggested(write):
    with pytest.raises(fl.FitlineError, match=r'Did you mean "table\.csv"'):
        fl.read(write("y\n1\n").with_name("tabel.csv"))


def test_a_gzip_bomb_is_refused(write, monkeypatch):
    monkeypatch.setattr(packing, "UNPACKED_FLOOR", 1 << 20)
    with pytest.raises(fl.FitlineError, match="unpacks past the limit"):
        fl.read(write(gzip.compress(b"1,2\n" * (1 << 23))))


def test_brackets_in_a_files_name_are_no_pattern(write):
    assert fit(write(text(cells(20)), "data [1].csv")).n == 20


@pytest.mark.parametrize("last", ["N", "average", "Max", "Total", "all"])
def test_a_level_that_ends_a_sorted_file_is_no_summary(last, write):
    rng = np.random.default_rng(0)
    for _ in range(30):
        rows = [
            [str(y), str(x), "A" if k < 10 else last] for k, (y, x) in enumerate(rng.integers(1, 8, (20, 2)))
        ]
        assert fit(write(text(rows))).n == 20


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name,x,y\nAl,1,2\nBo,2,4\nCy,3,5\nMax,2,9\n", {"name": 4, "x": 4, "y": 4}),
        ("g,x\na,1\nb,2\nc,4\nd,9\nSD,3.56\n", {"g": 4, "x": 4}),
        ("x,y\n1,2\n2,3\n4,8\n9,9\n\n4,5.5\n", {"x": 4, "y": 4}),
        ("Weight, kg;Height, cm\n1,5;2,5\n2,5;3,1\n3,5;4,7\n", {"Weight, kg": 3, "Height, cm": 3}),
        ("Body mass\n1.5\n2.5\n3.25\n", {"Body mass": 3}),
        (
            "state       x   y\nNew York    1   2\nOhio        2   3\nNorth Dakota  3   5\n",
            {"state": 3, "x": 3, "y": 3},
        ),
        ("# of kids,colour\n1,#ff0000\n2,#aaa\n4,#00ff00\n", {"# of kids": 3, "colour": 3}),
        (
            "x,note\n" + '1,"a long line, with commas\nand a long line, with commas"\n' * 5,
            {"x": 5, "note": 5},
        ),
    ],
    ids=range(8),
)
def test_typed_tables_keep_their_names_and_rows(content, expected, write):
    assert {row["name"]: row["n"] for row in fl.describe(write(content)).rows} == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [("year,income\n2020,1,200\n2021,1,350\n2022,2,100\n", "line 2 has one field more"),
     ("x,y,comment\n1,2,ok\n2,4\n3,5\n4,9\n", "line 3 has 2 fields")],
)  # fmt: skip
def test_rows_that_do_not_match_the_header(content, words, write):
    with pytest.raises(fl.FitlineError, match=words):
        fl.describe(write(content))


def test_nominal_codes_may_end_in_a_word(rows, write):
    coded = [[*row[:2], str(k % 2) if k < len(rows) - 3 else "other"] for k, row in enumerate(rows)]
    assert list(fit(fl.read(write(text(coded)), scales={"group": "nominal"})).coef)[2:] == [
        "group[1]",
        "group[other]",
    ]


def test_files_of_a_glob_must_share_their_decimal_mark(write):
    write("x,y\n1.5,2\n2.5,3\n", "a.csv")
    with pytest.raises(fl.FitlineError, match="differ in their decimal mark"):
        fl.read(write("x;y\n1,250;2\n2,500;3\n", "b.csv").with_name("*.csv"))
