"""The main paths, in Chromium, with the library's numbers as the reference."""

import threading

import docx
import numpy as np
import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect
from support import EXAMPLES, TREES, close

import fitline as fl
from fitline import api
from fitline.app.analysis import Analysis, DataFile, Plan
from fitline.engine.progress import on_progress
from fitline.results.blocks import Table


def cells_of(result):
    return [list(row) for row in next(block for block in result.blocks() if isinstance(block, Table)).rows]


def test_from_a_file_to_the_advised_model_and_back(user):
    user.open(TREES)
    assert user.cells()[30] == ["31", "20.6", "87", "77"]
    user.go("Build a model")
    user.choose("Response", "Volume")
    user.tick("Predictors", "Girth")
    plain = fl.lm("Volume ~ Girth", TREES)
    advised = plain.advise().model
    user.sees(plain.check().verdict, "#verdict")
    user.sees(plain.check().warnings[0].message, "#warning-linearity")
    assert user.page.locator("#warning-linearity img").evaluate("image => image.naturalWidth") > 400
    assert user.cells("#table") == fl.table(plain).cells

    user.press("Apply this advice")
    assert user.cells("#table") == user.cells(".sides > :last-child") == fl.table(advised).cells
    assert user.cells(".sides > :first-child") == fl.table(plain).cells
    expect(user.control("Form of the response")).to_have_value("log(Volume)")
    user.press("Undo the advice")
    assert user.cells("#table") == fl.table(plain).cells
    expect(user.control("Form of the response")).to_have_value("Volume")

    user.page.go_back()
    expect(user.page.locator("#formula")).to_have_value(advised.formula)
    user.page.reload()
    user.wait()
    user.tick("Predictors", "Height")
    assert user.cells("#table") == fl.table(fl.lm(f"{advised.formula} + Height", TREES)).cells


def test_a_second_tab_finds_the_work_and_goes_its_own_way(user, app):
    user.go("Cherry trees", "Model")
    user.tick("Predictors", "Height")
    other = type(user)(user.page.context.new_page())
    for address in (app.address, app.origin):
        other.page.goto(address)
        expect(other.page.locator("#formula")).to_have_value("Volume ~ Girth + Height")
    other.wait()
    other.tick("Predictors", "Girth")
    user.go("Follow up")
    assert user.cells() == fl.table(fl.lm("Volume ~ Girth + Height", TREES).anova()).cells


def test_correcting_filtering_and_scoring(user):
    user.open(path := EXAMPLES / "stress.csv")
    user.choose("Column", "consent")
    user.choose("Value", "yes")
    user.press("Add the condition")
    user.tick("Items", "q1", "q2", "q3")
    user.tick("Worded the other way", "q3")
    user.type("Name of the score", "stress")
    user.press("Add the score")
    user.sees("give the lowest and the highest answer", "#controls")
    user.type("Lowest answer", "1")
    user.type("Highest answer", "4")
    user.press("Add the score")
    user.sees("The answers run from 1 to 5, beyond 1 to 4.", "#controls")
    user.type("Highest answer", "5")
    user.press("Add the score")
    user.control("Name").fill("overtime")
    user.type("Expression", "pmax(hours - 40, 0)")
    expect(user.control("Expression")).to_have_value("")
    user.go("team")
    user.press("Move retail up")
    order = user.page.locator("[name=level]").evaluate_all("own => own.map(field => field.value)")
    user.go("Done", "age")
    user.type("Missing codes", "41, 57")
    user.control("Label").fill("Age (years)")
    user.go("Model")  # straight from the field, which is only then sent
    user.type("Formula", formula := "stress ~ team + age + overtime")
    data = fl.read(
        path,
        levels={"team": order},
        missing_values={"age": [41, 57]},
        define={"stress": "(q1 + q2 + 6 - q3) / 3", "overtime": "pmax(hours - 40, 0)"},
        where="consent == 'yes'",
        labels={"age": "Age (years)"},
    )
    assert order != sorted(order) and user.cells("#table") == fl.table(fl.lm(formula, data)).cells
    user.go("Explore")
    assert user.cells() == cells_of(fl.cor(data, ["age", "hours", "q1", "q2", "q3", "q4"]))
    user.go("Reliability")
    user.tick("Items", "q1", "q2", "q3")
    user.tick("Worded the other way", "q3")
    items = ["q1", "q2", "q3 reversed"]
    assert user.cells() == cells_of(fl.reliability(data, items, define={"q3 reversed": "6 - q3"}))
    user.go("Crosstab")
    user.choose("Down", "q1")
    user.choose("Across", "team")
    assert user.cells() == cells_of(fl.crosstab(data, "q1", "team"))


def test_the_kind_follows_the_response(user):
    user.open(path := EXAMPLES / "births.csv")
    user.go("Model")
    user.choose("Response", "low")
    user.tick("Predictors", "pounds", "smoker")
    user.tick("Interactions", "pounds × smoker")
    user.choose("Form of pounds", "Centred")
    model = fl.glm("low ~ center(pounds) * smoker", path)
    assert user.cells("#table") == fl.table(model).cells
    user.choose("Block of pounds × smoker", "Block 2")
    user.sees("What each block adds")
    user.choose("Response", "age")
    assert user.cells("#table") == fl.table(fl.lm("age ~ center(pounds) * smoker", path)).cells


def test_groups_and_what_follows(user):
    user.go("Growing chicks", "Model")
    user.choose("Random effects for", "Chick")
    user.tick("Slopes that vary by group", "Time")
    model = fl.lm("weight ~ Time + Diet + (1 + Time | Chick)", EXAMPLES / "chicks.csv")
    assert user.cells("#table") == fl.table(model).cells
    user.go("Follow up", "Means and contrasts")
    assert user.cells() == fl.table(model.means("Diet")).cells
    user.sees(model.check().verdict)


def test_predicting_and_reading_back(user, write):
    user.go("A calibration", "Predict")
    model = fl.lm("signal ~ conc", EXAMPLES / "standards.csv")
    user.type("conc", "5; 5000")
    rows, expected = user.cells(), model.predict({"conc": [5, 5000]})
    close([float(row[1].replace(",", "")) for row in rows], expected["fit"], 0.005)
    assert [row[-1] for row in rows] == ["", "extrapolated"]
    user.type("conc", "1,5")
    user.sees("Is 1,5 one number or two?", "#controls")
    user.go("From a file")
    user.open(write("vial,conc\na,5\nb,5000\n"))
    written = pl.read_csv(user.download("Download predictions as CSV"))
    assert written.equals(pl.DataFrame({"vial": ["a", "b"], "conc": [5, 5000]}).hstack(expected))
    user.go("Read x from y")
    user.open(unknowns := EXAMPLES / "unknowns.csv")
    user.choose("Replicates share", "sample")
    assert user.cells() == cells_of(model.inverse(unknowns, by="sample"))


def test_taking_it_away(user):
    user.go("Cherry trees", "Model")
    model = fl.lm("Volume ~ Girth", TREES)
    user.page.locator("#table").get_by_role("button", name="Copy table").click()
    user.sees("Copied", "#spoken")
    read = "async () => (await (await navigator.clipboard.read())[0].getType('text/html')).text()"
    blank = type(user)(user.page.context.new_page())
    blank.page.set_content(user.page.evaluate(read))
    assert blank.cells("body") == fl.table(model).cells
    assert user.download("Download the data with the fitted line as PNG").read_bytes().startswith(b"\x89PNG")
    assert (
        docx.Document(user.download("Download regression table as Word")).tables[0].cell(2, 1).text == "5.07"
    )
    user.go("Export")
    assert fl.load(user.download("Download the model")).coef == model.coef
    assert "fitline fit trees.csv " in user.download("Download the report as Web page").read_text("utf-8")


def test_a_saved_analysis_opens_on_newer_data(user, app, write):
    user.go("Cherry trees")
    user.type("Keep rows where", "Height > 64")
    saved = user.download("Save analysis")
    user.page.goto(app.origin + app.known.root)
    user.upload(saved)
    user.sees("made with trees.csv", "main")
    user.open(newer := write(TREES.read_text() + "22,90,85\n"))
    user.go("Model")
    assert user.cells("#table") == fl.table(fl.lm("Volume ~ Girth", newer, where="Height > 64")).cells


def test_an_error_stands_beside_its_cause_and_keeps_what_was_typed(user):
    def is_refused(label, text, words):
        user.type(label, text)
        user.page.reload()
        user.wait()
        expect(user.control(label)).to_have_value(text)
        assert (
            words
            in user.page.locator("#" + user.control(label).get_attribute("aria-describedby")).inner_text()
        )

    user.go("Cherry trees")
    is_refused(
        "Keep rows where", "Height > 1000", "“Keep rows where: Height > 1000” keeps none of the 31 rows."
    )
    user.type("Keep rows where", "")
    user.go("Model")
    is_refused("Weights", "-Girth", "negative")
    user.type("Weights", "")
    is_refused("Formula", "Volume ~ Grith", 'Did you mean "Girth"?')
    user.tick("Predictors", "Height", "Grith")
    expect(user.control("Formula")).to_have_value("Volume ~ Height")
    is_refused("Formula", "Volume ~ (", "formula")
    user.tick("Predictors", "Girth")
    expect(user.control("Formula")).to_have_value("Volume ~ Height + Girth")


def test_a_sheet_and_a_column_that_cannot_be_read(user, tmp_path):
    book = openpyxl.Workbook()
    for sheet, values in ((book.active, range(9)), (book.create_sheet("Wave 2"), [1, 2, 3, "8.O", 5, 6])):
        for row in [("dose", "y"), *((value, k * k) for k, value in enumerate(values))]:
            sheet.append(row)
    book.save(path := tmp_path / "waves.xlsx")
    user.open(path)
    user.choose("Sheet", "Wave 2")
    user.sees("set “Missing codes: 8.O”")
    assert user.cells()[3][1] == "8.O"
    user.go("dose")
    user.type("Missing codes", "8.O")
    user.go("Done")
    assert [row[1] for row in user.cells()] == ["1", "2", "3", "", "5", "6"]


def test_flagged_rows_are_named_and_users_text_stays_text(user, tmp_path):
    rng, name, level = (
        np.random.default_rng(0),
        '<img src=x onerror="alert(1)">',
        "=1+1</td><script>alert(2)</script>",
    )
    x = rng.normal(size=80)
    y = x + rng.normal(size=80) + 12 * (np.arange(80) == 16)
    frame = pl.DataFrame(
        {"who": [f"<b>p{k}</b>" for k in range(80)], "y": y, name: x, "=g": [level, "&amp;"] * 40}
    )
    frame.write_csv(path := tmp_path / "<i>a&b.csv")
    user.open(path)
    assert user.cells()[0][4] == level
    user.go("Model")
    user.choose("Response", "y")
    user.tick("Predictors", name, "=g")
    assert user.cells("#table") == fl.table(fl.lm(f"y ~ `{name}` + `=g`", path)).cells
    assert user.cells("#warning-outliers")[0][:2] == ["17", "<b>p16</b>"]
    assert "\n'=g" in user.page.locator("#table .table").get_attribute("data-pasted")
    for links in (
        ["Model"],
        ["Follow up", "Means"],
        ["Predict"],
        ["Explore", "Descriptions"],
        ["Export"],
        ["Data", name],
    ):
        user.go(*links)
        assert user.page.locator("body script, [onerror], #page i:has-text('a&b'), td b").count() == 0


@pytest.fixture
def slow(monkeypatch):
    """A fit with Height goes on until it is let go, or notices that it was cancelled."""
    release, cancelled, fit = threading.Event(), threading.Event(), api.lm

    def lm(formula, data, **options):
        try:
            while "Height" in formula and not release.wait(0.02):
                on_progress.get()("Work", 1, 4)
        except BaseException:
            cancelled.set()
            raise
        return fit(formula, data, **options)

    monkeypatch.setattr(api, "lm", lm)
    yield release, cancelled
    release.set()


def test_long_work_shows_progress_and_can_be_cancelled(user, slow):
    release, cancelled = slow
    user.go("Cherry trees", "Model")
    user.control("Height").check()
    expect(user.page.get_by_role("progressbar", name="Fitting the model")).to_have_attribute("value", "0.25")
    assert user.page.locator("#table").count() == 0
    user.press("Cancel")
    user.sees("Stopped")
    assert cancelled.wait(20)
    release.set()
    user.go("Run it again")
    assert len(user.cells("#table")) == 3


def test_a_slow_answer_never_replaces_a_newer_one(user, slow):
    release, _ = slow
    user.go("Cherry trees", "Model")
    held = []
    user.page.route("**/progress/**", lambda route: route.continue_() if held else held.append(route))
    user.control("Height").check()
    while not held:
        user.page.wait_for_timeout(20)
    user.type("Formula", "Volume ~ log(Girth)")
    release.set()
    with user.page.expect_response(held[0].request.url):
        held[0].continue_()
    user.page.wait_for_timeout(300)
    assert user.cells("#table") == fl.table(fl.lm("Volume ~ log(Girth)", TREES)).cells


@pytest.mark.parametrize("width", [1366, 683])
def test_every_screen_fits_and_names_its_controls(user, width):
    user.page.set_viewport_size({"width": width, "height": 768})
    user.go("Strain at work")
    for link in ("Data", "Explore", "Model", "Follow up", "Predict", "Export"):
        user.go(link)
        assert user.page.evaluate("document.documentElement.scrollWidth") <= width
        nameless = "own => own.filter(e => !e.labels.length && !e.ariaLabel).map(e => e.outerHTML)"
        assert user.page.locator("select, textarea, input:not([type=hidden])").evaluate_all(nameless) == []


def test_by_keyboard_the_focus_stays_where_it_was(user):
    user.go("Cherry trees", "Model")
    user.control("Girth").focus()
    user.page.keyboard.press("Tab")
    user.page.keyboard.press("Space")
    user.wait()
    expect(user.control("Formula")).to_have_value("Volume ~ Girth + Height")
    expect(user.control("Height")).to_be_focused()
    user.sees(fl.lm("Volume ~ Girth + Height", TREES).check().verdict, "#spoken")


def test_what_could_not_be_checked_is_not_shown_as_sound(user, write):
    user.open(write("x,y\n1,2\n2,5\n3,5.5\n"))
    user.go("Model")
    user.type("Formula", "y ~ x")
    user.sees("Too few rows to judge", "#verdict.unchecked")


def test_levels_are_scored_only_in_an_order_that_was_seen(user, write):
    rows = [f"{'<5' if k == 3 else k},{('low', 'medium', 'high')[k % 3]},{k}" for k in range(24)]
    user.open(write(text := "\n".join(["x,g,y", *rows])))
    user.sees("set “Missing codes: <5”")
    user.page.locator(".grid").get_by_role("link", name="x", exact=True).click()
    user.page.wait_for_url("**/column*")
    user.choose("Scale", "Categories")
    user.choose("Scale", "Numbers")
    user.sees("cannot be read")
    user.go("Done")
    user.page.locator(".grid").get_by_role("link", name="g", exact=True).click()
    user.page.wait_for_url("**/column*")
    user.choose("Scale", "Ordered categories")
    user.choose("Scale", "Scores 1, 2, 3… in this order")
    user.go("Done")
    user.open(write(text + "\n30,extreme,30", "newer.csv"))
    user.page.locator(".grid").get_by_role("link", name="g", exact=True).click()
    user.page.wait_for_url("**/column*")
    user.press("Add the new levels to the order")
    assert user.cells()[0][:5] == ["g", "interval", "25", "0", f"{(8 * (1 + 2 + 3) + 4) / 25:.3f}"]


def test_a_model_outlives_browsing_the_responses_and_a_lost_column(user, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"events": rng.poisson(1, 90), "a": rng.normal(size=90), "b": rng.normal(size=90)}
    (frame := pl.DataFrame(columns | {"years": rng.uniform(1, 3, 90)})).write_csv(path := tmp_path / "a.csv")
    user.open(path)
    user.go("Model")
    user.choose("Response", "events")
    user.control("Formula").fill("events ~ a")
    user.tick("Predictors", "b")  # which ends the typing
    user.choose("Exposure", "years")
    for response, formula in (
        ("a", "a ~ b"),
        ("b", "b ~ a"),
        ("events", "events ~ a + b + offset(log(years))"),
    ):
        user.choose("Response", response)
        expect(user.control("Formula")).to_have_value(formula)
    frame.drop("b").write_csv(path)
    user.go("Data")
    user.open(path)
    user.go("Model")
    user.sees("Not in the data: b.", "#controls")
    user.tick("Predictors", "b")
    assert user.cells("#table") == fl.table(fl.glm("events ~ a + offset(log(years))", path)).cells
    user.sees("Offset: log(years).")


def test_files_that_change_on_the_disk(user, app, write, tmp_path):
    write(TREES.read_text(), "part-1.csv")
    key = app.workspace.keep(
        Analysis(DataFile("part-*.csv", tmp_path / "part-*.csv"), plan=Plan("Volume ~ Girth")), "data"
    )
    user.page.goto(f"{app.origin}{app.known.root}/analysis/{key}/model")
    user.wait()
    write(TREES.read_text(), "part-2.csv")
    user.page.get_by_role("button", name="Download regression table as CSV").click()
    user.sees("has changed since this was shown", "#download")
    user.page.reload()
    user.sees("62 of 62 rows")


def test_time_can_be_corrected_where_a_computed_column_lags(user):
    user.go("Growing chicks")
    user.control("Name").fill("before")
    user.type("Expression", "lag(weight)")
    user.go("Model")
    user.page.locator("summary", has_text="Time").click()
    for name, value in (("order", "Time"), ("panel", "Chick")):
        user.page.select_option(f"[name={name}]", value)
        user.wait()
    user.type("Formula", "weight ~ before")
    model = fl.lm("weight ~ lag(weight)", EXAMPLES / "chicks.csv", order="Time", panel="Chick")
    assert user.cells("#table")[1][1:] == fl.table(model).cells[1][1:]


def test_successes_out_of_trials_and_a_failure_that_is_not_kept(user, tmp_path):
    rng = np.random.default_rng(0)
    size, x = rng.integers(5, 20, 60), rng.normal(size=60)
    pl.DataFrame({"ill": rng.binomial(size, 0.1), "size": size, "x": x}).write_csv(path := tmp_path / "a.csv")
    user.open(path)
    user.go("Model")
    user.type("Formula", "ill ~ x")
    user.choose("Kind of model", "Counts")
    user.choose("Exposure", "size")
    user.choose("Kind of model", "Shares from 0 to 1")
    expect(user.control("Formula")).to_have_value("ill ~ x")
    user.sees("cannot be fitted")
    user.choose("Form of the response", "Out of size")
    user.control("Kind of model").select_option("")
    user.wait()
    assert user.cells("#table") == fl.table(fl.glm("cbind(ill, size - ill) ~ x", path)).cells
    user.go("Follow up", "Compare models")
    assert user.page.get_by_label("ill ~ x; Shares").count() == 0
