"""Nobody but the user's own page gets in, and what does get in is bounded."""

import json
import socket

import httpx
import pytest
from support import TREES

from fitline.app import uploads
from fitline.app.analysis import Analysis, DataFile
from fitline.app.analysis_file import analysis_text


def send(client, app, name="trees.csv", content=None, **more):
    content = TREES.read_bytes() if content is None else content
    return client.post(f"{app.known.root}/upload", params={"name": name}, content=content, **more)


def held(app):
    return [path for path in app.workspace.folder.rglob("*") if path.is_file()]


def stranger(url, method="GET", **more):
    return httpx.request(method, url, trust_env=False, **more)


def test_without_the_token_or_its_cookie_every_request_is_refused(app, client):
    page = send(client, app).text
    paths = [
        "/",
        "/static/app.js",
        "/nowhere",
        f"{app.known.root}/",
        page,
        "/?token=",
        "/?token=é",
        "/?launch=x",
    ]
    for path in paths:
        for method in ("GET", "HEAD", "POST", "OPTIONS"):
            for cookie in ("", f"fitline-{app.port}=", f"fitline-{app.port}={app.known.token}"):
                assert stranger(app.origin + path, method, headers={"Cookie": cookie}).status_code == 403
    assert "Girth" in client.get(page).text or "progress" in client.get(page).text


def test_the_token_is_swapped_for_a_cookie_that_scripts_and_other_sites_cannot_use(app):
    answer = stranger(app.address)
    cookie = answer.headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie
    assert answer.status_code == 303 and app.known.token not in str(answer.headers.items())


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_page_is_refused_even_with_the_cookie(app, client, headers):
    headers = {**headers, "Cookie": f"fitline-{app.port}={app.known.cookie}"}
    assert send(client, app, headers=headers).status_code == 403
    assert stranger(app.address, headers=headers).status_code == 403
    assert not held(app)


def test_a_cookie_that_reached_another_port_opens_nothing(app, client):
    page = send(client, app).text.removeprefix(app.known.root)
    for path in ("/", "/latest", "/example/trees", page, "/0123" + page):
        answer = client.get(path)
        assert app.known.root not in answer.text + str(answer.url) and "Girth" not in answer.text
    assert client.post("/upload", content=b"a,b").status_code == 404
    assert len(held(app)) == len(app.workspace.analyses) == 1


def test_pages_run_no_inline_script_and_are_neither_framed_nor_stored(app, client):
    for answer in (client.get(send(client, app).text), client.get("/nowhere"), stranger(app.origin)):
        policy = dict(
            part.strip().split(" ", 1) for part in answer.headers["content-security-policy"].split(";")
        )
        assert (
            policy["script-src"] == "'self'"
            and policy["default-src"] == policy["frame-ancestors"] == "'none'"
        )
        assert answer.headers["cache-control"] == "no-store"
        assert answer.headers["x-content-type-options"] == "nosniff"
        assert answer.headers["referrer-policy"] == "same-origin"


def test_a_declared_size_past_the_limit_is_refused_before_any_of_it_is_sent(app):
    lines = [
        f"POST {app.known.root}/upload?name=a.csv HTTP/1.1",
        f"Host: 127.0.0.1:{app.port}",
        f"Cookie: fitline-{app.port}={app.known.cookie}",
        f"Content-Length: {uploads.MOST_BYTES + 1}",
    ]
    with socket.create_connection(("127.0.0.1", app.port), 20) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        assert b" 413 " in connection.recv(100)


def test_an_undeclared_size_is_counted(app, client, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 100)
    answer = send(client, app, content=iter([b"x" * 101]))
    assert answer.status_code == 413 and "limit" in answer.text and not held(app)


@pytest.mark.parametrize(
    "name", ["../../out.csv", "/tmp/out.csv", "..", "a\\..\\b.csv", "", "é" * 300, "*[a].csv"]
)
def test_an_upload_stays_in_its_own_private_folder(app, client, name):
    page = send(client, app, name).text
    [path] = held(app)
    assert path.parent.parent == app.workspace.folder and path.parent.stat().st_mode & 0o077 == 0
    assert client.get(page).status_code == 200


def test_only_the_packages_own_files_are_served(app, client):
    for path in ("/static/%2e%2e/guard.py", f"{app.known.root}/example-data/%2e%2e/guard.py"):
        assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    "change",
    [
        lambda keys: keys["reading"].update(scheduler="anywhere"),
        lambda keys: keys["model"]["options"].update(scheduler="anywhere"),
        lambda keys: keys["rows"].update(path="other.csv"),
    ],
)
def test_a_saved_analysis_cannot_add_options(app, client, change):
    change(keys := json.loads(analysis_text(Analysis())))
    answer = send(client, app, "a.fitline", json.dumps(keys))
    assert answer.status_code == 400 and not app.workspace.analyses


def test_a_saved_analysis_does_not_open_the_file_that_it_names(app, client):
    keys = json.loads(analysis_text(Analysis(DataFile("a.csv", TREES)))) | {"data": str(TREES)}
    page = client.get(send(client, app, "a.fitline", json.dumps(keys)).text).text
    assert "Now the data" in page and "Girth" not in page
