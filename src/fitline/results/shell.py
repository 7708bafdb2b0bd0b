"""Words quoted so that the user's shell passes them on as they are."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence

# PowerShell leaves the rest of a line alone after this word. From other shells it reaches the command.
STOP_PARSING = "--%"


def shell_word(text: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\=+~-]+", text):
        return text
    # Backslashes are special only before a quote. A doubled quote keeps cmd.exe inside the quoted text.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""') + '"'


def shell_line(words: Sequence[str]) -> str:
    program, *rest = map(shell_word, words)
    # Within double quotes PowerShell would still act on these.
    is_live = sys.platform == "win32" and re.search(r'[`$“”„]|.""', " ".join(rest))
    return " ".join([program, *([STOP_PARSING] if is_live else []), *rest])


def csv_line(values: Iterable[str]) -> str:
    """As a flag takes several values."""
    return ",".join('"{}"'.format(v.replace('"', '""')) if "," in v or '"' in v else v for v in values)


def assignment(name: str, value: str) -> str:
    """As a flag takes them."""
    return f"`{name}`={value}" if "=" in name else f"{name}={value}"
