"""The command as a process of its own: pipes, terminals and Ctrl-C."""

import contextlib
import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from support import TREES, simulated

pty = pytest.importorskip("pty", reason="Needs a POSIX terminal")
COMMAND = [sys.executable, "-m", "fitline"]
FIT = ["fit", str(TREES), "Volume ~ Girth"]
PLAIN = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}


def on_a_terminal(command, interrupt_at=None, **environment):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=PLAIN | environment)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
            if interrupt_at and interrupt_at in shown:
                process.send_signal(signal.SIGINT)
                interrupt_at = None
    return process.wait(), shown


def test_colour_only_on_a_terminal_that_wants_it():
    assert b"\x1b[" in on_a_terminal([*COMMAND, *FIT])[1]
    assert b"\x1b[" not in on_a_terminal([*COMMAND, *FIT], NO_COLOR="1")[1]


def test_standard_input_to_an_ascii_pipe():
    environment = PLAIN | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output([*COMMAND, "fit", "-", FIT[2]], input=TREES.read_bytes(), env=environment)
    assert b"Volume = -36.94 + 5.066 * Girth" in shown
    assert b"\x1b" not in shown
    assert b"\\" not in shown


def test_long_work_shows_a_bar_and_ctrl_c_stops_it_cleanly(tmp_path):
    pl.DataFrame(simulated(100)).write_parquet(tmp_path / "0.parquet")
    for k in range(1, 1000):
        os.link(tmp_path / "0.parquet", tmp_path / f"{k}.parquet")
    impatient = "import sys; from fitline.cli import main, terminal; terminal._PATIENCE_SECONDS = 0"
    command = [
        sys.executable,
        "-c",
        impatient + "; sys.exit(main.console())",
        "fit",
        f"{tmp_path}/*",
        "y ~ x + g",
    ]
    status, shown = on_a_terminal([*command, "--save", tmp_path / "model.json"], b"Reading the data")
    assert status == 130
    assert shown.endswith(b"fitline: stopped.\r\n")
    assert b"Traceback" not in shown
    assert not list(tmp_path.glob("*.json"))


def test_a_plain_fit_loads_no_slow_library():
    script = f"import sys; from fitline.cli.main import main; main({FIT}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1].decode().split()
    assert {"pandas", "matplotlib", "scipy.stats", "dask", "pyarrow"}.isdisjoint(loaded)
