import threading
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from fitline.app.guard import Secrets
from fitline.app.server import listening, server_of
from fitline.app.workspace import Workspace


@pytest.fixture
def app(tmp_path):
    """A running app in this process, on a free port."""
    (folder := tmp_path / "private").mkdir()
    workspace, known, listener = Workspace(folder), Secrets(), listening(0)
    port, server = listener.getsockname()[1], server_of(workspace, listener, known)
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    origin = f"http://127.0.0.1:{port}"
    address = f"{origin}/?token={known.token}"
    yield SimpleNamespace(workspace=workspace, known=known, port=port, origin=origin, address=address)
    server.should_exit = True
    thread.join()
    workspace.close()


@pytest.fixture
def client(app):
    """It has swapped the token for the cookie."""
    with httpx.Client(base_url=app.origin, trust_env=False, follow_redirects=True, timeout=60) as client:
        client.get(app.address)
        yield client


class User:
    """Someone at the page, who finds things by their words as a screen reader would."""

    def __init__(self, page):
        self.page = page

    def wait(self):
        self.page.wait_for_selector("#form:not(.htmx-request) #results[aria-busy=false]", state="attached")

    def control(self, label):
        found = self.page.get_by_label(label, exact=True).and_(self.page.locator("select, input, textarea"))
        return self._unfolded(found.first)

    def _unfolded(self, found):
        if not found.is_visible():
            self.page.locator("details", has=found).locator("summary").click()
        return found

    def upload(self, path):
        with self.page.expect_navigation():
            self.page.locator("input[type=file]").set_input_files(path)

    def open(self, path):
        self.upload(path)
        self.wait()

    def go(self, *links):
        for name in links:
            with self.page.expect_navigation():
                self.page.get_by_role("link", name=name).first.click()
            self.wait()

    def press(self, name):
        self._unfolded(
            self.page.get_by_role("button", name=name, exact=True, include_hidden=True).first
        ).click()
        self.wait()

    def choose(self, label, words):
        self.control(label).select_option(label=words)
        self.wait()

    def type(self, label, text):
        self.control(label).fill(text)
        self.control(label).press("Enter")
        self.wait()

    def tick(self, group, *names):
        boxes = self.page.get_by_role("group", name=group, exact=True, include_hidden=True)
        for name in names:
            self._unfolded(boxes.get_by_label(name, exact=True)).click()
            self.wait()

    def download(self, name):
        with self.page.expect_download() as event:
            self.page.get_by_role("button", name=name).or_(
                self.page.get_by_role("link", name=name)
            ).first.click()
        path = event.value.path()
        return path.rename(path.with_name(event.value.suggested_filename))

    def cells(self, within="#results"):
        rows = self.page.locator(f"{within} table").first.locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")

    def sees(self, words, within="#results"):
        expect(self.page.locator(within)).to_contain_text(words)


@pytest.fixture
def user(app, browser):
    """Any script error, breach of the content policy or request to another origin fails the test."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, errors, requests = context.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: errors.append(message.text) if "Policy" in message.text else None)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(app.address)
    yield User(page)
    context.close()
    assert not errors
    assert [url for url in requests if not url.startswith((app.origin, "data:", "file:"))] == []
