"""Files that earlier releases wrote open whole. They must never be written again."""

import json
import runpy
from pathlib import Path

import pytest

import fitline as fl

HERE = Path(__file__).parent
MAKER = runpy.run_path(str(HERE / "make.py"))
GOLDEN = sorted(path for path in HERE.glob("format-*/*.json") if ".answers" not in path.name)


def assert_holds(found, expected):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other)
    else:
        assert found == (
            pytest.approx(expected, rel=1e-9, abs=1e-12) if isinstance(expected, float) else expected
        )


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_with_its_answers_and_can_be_saved_again(path, tmp_path):
    expected = json.loads(path.with_suffix(".answers.json").read_text())
    shown = [cells[0] for cells in expected.pop("table", [])][
        :1
    ]  # a table's layout is not stored, its labels are
    fl.load(path).save(tmp_path / "again.json")
    for model in (fl.load(path), fl.load(tmp_path / "again.json")):
        assert_holds(MAKER["answers"](model), expected)
        assert [cells[0] for cells in fl.table(model).cells][: len(shown)] == shown


def keys_of(value, above=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, above)}
    items = value.items() if isinstance(value, dict) else ()
    return {found for key, item in items for found in (f"{above}.{key}", *keys_of(item, f"{above}.{key}"))}


@pytest.mark.parametrize("name", MAKER["KINDS"])
def test_other_keys_need_another_format(name, tmp_path):
    MAKER["fitted"](name).save(tmp_path / "model.json")
    written = json.loads((tmp_path / "model.json").read_text())
    golden = HERE / f"format-{written['fitline_model']}" / f"{name}.json"
    assert keys_of(written) == keys_of(json.loads(golden.read_text()))
