"""Seconds from an action in Chromium until its result is on the page: python benchmarks/app.py"""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl
from playwright.sync_api import sync_playwright
from tables import FITLINE, simulated

SHAPES = [(10_000, 12), (1_500_000, 19), (5_000, 499), (60_000, 499)]
SKEWED = (0.6 * (pl.col("y") - pl.col("y").mean()) / pl.col("y").std()).exp()  # so that advice runs
IS_DONE = (
    "document.readyState == 'complete' && !!document.querySelector('form:not(.htmx-request) "
    "[aria-busy=false]')"
)


def until(page, condition):
    """Playwright's own waits back off, which would round the times up."""
    while not page.evaluate(condition):
        page.wait_for_timeout(10)
    return time.perf_counter()


def measure(page, path):
    page.locator("[type=file]").wait_for(state="attached")
    devtools = page.context.new_cdp_session(page)  # Playwright would copy the file first
    chooser = devtools.send("Runtime.evaluate", {"expression": "document.querySelector('[type=file]')"})
    start = time.perf_counter()
    with page.expect_navigation():
        devtools.send(
            "DOM.setFileInputFiles", {"files": [str(path)], "objectId": chooser["result"]["objectId"]}
        )
    opened, tables, wholes = until(page, IS_DONE) - start, [], []
    with page.expect_navigation():
        page.get_by_role("link", name="Build a model").click()
    until(page, IS_DONE)
    page.select_option("[name=response]", "y")
    until(page, IS_DONE)
    for name in (f"x{j}" for j in range(5)):
        start = time.perf_counter()
        page.click(f"[name=predictor][value={name}]")
        tables.append(
            until(page, f"document.querySelector('#table')?.textContent.includes('{name}')") - start
        )
        wholes.append(until(page, IS_DONE) - start)
    return opened, statistics.median(tables), statistics.median(wholes)


if __name__ == "__main__":
    with (
        subprocess.Popen([FITLINE, "app", "--no-browser"], stdout=subprocess.PIPE, text=True) as app,
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(app.stdout.readline().split()[-1])
            for rows, predictors in SHAPES:
                frame = simulated(rows, predictors)[0].with_columns(y=SKEWED)
                frame.write_csv(path := Path(folder, "data.csv"), float_precision=3)
                with page.expect_navigation():
                    page.click(".brand")
                times = "open {:.1f} s, verdict and table {:.2f} s, everything {:.2f} s".format(
                    *measure(page, path)
                )
                print(
                    f"{rows:,} x {predictors + 1} ({path.stat().st_size / 1e6:.0f} MB): {times}", flush=True
                )
        finally:
            app.terminate()
