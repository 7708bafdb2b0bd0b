"""The file around a stored model: its format number and its checksum."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fitline.diagnostics.finding import Checks
from fitline.errors import FitlineError, quoted
from fitline.fitting.fit import Fit
from fitline.results import files
from fitline.saved.keys import read_fit, write_fit
from fitline.saved.migrations import MIGRATIONS
from fitline.version import __version__

FORMAT = 4
_MOST_BYTES = 1 << 31


def _in_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are spelt out."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _in_json(value.tolist())
    if isinstance(value, Mapping):
        return {key: _in_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_in_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save_model(fit: Fit, checks: Checks, path: files.PathLike) -> None:
    body = _in_json(write_fit(fit, checks))
    head = {
        "fitline_model": FORMAT,
        "written_by": __version__,
        "formula": fit.spec.formula,
        "sha256": _digest(body),
    }
    files.write(path, json.dumps(head | body, allow_nan=False, separators=(",", ":")) + "\n")


def load_model(path: files.PathLike) -> tuple[Fit, Checks]:
    try:
        with Path(path).expanduser().open("rb") as stream:
            start = stream.read(256)
            is_json = start.lstrip().startswith((b"{", b"\xef\xbb\xbf"))
            saved = json.loads(start + stream.read(_MOST_BYTES)) if is_json else None
    except OSError as error:
        raise FitlineError(f"Cannot read {quoted(path)}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError):
        raise FitlineError(f"{quoted(path)} is damaged or cut short: it is not complete JSON.") from None
    if not isinstance(saved, dict) or type(number := saved.get("fitline_model")) is not int:
        raise FitlineError(
            f"{quoted(path)} is not a saved fitline model. Make one with model.save() or --save."
        )
    if number > FORMAT:
        raise FitlineError(
            f"{quoted(path)} is in model format {number}, newer than format {FORMAT}, "
            "which this fitline reads. Upgrade fitline."
        )
    with suppress(KeyError, TypeError, ValueError, IndexError):
        fit, checks = saved["fit"], saved["shown"]["checks"]
        is_intact = saved["sha256"] == _digest({key: saved[key] for key in ("fit", "shown")})
        if is_intact and saved["formula"] == fit["spec"]["formula"]:
            for migrate in MIGRATIONS[number - 1 :]:
                migrate(fit, checks)
            return read_fit(fit, checks)
    raise FitlineError(f"{quoted(path)} is damaged or was edited: its contents do not match its checksum.")
