"""Views as HTML. Every value is escaped, and control characters are spelt out."""

import json
import secrets
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from fitline.app.analysis import key_of
from fitline.app.analysis_file import plan_keys
from fitline.app.page_terms import in_page_terms
from fitline.app.screens.sections import SECTIONS
from fitline.app.showing import as_pasted_text, for_the_page
from fitline.app.uploads import MOST_BYTES, TOO_LARGE
from fitline.errors import counted
from fitline.results.blocks import Table, printable
from fitline.results.markup import to_html
from fitline.version import __version__


def _finished(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader("fitline.app"),
    autoescape=True,
    finalize=_finished,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "exact": escape,  # for a value that must come back as it is
    "terms": in_page_terms,
    "block": lambda block: Markup(to_html([for_the_page(block)])),
    "pasted": lambda table: escape(as_pasted_text(table)),
    "plan": lambda plan: json.dumps(plan_keys(plan)),
    "id": lambda name: f"c-{key_of(name)[:12]}",
    "counted": counted,
    "thousands": "{:,}".format,
}
_TEMPLATES.tests["table"] = lambda block: isinstance(block, Table)
_TEMPLATES.globals |= {
    "sections": SECTIONS,
    "version": __version__,
    "most_bytes": MOST_BYTES,
    "too_large": TOO_LARGE,
    "unique": lambda: secrets.token_hex(6),
}


def page(
    template: str, view: dict[str, Any], headers: dict[str, str] | None = None, status: int = 200
) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(view), status, headers)
