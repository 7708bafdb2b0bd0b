import shutil

import pytest

from fitline.cli.main import main
from fitline.results import files


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    """What one test has read does not stop the next from writing."""
    monkeypatch.setattr(files, "_inputs", {})
    monkeypatch.setattr(files, "_unknown", {})


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def run(capsys):
    """The command, in this process: its status, standard output and standard error."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
