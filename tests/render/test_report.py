import pytest
from support import EXAMPLES, SURVEY, TREES, simulated

import fitline as fl

SCRIPT = "<script>console.error(1)</script>" + "_long" * 12
DATA = simulated(60)
REPORTS = {
    "advised": (lambda: fl.lm("Volume ~ Girth", TREES), 8),
    "factors": (lambda: fl.lm("y ~ x * g + m", SURVEY, se="hc3"), 8),
    "hostile names": (lambda: fl.lm(f"y ~ `{SCRIPT}`", DATA | {SCRIPT: DATA["x"]}), 6),
    "correlations": (lambda: fl.cor(EXAMPLES / "mtcars.csv"), 2),
}


@pytest.mark.parametrize("name", REPORTS)
def test_in_a_browser_at_phone_width(name, browser, tmp_path):
    make, figures = REPORTS[name]
    make().report(path := tmp_path / "report.html")
    page, errors, requests = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= figures
    assert all(widths)
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("document.scripts.length") == 0


def test_the_finding_is_worded_for_logs(tmp_path):
    model = fl.lm("log(Volume) ~ log(Girth)", TREES)
    model.report(path := tmp_path / "report.html")
    rise = 100 * (1.1 ** model.coef["log(Girth)"] - 1)
    for words in (
        f"A 10% higher Girth was associated with {rise:.1f}% higher Volume",
        "fitline fit",
        "Methods",
    ):
        assert words in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ 0 + g", {}),
        ("y ~ x", {"method": "robust"}),
        ("x ~ I(2 * x)", {}),
        ("same ~ x", {}),
    ],
)
def test_unusual_models_are_reported(formula, options, tmp_path):
    fl.lm(formula, DATA | {"same": 1.0}, **options).report(path := tmp_path / "report.html")
    assert "To reproduce" in path.read_text("utf-8")


def test_a_million_rows_stay_under_3_mb(tmp_path):
    data = simulated(1_000_000)
    fl.lm("y ~ x + z + g", data | {"y": data["y"] ** 4}).report(path := tmp_path / "report.html")
    assert path.stat().st_size < 3_000_000


def test_the_home_folder_is_not_given_away(write, monkeypatch):
    path = write(TREES.read_bytes())
    monkeypatch.setenv("HOME", str(path.parent))
    fl.lm("Volume ~ Girth", path).report(report := path.with_name("report.html"))
    assert str(path.parent) not in report.read_text("utf-8")
    assert fl.lm("Volume ~ Girth", "~/table.csv").n == 31
