"""The one gate that every request passes."""

import secrets
from dataclasses import dataclass, field
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSAL = "This is closed. Paste the whole address that fitline printed into the browser's address bar."
_secret = partial(secrets.token_urlsafe, 24)


@dataclass(frozen=True)
class Secrets:
    token: str = field(default_factory=_secret)
    cookie: str = field(default_factory=_secret)
    # For the browser that the app opens itself, which arrives from a file and so from another site.
    launch: str = field(default_factory=_secret)
    # Browsers send a cookie to every port of a host, where another user may listen. So all that reads data
    # or does work lies under this path too.
    root: str = field(default_factory=lambda: f"/{secrets.token_hex(12)}")


def _matches(offered: str | None, secret: str) -> bool:
    return secrets.compare_digest((offered or "").encode(errors="replace"), secret.encode())


class Guard:
    def __init__(self, app: ASGIApp, port: int, known: Secrets) -> None:
        self.app, self.known, self.cookie_name = app, known, f"fitline-{port}"
        self.hosts = [name if port == 80 else f"{name}:{port}" for name in (HOST, "localhost")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._answerer(Request(scope))(scope, receive, send_with_headers)

    def _answerer(self, request: Request) -> ASGIApp:
        headers, query, known = request.headers, request.query_params, self.known
        host, refusal = headers.get("host"), PlainTextResponse(_REFUSAL, 403)
        if host not in self.hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal
        way_in = f"{known.root}/latest"
        if _matches(query.get("launch"), known.launch):
            # A redirect would still count as coming from the other site, and go without the cookie.
            return self._admitting(PlainTextResponse("", headers={"Refresh": f"0; url={way_in}"}))
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return refusal
        if _matches(query.get("token"), known.token):
            return self._admitting(RedirectResponse(way_in, 303))
        return self.app if _matches(request.cookies.get(self.cookie_name), known.cookie) else refusal

    def _admitting(self, response: Response) -> Response:
        response.set_cookie(self.cookie_name, self.known.cookie, httponly=True, samesite="strict")
        return response
