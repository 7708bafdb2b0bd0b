"""What instruments, agencies, survey tools and people put around a table."""

import bz2
import io
import lzma
import zipfile

import numpy as np
import pytest
from support import close, column, said

import fitline as fl

X, Y = [1.5, 2.25, 3.5, 4.75, 5.5, 7.25], [10.2, 11.9, 15.1, 17.4, 20.3, 23.8]


def rows(template="{x},{y}\n"):
    return "".join(template.format(k=k, x=x, y=y) for k, (x, y) in enumerate(zip(X, Y, strict=True), 1))


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


TABLE = "x,y\n" + rows()
WEATHER = """Somewhere
Location: 412300E 256700N, Lat 52.2 Lon -1.8, 84 metres
A * marks an estimate, and # an automatic sensor.
   yyyy  mm      x      y
              degC  hours
""" + rows("   2022   {k}   {x}   {y}\n")
READ_AS_CLEAN = {
    "a plate reader": "Version,3.11,\nPlate,1,\nFlashes,25,\nGain,80,\nCycles,4,\nShake,5,\n,,\nwell,x,y\n"
    + rows("A{k},{x},{y}\n"),
    "a logger": "Serial,1234\nInterval,10\nx,y\n" + rows(),
    "more settings than rows": "".join(f"Channel {c},{k}\n" for k, c in enumerate("ABCDEFGHIJKL"))
    + "well,x,y\n"
    + rows("A{k},{x},{y}\n"),
    "settings under a header of their own": "Setting,Value\nUser,lab\nGain,80\nRate,5\n\nwell,x,y\n"
    + rows("A{k},{x},{y}\n"),
    "a weather station": WEATHER.replace("3.5", "3.5*").replace("23.8", "23.8#  Provisional"),
    "Eurostat": "unit,geo\\TIME_PERIOD\tx \ty \n"
    + rows("PC,A{k}\t{x} \t{y} \n").replace("3.5 ", "3.5 ep")
    + "PC,B\t: c\t4 \n",
    "Stata's missing codes": TABLE + ".a,3\n4,.z\n",
    "write.table": "x,y\n" + rows("{k},{x},{y}\n"),
    "NUL padding": TABLE + "\0" * 5000,
    "NUL padding of UTF-16": (TABLE + "\0" * 50).encode("utf-16"),
    "a name that starts as zlib does": "x^2,x,y\n" + rows("x^{k},{x},{y}\n"),
    "SurveyMonkey": "Respondent ID,x,y\n,Response,Open-Ended Response\n" + rows("11{k},{x},{y}\n"),
    "Qualtrics' workbook": "ResponseId,x,y\nResponse ID,Age,Height\n" + rows("R_{k},{x},{y}\n"),
    "a second table": TABLE + "\nCosts\nitem,2022,2023\nrent,5,6\n",
    "a printout's pages": f"Trial, page 1\n\n{TABLE}\nTrial page 2\nx,y\n".replace("Trial, ", "Trial "),
    "later levels that start with a digit": "x,y,g\n"
    + rows("{x},{y},2nd dose\n").replace("2nd dose", "none", 2),
    "a remark between line breaks": "x,y,remark,k\n" + rows('{x},{y},"\nseen twice\n",{k}\n'),
    "ditto marks that end rows": "x,y,g\n" + rows('{x},{y},"\n').replace('"', "a", 1),
    "a Campbell logger": '"TOA5","Hill","CR1000","12","Std.32","CPU:a.CR1"\n"TIMESTAMP","RECORD","x","y"\n'
    '"TS","RN","Volts","Deg C"\n"","","Min","Avg"\n' + rows('"2024-01-0{k} 10:00:00",{k},{x},{y}\n'),
    "settings as wide as the table": "Instrument,M200\nWavelength,600\nFlashes,25\nGain,9\n\n" + TABLE,
    "stamps with spaces": "time,x,y\n" + rows("1{k} Mar 2021 10:00,{x},{y}\n"),
    "Qualtrics with short labels": 'x,y\nAge,Income\n"{""ImportId"":""QID1""}",\n' + rows(),
    "subtotals beside a rate": "g,x,y\n"
    + rows("a,{x},{y}\n").replace("15.1\n", "15.1\nEast Total,7.25,13.02\n")
    + "West Total,17.5,20.96\n",
    "a mean and SD under each group": "g,x,y\n"
    + rows("a,{x},{y}\n").replace("15.1\n", "15.1\nMean,2.42,12.4\nSD,1.01,2.49\n%CV,42,20\n")
    + "Mean,5.83,20.5\nSD,1.28,3.2\n%CV,22,16\n",
    "a very long cell": "x,y,essay\n" + rows("{x},{y},a\n").replace(",a", ',"' + "a " * 70_000 + '"', 1),
    "double spacing": TABLE.replace("\n", "\n\n"),
    "means under groups": "g,x,y\n"
    + rows("a,{x},{y}\n").replace("15.1\n", "15.1\nMean,2.42,12.4\n")
    + "Mean,5.83,20.5\n",
    "totals over groups": "g,x,y\nGrand total,24.75,98.7\nTotal A,7.25,37.2\n"
    + rows("a,{x},{y}\n").replace("15.1\n", "15.1\nTotal B,17.5,61.5\n"),
    "a total with a year": "year,g,x,y\n" + rows("2020,a,{x},{y}\n") + "2020,Total,24.75,98.7\n",
    "a median": "g,x,y\n" + rows("a,{x},{y}\n") + "Median,4.125,16.25\nN,6,6\n",
    "zip": zipped(**{"data/t.csv": TABLE, "__MACOSX/data/._t.csv": "junk", ".DS_Store": "junk"}),
    "bzip2": bz2.compress(TABLE.encode()),
    "xz": lzma.compress(TABLE.encode()),
}


@pytest.mark.parametrize("name", READ_AS_CLEAN)
def test_the_clean_files_result(name, write):
    model, clean = fl.lm("y ~ x", write(READ_AS_CLEAN[name])), fl.lm("y ~ x", {"x": X, "y": Y})
    close([model.n, *model.coef.values()], [6, *clean.coef.values()])


@pytest.mark.parametrize(
    ("name", "words"),
    [("a weather station", "flags (#"), ("a weather station", "provisional"), ("Eurostat", "flags (ep"),
     ("a second table", "--header-row 10"), ("write.table", "row names")],
)  # fmt: skip
def test_it_is_noted(name, words, write):
    assert words in said(fl.lm("y ~ x", write(READ_AS_CLEAN[name])))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TABLE + "5 m,3\n", '"5 m"'),
        ("x,y\n1.5,1\n2.5,2\n" + rows("<{x},{y}\n"), '"<1.5"'),
        ('x,y\n0.97,1\n1.02,2\n"1,046",3\n0.99,4\n', '"1,046", where the mark could be decimal'),
        (TABLE + "\nAnnual figures\n" + TABLE, "--footer-rows 8, or the second with --header-row 10"),
        ("x,y\n" + rows("{k},7{k},5\n"), "one field more"),
        ("g,x,y\nTotal,900,900\n" + rows("a,{x},{y}\n"), "line 2, .* does not agree"),
        (zipped(a=TABLE, b=TABLE), 'holds "a" and "b"'),
    ],
    ids=range(7),
)
def test_what_cannot_be_told_is_refused_by_name(content, words, write):
    with pytest.raises(fl.FitlineError, match=words):
        fl.lm("y ~ x", write(content))


def test_tables_with_one_header_are_pooled_on_request(write):
    path = write(TABLE + "\nThe other region\n" + TABLE)
    assert [fl.lm("y ~ x", fl.read(path, **o)).n for o in ({"footer_rows": 0}, {"footer_rows": 8})] == [12, 6]


@pytest.mark.parametrize(
    "labels",
    ['Response ID,Do you agree?,Your job\n"{""ImportId"":""a""}","{""ImportId"":""b""}",\n',
     "Response ID,Agreement,Job\n", "Who answered,Do you agree?,What is your job?\n"],
)  # fmt: skip
def test_label_rows_over_answers_in_words(labels, write):
    answers = "".join(
        f"R_{c},{['yes', 'no'][k % 2]},{['cook', 'clerk'][k // 6]}\n" for k, c in enumerate("abcdefghijkl")
    )
    assert fl.crosstab(write(f"ResponseId,Q1,Q2\n{labels}{answers}"), "Q1", "Q2").counts == [[3, 3], [3, 3]]


def test_a_first_row_with_levels_of_its_own_is_an_observation(write):
    assert fl.describe(write("arm,drug\ncontrol,none\n" + "treated,a\ntreated,b\n" * 5)).n == 11


def test_a_second_table_of_words_is_refused(write):
    with pytest.raises(fl.FitlineError, match="Another table"):
        fl.describe(write("sex,vote\n" + "m,yes\nf,no\n" * 6 + "\nKey\ncode,meaning\nm,male\n"))


def test_windows_1252_is_a_guess_and_says_so(write):
    path = write(("g,x,y\n" + rows("Москва,{x},{y}\n")).encode("cp1251"))
    assert "--encoding" in said(fl.describe(path))
    assert column(fl.describe(fl.read(path, encoding="cp1251")).rows, "levels")[0] == {"Москва": 6}


def test_stars_and_ratios_are_levels(write):
    found = fl.describe(write("hotel,dilution,mix\n" + "3*,1:10,70:30\n4*,1:20,50:50\n5*,1:40,50:50\n" * 4))
    assert column(found.rows, "scale") == ["nominal"] * 3


@pytest.mark.parametrize("n", [20, 60])
@pytest.mark.parametrize(
    "words", [["Poor", "Average", "Good"], ["Partial", "Total"], ["fine", "total loss", "on average"]]
)
def test_levels_that_sound_like_summaries_lose_no_rows(words, n, write):
    rng = np.random.default_rng(0)
    for _ in range(25):
        lines = [f"2023,{k * 2 // n},{rng.choice(words)},{rng.integers(1, 6)}\n" for k in range(n)]
        assert fl.describe(write("year,wave,rating,score\n" + "".join(lines))).n == n


@pytest.mark.parametrize(
    ("content", "n"),
    [
        ("smoker,cough\n" + "smoker,chronic\n" * 2 + "non-smoker,mild\nnon-smoker,no\n" * 3, 8),
        ("M,yes\nF,no\nM,no\nF,yes\n" * 5, 20),
        ("name,sex,score\nAnn,F,71\nBob,M,64\nAl,M,3\nCy,F,66\n\nDi,M,absent\nEd,M,65\nFa,F,90\n", 7),
        ("name,start,end\nAnn,2001,2003\nBo,2002,\n\nDi,2004,2010\nEd,2005,2006\n", 4),
    ],
    ids=range(4),
)
def test_rows_that_resemble_a_header_stay(content, n, write):
    assert fl.describe(write(content)).n == n
