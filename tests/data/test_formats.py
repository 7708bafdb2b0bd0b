"""Workbooks, the statistical packages' files, Parquet and Arrow."""

import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from support import column, said, same_fit, simulated

import fitline as fl
from fitline.data.readers import workbook

FRAME = pd.DataFrame(simulated(30))
WRITERS = {
    "xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "ods": lambda path: FRAME.to_excel(path, index=False, engine="odf"),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "dta": lambda path: FRAME.to_stata(path, write_index=False),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "parquet": FRAME.to_parquet,
    "arrow": FRAME.to_feather,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_format_is_known_by_its_content(kind, tmp_path):
    WRITERS[kind](path := tmp_path / f"table.{kind}")
    same_fit(fl.lm("y ~ .", path), fl.lm("y ~ .", FRAME))
    same_fit(fl.lm("y ~ .", path.rename(tmp_path / "misnamed.csv")), fl.lm("y ~ .", FRAME))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_is_refused(kind, tmp_path):
    WRITERS[kind](path := tmp_path / f"table.{kind}")
    path.write_bytes(path.read_bytes()[:-333])
    with pytest.raises(fl.FitlineError, match="cut short"):
        fl.lm("y ~ x", path)


def book(path, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    made.save(path)
    return path


def test_sheets_error_cells_and_numbers_stored_as_text(tmp_path):
    rows = [["y", "x"], [1.234, 1], ["2.5", 2], ["#DIV/0!", 3], [4.125, 5]]
    path = book(tmp_path / "a.xlsx", cover=[["A trial"]], first=rows, second=[*rows, [9, 9]])
    model = fl.lm("y ~ x", path)
    same_fit(model, fl.lm("y ~ x", {"y": [1.234, 2.5, 4.125], "x": [1, 2, 5]}))
    assert 'Read sheet "first"' in said(model)
    assert [fl.lm("y ~ x", fl.read(path, sheet=sheet)).n for sheet in ("Second", 3)] == [4, 4]
    with pytest.raises(fl.FitlineError, match="no sheet"):
        fl.read(path, sheet="third")


def test_a_workbook_past_the_limits_is_refused(tmp_path, monkeypatch):
    vast = openpyxl.Workbook()
    vast.active["A1"] = vast.active["XFD1048576"] = 1
    vast.save(tmp_path / "vast.xlsx")
    with pytest.raises(fl.FitlineError, match="past the limit of 20,000,000"):
        fl.read(tmp_path / "vast.xlsx")
    monkeypatch.setattr(workbook, "MOST_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * (1 << 21))
    with pytest.raises(fl.FitlineError, match="unpack past the limit"):
        fl.read(tmp_path / "bomb.xlsx")


def test_spss_labels_scales_and_labelled_missing_codes(tmp_path):
    frame = pd.DataFrame(
        {
            "age": [31, 999, 45, 52, 28, 60, 39, 47],
            "pain": [0, 1, 2, 9, 1, 2, 0, 1],
            "y": [1, 3, 8, 4, 2, 9, 2, 5],
        }
    )
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "survey.sav",
        column_labels={"age": "Age in years"},
        variable_value_labels={
            "age": {999: "refused"},
            "pain": {0: "none", 1: "mild", 2: "severe", 9: "unsure"},
        },
        missing_ranges={"age": [999], "pain": [9]},
        variable_measure={"age": "scale", "pain": "ordinal", "y": "scale"},
    )
    kept = frame.drop([1, 3])
    clean = kept.assign(pain=pd.Categorical.from_codes(kept["pain"], ["none", "mild", "severe"]))
    model = fl.lm("y ~ age + pain", path)
    same_fit(model, fl.lm("y ~ age + pain", clean))
    assert column(fl.describe(path).rows, "scale") == ["interval", "ordinal", "interval"]
    assert "Age in years" in str(fl.table(model))
    assert model.predict({"age": [40], "pain": ["mild"]}).equals(model.predict({"age": [40], "pain": [1]}))


def test_stata_value_labels_make_a_factor(tmp_path):
    frame = FRAME.assign(g=pd.Categorical(FRAME["g"], ["c", "a", "b"]))
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    same_fit(fl.lm("y ~ g", tmp_path / "a.dta"), fl.lm("y ~ g", frame))


def test_spss_missing_codes_in_dates_and_text_and_missing_values_by_label(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"day": [13e9, 13.1e9, -99, 13.2e9], "town": ["a", "x", "b", "a"], "q": [1, 2, 8, 1]}),
        path := tmp_path / "a.sav",
        variable_format={"day": "DATE11"},
        variable_value_labels={"q": {1: "yes", 2: "no", 8: "Don't know"}},
        missing_ranges={"day": [-99], "town": ["x"]},
    )
    assert column(fl.describe(fl.read(path, missing_values="Don't know")).rows, "missing") == [1, 1, 1]
