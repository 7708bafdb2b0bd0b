"""Users' text stays text in every format, and no file is ever half written."""

import csv
import io
import json
import os
from html.parser import HTMLParser

import docx
import pytest
from support import SURVEY, TREES, simulated

import fitline as fl
from fitline.results import numbers

HOSTILE = "=1+<script>|\\x$a$&_%[b]*\x1b[31m"
DATA = simulated(40)
DATA[HOSTILE] = DATA["x"]
MODEL = fl.lm("y ~ . - x", DATA)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


RESULTS = {
    "model": lambda: MODEL,
    "anova": MODEL.anova,
    "vif": MODEL.vif,
    "table": lambda: fl.table(MODEL, MODEL),
    "cor": lambda: fl.cor(DATA),
    "cov": lambda: fl.cov(DATA),
    "describe": lambda: fl.describe(DATA),
    "crosstab": lambda: fl.crosstab({"a": [HOSTILE, "b"] * 4, "b": list("xxyyxyxy")}, "a", "b"),
}
OTHERS = {
    "check": MODEL.check,
    "advise": MODEL.advise,
    "tests": MODEL.tests,
    "boxcox": MODEL.boxcox,
    "test": lambda: MODEL.test("z = 0"),
    "means": lambda: MODEL.means("g"),
    "inverse": lambda: fl.lm("y ~ x", DATA).inverse(40),
    "blocks": lambda: fl.blocks("y", ["x", "z"], DATA),
}


@pytest.mark.parametrize("name", RESULTS)
def test_text_stays_text(name, tmp_path):
    result = RESULTS[name]()
    assert "\x1b" not in str(result) + result.to_markdown() + result.to_latex() + result.to_csv()
    page = Page(result._repr_html_())
    assert "script" not in page.tags
    assert HOSTILE[:-5] in page.text
    assert r"=1+&lt;script&gt;\|\\x\$a\$&amp;\_%\[b\]\*" in result.to_markdown()
    assert r"\textbackslash{}x\$a\$\&\_\%{[}b]{*}" in result.to_latex()
    cells = [cell for row in csv.reader(io.StringIO(result.to_csv())) for cell in row]
    assert "'" + HOSTILE[:-5] in " ".join(cells)
    assert not any(cell.startswith("=") for cell in cells)
    result.save(tmp_path / "a.docx")
    tables = docx.Document(tmp_path / "a.docx").tables
    assert any(HOSTILE[:-5] in cell.text for table in tables for row in table.rows for cell in row.cells)


@pytest.mark.parametrize("name", RESULTS | OTHERS)
def test_every_result_converts_and_saves(name, tmp_path):
    result = (RESULTS | OTHERS)[name]()
    assert json.loads(result.to_json()) == result.to_dict()
    assert len(result.to_polars()) == len(result.to_pandas()) > 0
    assert max(map(len, str(result).splitlines())) <= 80
    for ending in ("md", "tex", "html", "docx", "csv", "txt"):
        result.save(tmp_path / f"a.{ending}")
        assert (tmp_path / f"a.{ending}").stat().st_size > 20


def test_a_failed_write_leaves_the_old_file_whole(write, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = write("before", "a.md")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(fl.FitlineError, match="No space left"):
        MODEL.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["before"]


def test_no_output_overwrites_the_input(write):
    path = write(TREES.read_bytes())
    model = fl.lm("Volume ~ Girth", path)
    path.with_name("link.csv").symlink_to(path)
    for target in (path, path.with_name("link.csv")):
        for save in (model.save, model.report, model.predict_to, model.anova().save):
            with pytest.raises(fl.FitlineError, match="is an input file"):
                save(target)
    assert path.read_bytes() == TREES.read_bytes()


def test_numbers_never_round_to_a_false_impression():
    assert numbers.proportion(0.99996) == ".99996"
    assert numbers.p_value(0.04996) != numbers.p_value(0.05004)
    assert numbers.beside_error(1000000.123, 0.01) == "1000000.123"
    assert [numbers.number(value) for value in (1.5e-300, 2.5e12)] == ["1.500e-300", "2.500e+12"]


def test_a_publication_table():
    models = fl.lm("y ~ x", SURVEY), fl.lm("y ~ x + g", SURVEY, cluster="site")
    table = fl.table(*models, style="economics", labels={"x": "Dose (mg)"})
    slope = models[1].records()[1]
    assert table.header == ["", "(1)", "(2)"]
    assert [row[::2] for row in table.cells[:2]] == [
        ["Dose (mg)", f"{slope['estimate']:.2f}***"],
        ["", f"({slope['std_error']:.2f})"],
    ]
    assert "Reference levels: g = a" in table.note
    assert "classical in (1); clustered by site" in table.note
    assert fl.table(models[0]).header == ["Predictor", "B", "SE", "95% CI", "t", "p"]


@pytest.mark.parametrize(
    ("style", "limits"), [("apa", (0.05, 0.01, 0.001)), ("economics", (0.1, 0.05, 0.01))]
)
def test_stars(style, limits):
    model = fl.lm("y ~ factor(site) + w * g", SURVEY)
    assert len({sum(row["p_value"] < limit for limit in limits) for row in model.records()}) > 1
    table = fl.table(model, model, style=style)
    stars = {cells[0]: cells[1].count("*") for cells in table.cells}
    for row in table.rows[1 : len(model.coef)]:
        assert stars[row["label"]] == sum(row["p_value"] < limit for limit in limits)
    assert f"*p < {limits[0]}".replace("0.", ".") in table.note


def test_an_error_in_brackets_is_not_left_for_a_spreadsheet_to_negate():
    table = fl.table(fl.lm("y ~ x", SURVEY), style="economics", labels={"x": "β₁"})
    assert f",'{table.cells[1][1]}\n" in table.to_csv()
    assert r"$\beta$$_1$" in table.to_latex()
