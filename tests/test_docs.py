"""The manual's examples run, its links lead somewhere, and the README shows what the command prints."""

import re
import runpy
import shlex
import shutil

import pytest
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def fenced(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@EVERY_PAGE
def test_examples(page, run):
    exec("\n".join(fenced(page, "python")), {})
    for line in re.findall("(?m)^fitline (.*)", "".join(fenced(page, "sh"))):
        status, _, errors = run(*shlex.split(line))
        assert status == 0, errors


@EVERY_PAGE
def test_links(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()


def test_the_readmes_output(run):
    command, shown = fenced(PAGES[0], "console")[0].split("\n", 1)
    assert run(*shlex.split(command)[2:])[1] == shown


def test_ci_calls_the_readmes_test_command():
    assert fenced(PAGES[0], "sh")[1].strip() in (ROOT / ".ci" / "run").read_text()


def test_the_reference_page_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert generator["page"]() == generator["PAGE"].read_text("utf-8"), "Run: python docs/reference.py"
