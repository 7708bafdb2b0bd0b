"""Make the picture of the app: python docs/screenshot.py. It needs Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("app.png")

if __name__ == "__main__":
    command = [sys.executable, "-m", "fitline", "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 830})
            page.goto(app.stdout.readline().split()[-1])
            for link in ("Cherry trees", "See the model"):
                page.get_by_role("link", name=link).click()
            page.locator("[aria-busy=false] #verdict").wait_for()
            page.screenshot(path=PICTURE)
        finally:
            app.terminate()
    Image.open(PICTURE).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)
