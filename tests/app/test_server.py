"""The command, in a process of its own. FITLINE_PYTHON can name another installation to try."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest
from support import TREES

from fitline.app.server import listening


@contextmanager
def running(tmp_path, *arguments, **variables):
    (folder := tmp_path / "temporary").mkdir()
    command = [os.environ.get("FITLINE_PYTHON", sys.executable), "-m", "fitline", "app", *map(str, arguments)]
    settings = {"env": os.environ | {"TMPDIR": str(folder), **variables}, "text": True, "cwd": tmp_path}
    settings["preexec_fn"] = lambda: [
        signal.signal(n, signal.SIG_DFL) for n in (signal.SIGINT, signal.SIGHUP)
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings) as process:
        try:
            yield (
                process,
                re.search(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}$", process.stdout.readline())[0],
            )
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_uploads_are_private_and_go_when_it_stops(tmp_path, stop):
    with running(tmp_path, "--no-browser") as (process, address), httpx.Client(trust_env=False) as client:
        start = client.get(address, follow_redirects=True, timeout=60).url
        client.post(start.join("upload?name=a.csv"), content=TREES.read_bytes()).raise_for_status()
        [folder] = (tmp_path / "temporary").iterdir()
        assert folder.stat().st_mode & 0o077 == 0 and list(folder.rglob("a.csv"))
        process.send_signal(stop)
        assert process.communicate(timeout=60) == ("", "")
        assert not folder.exists()


def test_the_browser_is_let_in_without_a_secret_among_its_arguments(tmp_path, browser):
    (program := tmp_path / "browser").write_text(
        f'#!/bin/sh\necho "$1" > {tmp_path}/t; mv {tmp_path}/t {tmp_path}/told'
    )
    program.chmod(0o700)
    with running(tmp_path, TREES, BROWSER=str(program)):
        while not (tmp_path / "told").exists():
            time.sleep(0.05)
        told = (tmp_path / "told").read_text().strip()
        assert told.startswith(f"file://{tmp_path}/temporary/fitline-") and "?" not in told
        page = browser.new_page()
        page.goto(told)
        page.get_by_role("link", name="Girth").wait_for()
        page.reload()
        for link in ("fitline", "Cherry trees", "See the model"):
            page.get_by_role("link", name=link).click()
        page.get_by_role("button", name="Apply this advice").click()
        page.locator(".sides img").last.wait_for()


def test_it_listens_on_loopback_alone():
    with listening(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_what_stops_it_from_starting(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = (
            f"fitline: Cannot listen on port {port}: it is in use. Choose another with --port, or leave "
            "that out.\n"
        )
        assert run("app", "--port", port) == (2, "", said)
    assert "from 0 to 65,535" in run("app", "--port", 70000)[2]
    assert 'Did you mean "trees.csv"?' in run("app", TREES.with_name("tree.csv"))[2]
    assert "cannot take a pipe" in run("app", "-")[2]
