"""No input is overwritten, and no copy of it is left behind."""

import os
import resource
import subprocess
import sys

import dask.dataframe as dd
import polars as pl
import pytest
from support import simulated

import fitline as fl
from fitline.results import shell

COMMAND = [sys.executable, "-m", "fitline"]
ON_POSIX = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        pl.DataFrame(simulated(2000)).write_csv(name)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    "opened",
    [str, pl.scan_csv, dd.read_csv, lambda path: pl.scan_csv(path.with_name("*.csv"))],
    ids=["path", "lazy", "dask", "lazy glob"],
)
def test_an_input_is_never_replaced(opened, data):
    before, result = data.read_bytes(), fl.lm("y ~ x", opened(data)).anova()
    os.utime(data, (1, 1))
    os.link(data, "link.csv")
    for path in (data, "link.csv"):
        with pytest.raises(fl.FitlineError, match="lost"):
            result.save(path)
    assert data.read_bytes() == before


def test_what_cannot_be_a_frames_input_can_be_replaced(data):
    for _ in range(2):
        model = fl.lm("y ~ x", dd.read_csv(data))
        model.save("model.json")
        model.save("table.md")
    model.anova().save("anova.csv")
    model.anova(1).save("anova.csv")
    assert fl.load("model.json").n == 2000


def test_a_report_of_another_kind_is_refused(data, run):
    with pytest.raises(fl.FitlineError, match=r"must end in \.html"):
        fl.lm("y ~ x", data).report("r.pdf")
    assert run("cor", data, "--report", "r.pdf")[0] == 2
    assert not list(data.parent.glob("r.*"))


@ON_POSIX
def test_a_killed_process_leaves_no_copy(tmp_path):
    settings = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([*COMMAND, "fit", "-", "y ~ x"], **settings) as process:
        process.stdin.write(b"1,2\n" * 20_000_000)
        process.terminate()
        assert process.wait() == 143
    assert list(tmp_path.iterdir()) == []


@ON_POSIX
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_full_disk(output, data):
    data.with_name(output).write_text("earlier work")
    done = subprocess.run(
        [*COMMAND, "predict", data, "y ~ x", "--new", data, "-o", output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (done.returncode, done.stderr[:21]) == (2, "fitline: Cannot write")
    assert data.with_name(output).read_text() == "earlier work"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_standard_output(data):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "anova", data, "y ~ x"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (
        2,
        "fitline: Cannot write the output: No space left on device.\n",
    )


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["fit", r"C:\my data\a.csv", "y ~ I(x^2)"], r'fitline fit "C:\my data\a.csv" "y ~ I(x^2)"'),
        (["fit", 'y ~ I(g == "a&b")'], 'fitline --% fit "y ~ I(g == ""a&b"")"'),
        (["fit", "y ~ `$(x)`", "a b\\"], 'fitline --% fit "y ~ `$(x)`" "a b\\\\"'),
    ],
)
def test_commands_are_quoted_for_windows(words, line, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        found = shell.shell_line(["fitline", *words])
    assert found == line


def test_powershells_word_is_passed_over(data, run):
    assert run("--%", "anova", data, "y ~ x") == run("anova", data, "y ~ x")


@ON_POSIX
def test_the_file_behind_standard_input_is_an_input(data):
    before = data.read_bytes()
    with data.open() as file:
        done = subprocess.run([*COMMAND, "anova", "-", "y ~ x", "-o", data], stdin=file, capture_output=True)
    assert (done.returncode, data.read_bytes()) == (2, before)
