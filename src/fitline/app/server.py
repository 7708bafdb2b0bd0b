"""Listening, opening the browser, and leaving nothing behind."""

import errno
import os
import signal
import socket
import tempfile
import threading
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

import uvicorn

from fitline import api
from fitline.app.analysis import Analysis, DataFile
from fitline.app.guard import HOST, Guard, Secrets
from fitline.app.routes import application
from fitline.app.workspace import Workspace
from fitline.errors import FitlineError, MissingFontWarning
from fitline.options import check_count


def listening(port: int) -> socket.socket:
    check_count("--port", port, 0, 65535)
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        reason = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0).lower()
        raise FitlineError(
            f"Cannot listen on port {port}: {reason}. Choose another with --port, or leave that out."
        ) from None


def _named_file(name: str) -> DataFile:
    path = Path(name).expanduser().absolute()
    if name == "-" or path.is_fifo():
        raise FitlineError("The app reads its file again after each correction, so it cannot take a pipe.")
    if not (file := DataFile(name, path)).paths():
        api.read(name)  # it says which file may be meant
    return file


def _open_browser(address: str, folder: Path) -> None:
    """By way of a private file, since other users can read a program's arguments."""
    page = folder / "open.html"
    page.write_text(f'<!DOCTYPE html><meta http-equiv="refresh" content="0; url={address}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def server_of(workspace: Workspace, listener: socket.socket, known: Secrets) -> uvicorn.Server:
    guarded = Guard(application(workspace, known.root), listener.getsockname()[1], known)
    config = uvicorn.Config(
        guarded,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def serve(file: str | None, port: int, with_browser: bool, say: Callable[[str], None]) -> None:
    warnings.simplefilter("ignore", MissingFontWarning)  # the page says so under the figure
    with (
        listening(port) as listener,
        tempfile.TemporaryDirectory(prefix="fitline-") as folder,
        closing(Workspace(Path(folder))) as workspace,
        suppress(KeyboardInterrupt),
    ):
        if file is not None:
            workspace.keep(workspace.opening(_named_file(file), Analysis()), "data")
        known, address = Secrets(), f"http://{HOST}:{listener.getsockname()[1]}/"
        server = server_of(workspace, listener, known)
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(
                signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM)
            )  # the terminal closed
        say(f"fitline is running until you press Ctrl-C, at {address}?token={known.token}")
        if with_browser:
            _open_browser(f"{address}?launch={known.launch}", Path(folder))
        threading.Thread(target=import_module, args=["scipy.special"], daemon=True).start()
        server.run([listener])
