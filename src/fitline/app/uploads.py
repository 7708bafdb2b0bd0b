"""What a browser sends, within limits."""

from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request

from fitline.app.analysis import Entries

MOST_BYTES, _MOST_FORM_BYTES = 2 * 10**9, 10**7
TOO_LARGE = "That file is past the limit of 2 GB. Name it when you start instead: fitline app FILE."


async def _body(request: Request, most: int, refusal: str) -> AsyncIterator[bytes]:
    too_large, size = HTTPException(413, refusal), 0
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    async for piece in request.stream():
        if (size := size + len(piece)) > most:
            raise too_large
        yield piece


async def receive_file(request: Request, path: Path) -> None:
    """Whole, or not at all."""
    try:
        with path.open("xb") as file:
            async for piece in _body(request, MOST_BYTES, TOO_LARGE):
                file.write(piece)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def entries_in(text: str) -> Entries:
    return parse_qs(text, keep_blank_values=True)


async def receive_form(request: Request) -> Entries:
    pieces = [piece async for piece in _body(request, _MOST_FORM_BYTES, "That is more than a form can hold.")]
    return entries_in(b"".join(pieces).decode(errors="replace"))
