"""Tables, paragraphs and figures for a paper."""

import re
import shutil
import subprocess
import warnings

import docx
import numpy as np
import polars as pl
import pytest
from support import EXAMPLES, OUTCOMES, SURVEY, TREES, close

import fitline as fl
from fitline.errors import MissingFontWarning
from fitline.render.plots import fonts

FRAME = pl.read_csv(SURVEY, null_values="NA")
LABELS = {"y": "Strain (points)", "x": "Work (hours)", "z": "Support"}
STEPS = fl.blocks("y", ["g", "x + z", "x:z"], SURVEY, labels=LABELS)
AWKWARD = '年齢 ð&%_#{}~^\\ Ærø "q" --x [*'


def five_models():
    formulas = "y ~ x", "y ~ x * g + z", "y ~ x + z | site", "y ~ x + (1 | site)"
    return [*(fl.lm(formula, SURVEY) for formula in formulas), fl.glm("I(y > 17) ~ x + g", SURVEY)]


def figures_in(text):
    return [float(found.replace("−", "-")) for found in re.findall(r"−?\d*\.?\d+", text.replace(",", ""))]


def assert_says(text, *values):
    """Each to the digits that are printed."""
    for value in values:
        assert any(abs(found - value) <= 0.03 * abs(value) for found in figures_in(text)), (value, text)


def test_a_word_table_is_set_as_apa_asks(tmp_path):
    fl.table(fl.lm("y ~ x + g", SURVEY), title="Strain at work", number=3).save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    number, title, *_, note = [paragraph for paragraph in document.paragraphs if paragraph.text]
    assert (number.text, number.runs[0].bold) == ("Table 3", True)
    assert (title.text, title.runs[0].italic) == ("Strain at work", True)
    assert next(run.text for run in note.runs if run.italic) == "Note."
    [table] = document.tables
    italic = [run.text for cell in table.rows[0].cells for run in cell.paragraphs[0].runs if run.italic]
    assert italic == ["B", "SE", "t", "p"]
    assert len({len(cell.text.split(".")[1]) for cell in table.columns[1].cells[1:]}) == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_compiles_within_the_text_whatever_the_names(tmp_path):
    tables = [fl.table(*five_models(), labels={"x": AWKWARD}, title=AWKWARD), fl.table(STEPS)]
    tables += [fl.table(fl.cor(EXAMPLES / "mtcars.csv")), fl.table(fl.describe(SURVEY, by="g"))]
    body = "".join(result.to_latex() for result in (*tables, STEPS.writeup()))
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{body}" + r"\end{document}"
    (tmp_path / "t.tex").write_text(source, "utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"in alignment" not in done.stdout  # how TeX tells of a table that is too wide


def test_a_hierarchical_table_holds_each_steps_gain():
    before, after = (fl.lm(formula, SURVEY).to_dict() for formula in ("y ~ g", "y ~ g + x + z"))
    gain = after["r_squared"] - before["r_squared"]
    text = str(fl.table(STEPS))
    assert (
        f"{gain:.3f}"[1:] in text and f"{gain / 2 / (1 - after['r_squared']) * (len(FRAME) - 5):.2f}" in text
    )
    assert "Work (hours) × Support" in text


def test_tables_of_correlations_and_of_the_sample():
    rows = fl.table(fl.cor(SURVEY, ["x", "y"])).cells
    r = np.corrcoef(FRAME["x"], FRAME["y"])[0, 1]
    close([figures_in(cell)[0] for cell in rows[1][1:4]], [FRAME["y"].mean(), FRAME["y"].std(), r], 0, 0.005)
    text = str(fl.table(fl.describe(FRAME.select("x", "h", "g"), by="g")))
    part = FRAME.filter(g="b")
    assert f"{part['x'].mean():.1f} ({part['x'].std():.1f})" in text
    assert f"{(part['h'] == 'yes').sum()} ({100 * (part['h'] == 'yes').mean():.1f}" in text


def test_keep_leaves_out_dummies_and_says_so():
    models = fl.lm("y ~ x", SURVEY), fl.lm("y ~ x + factor(site)", SURVEY)
    cells = fl.table(*models, keep=["x"]).cells
    assert [row[0] for row in cells[:2]] == ["x", "site"] and cells[1][1:] == ["No", "Yes"]
    with pytest.raises(fl.FitlineError, match="sight"):
        fl.table(*models, keep=["sight"])


def test_labels_reach_every_output_and_a_saved_model(tmp_path):
    data = fl.read(SURVEY, labels=LABELS, value_labels={"dose": {1: "Low", 2: "Middle", 3: "High"}})
    fl.lm("y ~ x + dose", data).save(tmp_path / "m.json")
    model = fl.load(tmp_path / "m.json")
    ticks = [tick.get_text() for tick in model.plot("coefficients").axes[0].get_yticklabels()]
    heat = [tick.get_text() for tick in fl.cor(data, ["z", "x", "y"]).plot().axes[0].get_yticklabels()]
    assert all("Work (hours)" in text for text in (str(fl.table(model)), ticks, heat))
    assert any("Middle" in tick for tick in ticks) and "hour" in model.writeup().results


@pytest.mark.parametrize("ending", ["md", "tex", "html"])
def test_documents_hold_no_hint_about_options(ending, tmp_path):
    model = fl.lm("y ~ x + m", SURVEY, missing="mean")
    assert "missing=" in str(model)
    fl.table(model).save(tmp_path / f"t.{ending}")
    model.writeup().save(tmp_path / f"w.{ending}")
    for name in "tw":
        assert not re.search(r"missing=|--\w", (tmp_path / f"{name}.{ending}").read_text("utf-8"))


@pytest.mark.parametrize(
    ("formula", "effect"),
    [
        ("Volume ~ Girth", lambda b: b),
        ("log(Volume) ~ Girth", lambda b: 100 * np.expm1(b)),
        ("log10(Volume) ~ Girth", lambda b: 100 * (10**b - 1)),
        ("Volume ~ log(Girth)", lambda b: b * np.log(1.1)),
        ("Volume ~ log2(Girth)", lambda b: b * np.log2(1.1)),
        ("log(Volume) ~ log(Girth)", lambda b: 100 * (1.1**b - 1)),
    ],
)
def test_logs_are_read_in_the_responses_units(formula, effect):
    model = fl.lm(formula, TREES)
    row = model.records()[1]
    assert_says(model.writeup().results, *(effect(row[key]) for key in ("estimate", "conf_low", "conf_high")))


def test_odds_ratios_and_simple_slopes_are_told_and_nothing_is_a_cause():
    logistic, moderated = (
        fl.glm("ill ~ x + z + g", OUTCOMES),
        fl.lm("mpg ~ wt * factor(am)", EXAMPLES / "mtcars.csv"),
    )
    assert_says(logistic.writeup().results, np.exp(logistic.coef["x"]))
    assert_says(
        moderated.writeup().results, *(-row["estimate"] for row in moderated.slopes("wt", by="am").rows)
    )
    for model in (logistic, moderated, *five_models()):
        assert not re.search(r"caus|leads? to|increases|reduces| -\d", str(model.writeup()))


def test_methods_own_up_to_a_model_that_the_data_chose(tmp_path):
    model = fl.lm("Volume ~ Girth", TREES)
    model.advise().model.save(tmp_path / "m.json")
    assert "from the data" not in model.writeup().methods
    assert "from the data" in fl.load(tmp_path / "m.json").writeup().methods


def test_a_word_report_holds_what_the_page_holds(tmp_path):
    model = fl.lm("Volume ~ Girth", TREES)
    for name in ("r.html", "r.docx"):
        model.report(tmp_path / name)
    page, document = (tmp_path / "r.html").read_text("utf-8"), docx.Document(tmp_path / "r.docx")
    assert len(document.tables) == page.count("<table")
    assert len(document.inline_shapes) == page.count("<svg") + page.count("<img")
    assert set(re.findall("<h2>(.*?)</h2>", page)) <= {paragraph.text for paragraph in document.paragraphs}


def test_a_figure_takes_its_size_titles_and_equation(run, tmp_path):
    model = fl.lm("Volume ~ Girth", TREES)
    figure = model.plot(equation=True, width=4, height=3, title="Trees $1 and $2", xlabel="Inches")
    texts = " ".join(text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text")))
    assert tuple(figure.get_size_inches()) == (4, 3)
    assert all(words in texts for words in ("5.066", "935", "Trees", "Inches"))
    flags = "--width", "4", "--height", "3", "-o", tmp_path / "f.svg"
    assert run("plot", TREES, "Volume ~ Girth", "--equation", *flags)[0] == 0
    assert 'width="288pt"' in (tmp_path / "f.svg").read_text("utf-8")


def test_an_interaction_plot_draws_the_simple_slopes():
    model = fl.lm("y ~ x * z", SURVEY)
    lines = [line.get_data() for line in model.plot("interaction", x="x").axes[0].lines]
    slopes = [(y[-1] - y[0]) / (x[-1] - x[0]) for x, y in lines]
    close(slopes, [row["estimate"] for row in model.slopes("x", by="z").rows], 1e-7)


def test_a_missing_font_is_named(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fl.lm("Volume ~ Girth", TREES).plot(title="年齢")
    assert ["Noto Sans CJK" in str(w.message) for w in caught if w.category is MissingFontWarning] == [True]


def test_the_shell_writes_the_same_table_and_paragraphs(run):
    models = fl.lm("y ~ x", SURVEY), fl.lm("y ~ x + g", SURVEY)
    expected = fl.table(*models, keep=["x"], title="Both", labels={"x": "Work"})
    flags = "--keep", "x", "--title", "Both", "--labels", "x=Work"
    assert run("table", SURVEY, "y ~ x", "y ~ x + g", *flags)[1].split() == str(expected).split()
    assert run("writeup", SURVEY, "y ~ x + g")[1].split() == str(models[1].writeup()).split()


CARS = EXAMPLES / "mtcars.csv"


def test_each_lag_and_each_step_is_told_by_its_own_test():
    lagged = fl.lm(
        "y ~ lag(x) + lag(z)",
        FRAME.with_columns(y=pl.col("z").shift() * 3 + pl.col("y"), t=pl.int_range(90)),
        order="t",
    )
    assert_says(lagged.writeup().results, lagged.records()[2]["statistic"])
    stepped = fl.lm("mpg ~ I(hp > 100) + hp", CARS)
    assert_says(stepped.writeup().results, *(row["statistic"] for row in stepped.records()[1:]))


def test_a_product_made_by_hand_gives_its_parts_no_verdict_of_their_own():
    results = fl.lm("mpg ~ wt + am + I(wt * am)", CARS).writeup().results
    assert "together" in results and "additional" not in results and "No clear association" not in results


def test_a_test_has_the_sign_of_the_effect_as_it_is_told():
    assert re.search(r"lower mpg.*t\(30\) = −", fl.lm("I(-mpg) ~ wt", CARS).writeup().results)


def test_an_effect_that_the_data_do_not_determine_gets_no_direction():
    frame = FRAME.with_columns(late=(pl.col("site") > 5).cast(float))
    assert not re.search("with +units", fl.lm("y ~ x * late | site", frame).writeup().results)


def test_a_remark_in_a_label_is_no_unit():
    results = fl.lm("mpg ~ wt", CARS, labels={"wt": "Weight (self-reported)"}).writeup().results
    assert "additional unit of Weight (self-reported)" in results


def test_table_one_counts_a_column_of_zeros_and_ones():
    assert ["1", "13 (40.6)"] in fl.table(fl.describe(CARS, ["am"])).cells


def test_a_ratio_for_a_tiny_unit_is_told_from_its_limits():
    model = fl.glm("ill ~ I(x * 1e6) + z", OUTCOMES)
    row, cells = model.records()[1], fl.table(model).cells[1]
    shown = [*figures_in(cells[3]), *figures_in(cells[4])]
    close(shown, [row[key] for key in ("ratio", "ratio_low", "ratio_high")], 0, row["std_error"] / 2)


def test_an_equation_in_a_paragraph_has_a_true_minus():
    assert "37.29 − 5.344 × wt" in fl.lm("mpg ~ wt", CARS).writeup().results
