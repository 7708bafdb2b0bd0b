"""Workbooks, the statistical packages' files, Parquet and Arrow."""

import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from support import close, column, said, same_fit, simulated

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


ROWS = [["x", "y"], [1, 2.5], [2, 4.5], [3, 5.5], [4, 9.5]]


def test_an_empty_formatted_cell_far_away(tmp_path):
    made = openpyxl.load_workbook(book(tmp_path / "a.xlsx", data=ROWS))
    made.active["XFD90000"].number_format = "0.0"
    made.save(tmp_path / "a.xlsx")
    assert fl.lm("y ~ x", tmp_path / "a.xlsx").n == 4


def test_formulas_need_their_results(tmp_path):
    def written(results):
        with xlsxwriter.Workbook(tmp_path / f"{results[-1]}.xlsx") as made:
            sheet = made.add_worksheet()
            for k, row in enumerate(ROWS):
                sheet.write_row(k, 0, [*row, "z"][: 2 + (not k)])
            for k, result in enumerate(results, 1):
                sheet.write_formula(k, 2, f"=B{k + 1}-2.5", None, result)
        return made.filename

    never = book(tmp_path / "a.xlsx", data=[["x", "y", "z"], *([*row, "=B2*2"] for row in ROWS[1:])])
    for path in (never, written([0, 0, 0, 0])):
        assert fl.lm("y ~ x", path).n == 4
        with pytest.raises(fl.FitlineError, match="sheet row 2 has a formula that was never calculated"):
            fl.lm("z ~ x", path)
    close(fl.lm("z ~ y", written([0, 2, 3, 7])).coef["y"], 1)


def ods(path, *rows):
    """Each row is XML; cell() and row() make it."""
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text", "manifest")
    )
    table = f'<table:table table:name="Data">{"".join(rows)}</table:table>'
    with zipfile.ZipFile(path, "w") as made:
        made.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        made.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
        made.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    return path


def cell(value, more=""):
    return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'


def row(*cells, more=""):
    return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"


def test_ods_merged_cells_and_a_far_cell(tmp_path):
    rows = [row(cell("g"), cell("y"))]
    for name, first in (("a", 1), ("b", 5)):
        rows.append(row(cell(name, 'table:number-rows-spanned="2"'), cell(first)))
        rows.append(row("<table:covered-table-cell/>", cell(first + 1)))
    close(list(fl.lm("y ~ g", ods(tmp_path / "a.ods", *rows)).coef.values()), [1.5, 4])
    rows.append(row("<table:table-cell/>", more='table:number-rows-repeated="1000000"'))
    rows.append(row('<table:table-cell table:number-columns-repeated="98"/>', cell("stray")))
    with pytest.raises(fl.FitlineError, match="past the limit"):
        fl.read(ods(tmp_path / "b.ods", *rows))


def test_hidden_rows_are_read_and_noted(tmp_path):
    new = openpyxl.load_workbook(book(tmp_path / "a.xlsx", data=ROWS))
    new.active.row_dimensions[3].hidden = True
    new.save(tmp_path / "a.xlsx")
    sheet = (old := xlwt.Workbook()).add_sheet("data")
    for k, values in enumerate(ROWS):
        for j, value in enumerate(values):
            sheet.write(k, j, value)
    sheet.row(2).hidden = True
    old.save(tmp_path / "a.xls")
    filtered = 'table:visibility="filter"'
    ods(tmp_path / "a.ods", *(row(*map(cell, r), more=filtered if r[0] == 2 else "") for r in ROWS))
    for kind in ("xlsx", "xls", "ods"):
        model = fl.lm("y ~ x", tmp_path / f"a.{kind}")
        assert model.n == 4
        assert "1 hidden row" in said(model)


def test_spss_default_nominal_and_weight(tmp_path):
    frame = FRAME.assign(essay="x" * 600, clinic=[1.0, 2, 3] * 10, cases=2.0)
    measures = {"x": "nominal", "clinic": "nominal"}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_measure=measures)
    data = bytearray(path.read_bytes())
    data[76:80] = data[68:72]  # the weight is the last of a row's slots
    path.write_bytes(data)
    model = fl.lm("y ~ x + clinic", path)
    assert list(model.coef)[1:] == ["x", "clinic[2]", "clinic[3]"]
    assert "WEIGHT BY cases" in said(model)
    assert 'frequencies="cases"' in said(model)


def test_a_full_stop_in_statas_text_is_missing(tmp_path):
    FRAME.assign(g=FRAME["g"].replace("c", ".")).to_stata(tmp_path / "a.dta", write_index=False)
    same_fit(fl.lm("y ~ g", tmp_path / "a.dta"), fl.lm("y ~ g", FRAME[FRAME["g"] != "c"]))


def test_arrows_levels_keep_their_order_and_polars_own_sort(tmp_path):
    frame = FRAME.assign(g=pd.Categorical(FRAME["g"], ["c", "a", "b"]))
    table = pyarrow.table(frame)
    frame.to_feather(tmp_path / "a.feather")
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=4)
    with pyarrow.ipc.new_stream(tmp_path / "a.arrows", table.schema) as stream:
        stream.write_table(table)
    for data in (*tmp_path.iterdir(), table, {"y": frame["y"], "g": table["g"]}):
        same_fit(fl.lm("y ~ g", data), fl.lm("y ~ g", frame))
    pl.DataFrame(simulated(30)).sort("g", descending=True).cast({"g": pl.Categorical}).write_ipc(
        tmp_path / "b"
    )
    same_fit(fl.lm("y ~ g", tmp_path / "b"), fl.lm("y ~ g", FRAME))


def test_a_partitioned_folder(tmp_path):
    frame = FRAME.assign(year=[2019, 2021, 2024] * 10)
    frame.to_parquet(tmp_path / "t", partition_cols=["g", "year"])
    (tmp_path / "t" / "_SUCCESS").touch()
    for data in (tmp_path / "t", str(tmp_path / "t/*/*/*.parquet")):
        same_fit(fl.lm("y ~ x + g + year", data), fl.lm("y ~ x + g + year", frame))


@pytest.mark.parametrize(
    "metadata", ["null", '{"columns": [{"name": "x", "pandas_type": "categorical", "metadata": null}]}']
)
def test_odd_pandas_metadata(metadata, tmp_path):
    pl.DataFrame(simulated(30)).write_parquet(tmp_path / "a.parquet", metadata={"pandas": metadata})
    same_fit(fl.lm("y ~ z", tmp_path / "a.parquet"), fl.lm("y ~ z", FRAME))


def test_a_name_like_a_pattern(tmp_path):
    frame = pl.DataFrame(simulated(30)).rename({"x": "^a$"})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "a.parquet")
    for data in (*tmp_path.iterdir(), frame, frame.lazy()):
        model = fl.lm("y ~ `^a$`", data)
        close(model.coef["^a$"], fl.lm("y ~ x", FRAME).coef["x"])
        assert "^a$" in f"{model}{fl.describe(data)}{fl.cor(data)}"
